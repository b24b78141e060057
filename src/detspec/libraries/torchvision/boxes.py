"""torchvision's box operators."""

from typing import Any

from detspec.libraries import Adapter
from detspec.libraries.torchvision import DOCUMENTED_BOXES


def box_iou(boxes1: Any, boxes2: Any) -> Any:
    import torchvision

    return torchvision.ops.box_iou(boxes1, boxes2)


ADAPTERS = (Adapter("box_iou", "torchvision.ops.box_iou", box_iou, DOCUMENTED_BOXES),)
CONVENTIONS = {"box_iou": {"pixel_offset": 0, "eps": 0}}
