"""detspec's Soft-NMS."""

from typing import Any

from detspec.libraries import Adapter
from detspec.subjects import Settings


def soft_nms(boxes: Any, scores: Any, sigma: float, score_threshold: float) -> Any:
    from detspec import implementations

    return implementations.soft_nms(boxes, scores, sigma, score_threshold)


def linear_soft_nms(boxes: Any, scores: Any, iou_threshold: float, score_threshold: float) -> Any:
    from detspec import implementations

    return implementations.linear_soft_nms(boxes, scores, iou_threshold, score_threshold)


ADAPTERS = tuple(
    Adapter(f.__name__, f"detspec.implementations.{f.__name__}", f, Settings(arrays="torch"))
    for f in (soft_nms, linear_soft_nms)
)
_SOFT = {
    "score_cmp": ">",
    "first_pick": "filtered",
    "pixel_offset": 0,
    "eps": 0,
    "empty_pair": 0,
    "output_order": "score",
}
CONVENTIONS = {"soft_nms": _SOFT, "linear_soft_nms": {**_SOFT, "iou_cmp": ">"}}
