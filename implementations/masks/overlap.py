"""Pairwise IoU and Dice of binary masks."""

import torch

from detspec.implementations._checks import check_shapes
from detspec.implementations._dtypes import widened

__all__ = ["dice", "mask_iou"]

# float32 counts exactly up to this many pixels, and the copies of a slice stay small.
_MOST_NUMBERS_AT_ONCE = 2**24


def _counts(masks1: torch.Tensor, masks2: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """|A n B| and |A| + |B|, as exact (N, M) matrices of integers."""
    check_shapes(masks1=(masks1, ("N", "H", "W")), masks2=(masks2, ("M", "H", "W")))
    first, second = masks1.flatten(1).bool(), masks2.flatten(1).bool()
    total = first.count_nonzero(1)[:, None] + second.count_nonzero(1)
    shared = torch.zeros_like(total)
    pixels = max(_MOST_NUMBERS_AT_ONCE // max(len(first), len(second), 1), 1)
    with torch.autocast(first.device.type, enabled=False):
        for a, b in zip(torch.split(first, pixels, 1), torch.split(second, pixels, 1), strict=True):
            shared += (a.float() @ b.float().T).long()
    return shared, total


def _ratio(numerator: torch.Tensor, divisor: torch.Tensor, *masks: torch.Tensor) -> torch.Tensor:
    dtype = widened(*(one[:0] for one in masks))[0].dtype
    return numerator.to(dtype) / divisor.clamp(min=1).to(dtype)


def mask_iou(masks1: torch.Tensor, masks2: torch.Tensor) -> torch.Tensor:
    """The (N, M) IoU of (N, H, W) and (M, H, W) masks. Two empty masks score 0.

    Any value but 0 is foreground, NaN and infinity too. The result is float32, or float64 if a
    mask is.
    """
    shared, total = _counts(masks1, masks2)
    return _ratio(shared, total - shared, masks1, masks2)


def dice(masks1: torch.Tensor, masks2: torch.Tensor) -> torch.Tensor:
    """The (N, M) Dice score of two sets of masks, which are read as `mask_iou` reads them."""
    shared, total = _counts(masks1, masks2)
    return _ratio(2 * shared, total, masks1, masks2)
