"""torchvision's NMS."""

from typing import Any

from detspec.libraries import Adapter
from detspec.libraries.torchvision import DOCUMENTED_BOXES


def nms(boxes: Any, scores: Any, iou_threshold: float) -> Any:
    import torchvision

    return torchvision.ops.nms(boxes, scores, iou_threshold)


def batched_nms(boxes: Any, scores: Any, labels: Any, iou_threshold: float) -> Any:
    import torchvision

    return torchvision.ops.batched_nms(boxes, scores, labels, iou_threshold)


_NMS = {
    "iou_cmp": ">",
    "pixel_offset": 0,
    "eps": 0,
    "empty_pair": 0,
    "variant": "greedy",
    "output_order": "score",
}

ADAPTERS = (
    Adapter("nms", "torchvision.ops.nms", nms, DOCUMENTED_BOXES),
    Adapter("batched_nms", "torchvision.ops.batched_nms", batched_nms, DOCUMENTED_BOXES),
)
CONVENTIONS = {
    "nms": _NMS,
    "batched_nms": _NMS,
    # As its detectors select. Whether a box competes in one class or in all differs among them.
    "postprocess": {**_NMS, "score_cmp": ">", "class_mode": "per_class", "top_k": "after"},
}
