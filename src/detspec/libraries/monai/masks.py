"""MONAI's Dice and IoU. It scores a prediction against its own truth, so each pair is a sample."""

from typing import Any

from detspec.libraries import Adapter
from detspec.subjects import Settings


def every_pair(metric: Any, masks1: Any, masks2: Any) -> Any:
    predictions = masks1.repeat_interleave(len(masks2), dim=0)
    truths = masks2.repeat(len(masks1), 1, 1)
    return metric(predictions[:, None], truths[:, None]).reshape(len(masks1), len(masks2))


def dice(masks1: Any, masks2: Any) -> Any:
    from monai.metrics import compute_dice

    return every_pair(compute_dice, masks1, masks2)


def mask_iou(masks1: Any, masks2: Any) -> Any:
    from monai.metrics import compute_iou

    return every_pair(compute_iou, masks1, masks2)


_A_BATCH = Settings(arrays="torch", domain={"min_masks": 1, "max_masks": 40})
_SKIPS_EMPTY_TRUTH = {"smoothing": 0, "both_empty": "nan", "truth_empty": "nan"}

ADAPTERS = (
    Adapter("dice", "monai.metrics.compute_dice", dice, _A_BATCH),
    Adapter("mask_iou", "monai.metrics.compute_iou", mask_iou, _A_BATCH),
)
CONVENTIONS = {"dice": _SKIPS_EMPTY_TRUTH, "mask_iou": _SKIPS_EMPTY_TRUTH}
