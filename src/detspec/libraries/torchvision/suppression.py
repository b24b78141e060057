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


GREEDY = {
    "iou_cmp": ">",
    "pixel_offset": 0,
    "eps": 0,
    "variant": "greedy",
    "output_order": "score",
}

ADAPTERS = (
    Adapter("nms", "torchvision.ops.nms", nms, DOCUMENTED_BOXES),
    Adapter("batched_nms", "torchvision.ops.batched_nms", batched_nms, DOCUMENTED_BOXES),
)
CONVENTIONS = {name: {**GREEDY, "empty_pair": 0} for name in ("nms", "batched_nms")}
