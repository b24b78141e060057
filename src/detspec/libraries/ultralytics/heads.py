"""ultralytics' Detect module after its convolutions, and the post-processing of its output."""

from typing import Any

from detspec.libraries import TORCH, Adapter, stay_offline
from detspec.subjects import Settings


def non_max_suppression(
    prediction: Any,
    score_threshold: float,
    iou_threshold: float,
    max_detections: int,
    classes: list[int] | None = None,
    class_agnostic: bool = False,
    multi_label: bool = False,
    max_candidates: int = 30000,
) -> Any:
    stay_offline()
    from ultralytics.utils import nms

    # Its time limit would make the answer depend on how busy the machine is.
    return nms.non_max_suppression(
        prediction,
        score_threshold,
        iou_threshold,
        classes,
        class_agnostic,
        multi_label,
        max_det=max_detections,
        max_nms=max_candidates,
        max_time_img=3600,
    )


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


_NAME = "ultralytics.utils.nms.non_max_suppression"
_OPTIONS = ["classes", "class_agnostic", "multi_label", "max_candidates"]
# Classes are set max_wh = 7680 apart, so the coordinates must span less than that.
_SETTINGS = Settings(arrays="torch", domain={"max_coordinate": 7600})

ADAPTERS = (
    Adapter("yolo_postprocess", _NAME, non_max_suppression, _SETTINGS),
    Adapter(
        "yolo_postprocess",
        f"{_NAME}({', '.join(_OPTIONS)})",
        non_max_suppression,
        _SETTINGS | Settings(options=_OPTIONS),
    ),
    Adapter("yolov8_decode", "ultralytics.nn.modules.Detect._inference", decode, TORCH),
    Adapter("nms_free_postprocess", "ultralytics.nn.modules.Detect.postprocess", best_pairs, TORCH),
)
_SELECTION = {
    "score_cmp": ">",
    "multi_label": False,
    "class_mode": "per_class",
    "top_k": "after",
    "iou_cmp": ">",
    "pixel_offset": 0,
    "eps": 0,
    "variant": "greedy",
    "output_order": "score",
}
CONVENTIONS = {
    "yolo_postprocess": _SELECTION,
    "postprocess": _SELECTION,
    "yolov8_decode": {},
    "nms_free_postprocess": {
        "score_cmp": ">",
        "multi_label": True,
        "cap": "anchors",
        "output_order": "score",
    },
}
