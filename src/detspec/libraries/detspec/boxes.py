"""detspec's pairwise IoU."""

from typing import Any

from detspec.libraries import Adapter
from detspec.subjects import Settings


def box_iou(boxes1: Any, boxes2: Any) -> Any:
    from detspec import implementations

    return implementations.box_iou(boxes1, boxes2)


ADAPTERS = (
    Adapter("box_iou", "detspec.implementations.box_iou", box_iou, Settings(arrays="torch")),
)
CONVENTIONS = {"box_iou": {"pixel_offset": 0, "eps": 0, "empty_pair": 0}}
