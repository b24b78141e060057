"""detspec's greedy NMS."""

from typing import Any

from detspec.libraries import Adapter
from detspec.libraries.detspec import own
from detspec.subjects import Settings


def nms(boxes: Any, scores: Any, iou_threshold: float) -> Any:
    from detspec import implementations

    return implementations.nms(boxes, scores, iou_threshold)


def batched_nms(boxes: Any, scores: Any, labels: Any, iou_threshold: float) -> Any:
    from detspec import implementations

    return implementations.batched_nms(boxes, scores, labels, iou_threshold)


GREEDY = {
    "iou_cmp": ">",
    "pixel_offset": 0,
    "eps": 0,
    "empty_pair": 0,
    "variant": "greedy",
    "output_order": "score",
}
_TORCH = Settings(arrays="torch")

ADAPTERS = (
    Adapter("nms", "detspec.implementations.nms", nms, _TORCH),
    Adapter("batched_nms", "detspec.implementations.batched_nms", batched_nms, _TORCH),
    own("mask_nms"),
    own("mask_nms", options=["labels"]),
)
CONVENTIONS = {
    **{name: {**GREEDY, "tie": "lowest_index"} for name in ("nms", "batched_nms")},
    "mask_nms": {
        "iou_cmp": ">",
        "smoothing": 0,
        "both_empty": 0,
        "variant": "greedy",
        "output_order": "score",
        "tie": "lowest_index",
    },
}
