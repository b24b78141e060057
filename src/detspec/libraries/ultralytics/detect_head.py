"""What ultralytics' Detect module does after its convolutions."""

from typing import Any

from detspec.libraries import Adapter, stay_offline
from detspec.subjects import Settings


def decode(box_logits: Any, class_logits: Any, stride: int) -> Any:
    stay_offline()
    from ultralytics.nn.modules import Detect

    head = Detect(class_logits.shape[1], box_logits.shape[1] // 4, ch=(1,)).to(box_logits)
    head.stride, head.xyxy = [stride], True
    raw = {"boxes": box_logits.flatten(2), "scores": class_logits.flatten(2), "feats": [box_logits]}
    anchors = head._inference(raw).transpose(1, 2)
    return anchors[..., :4], anchors[..., 4:]


def best_pairs(boxes: Any, scores: Any, score_threshold: float, max_detections: int) -> Any:
    """The head takes the best, and the predictor's next step only filters them."""
    stay_offline()
    import torch
    from ultralytics.nn.modules import Detect
    from ultralytics.utils import nms

    head = Detect(scores.shape[2], 1, ch=(1,))
    head.max_det = max_detections
    best = head.postprocess(torch.cat([boxes, scores], dim=2))
    return nms.non_max_suppression(best, score_threshold, max_det=max_detections, end2end=True)


_TORCH = Settings(arrays="torch")

ADAPTERS = (
    Adapter("yolov8_decode", "ultralytics.nn.modules.Detect._inference", decode, _TORCH),
    Adapter(
        "nms_free_postprocess", "ultralytics.nn.modules.Detect.postprocess", best_pairs, _TORCH
    ),
)
CONVENTIONS = {
    "yolov8_decode": {},
    "nms_free_postprocess": {
        "score_cmp": ">",
        "multi_label": True,
        "cap": "anchors",
        "output_order": "score",
    },
}
