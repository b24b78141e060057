"""supervision's mask IoU."""

from typing import Any

from detspec.libraries import Adapter


def mask_iou(masks1: Any, masks2: Any) -> Any:
    import supervision

    return supervision.mask_iou_batch(masks1, masks2)


ADAPTERS = (Adapter("mask_iou", "supervision.mask_iou_batch", mask_iou),)
CONVENTIONS = {"mask_iou": {"smoothing": 0, "both_empty": 0, "truth_empty": 0}}
