"""detspec's mask IoU and Dice."""

from typing import Any

from detspec.libraries import Adapter
from detspec.subjects import Settings


def mask_iou(masks1: Any, masks2: Any) -> Any:
    from detspec import implementations

    return implementations.mask_iou(masks1, masks2)


def dice(masks1: Any, masks2: Any) -> Any:
    from detspec import implementations

    return implementations.dice(masks1, masks2)


_PLAIN = {"smoothing": 0, "both_empty": 0, "truth_empty": 0}

ADAPTERS = (
    Adapter("mask_iou", "detspec.implementations.mask_iou", mask_iou, Settings(arrays="torch")),
    Adapter("dice", "detspec.implementations.dice", dice, Settings(arrays="torch")),
)
CONVENTIONS = {"mask_iou": _PLAIN, "dice": _PLAIN}
