"""detspec's post-processors, with their default options."""

from typing import Any

from detspec.libraries import Adapter
from detspec.libraries.detspec.suppression import GREEDY
from detspec.subjects import Settings


def postprocess(
    boxes: Any, scores: Any, score_threshold: float, iou_threshold: float, max_detections: int
) -> Any:
    from detspec import implementations

    return implementations.postprocess(
        boxes, scores, score_threshold, iou_threshold, max_detections
    )


def yolo_postprocess(
    prediction: Any, score_threshold: float, iou_threshold: float, max_detections: int
) -> Any:
    from detspec import implementations

    return implementations.yolo_postprocess(
        prediction, score_threshold, iou_threshold, max_detections
    )


def detr_postprocess(logits: Any, boxes: Any, score_threshold: float, image_sizes: Any) -> Any:
    from detspec import implementations

    return implementations.detr_postprocess(logits, boxes, score_threshold, image_sizes)


_FILTER = {"score_cmp": ">", "multi_label": False, "output_order": "score"}
_DENSE = {**_FILTER, **GREEDY, "max_candidates": "all", "class_mode": "per_class", "top_k": "after"}

ADAPTERS = tuple(
    Adapter(f.__name__, f"detspec.implementations.{f.__name__}", f, Settings(arrays="torch"))
    for f in (postprocess, yolo_postprocess, detr_postprocess)
)
CONVENTIONS = {
    "postprocess": _DENSE,
    "yolo_postprocess": _DENSE,
    "detr_postprocess": {
        **_FILTER,
        "scoring": "softmax",
        "max_candidates": "queries",
        "clip": False,
    },
}
