"""Matching anchors to objects."""

import torch

from detspec.implementations._checks import check_range, check_shapes
from detspec.implementations._dtypes import widened

__all__ = ["match_anchors"]

BACKGROUND, IGNORED = -1, -2


def match_anchors(
    ious: torch.Tensor,
    high_threshold: float,
    low_threshold: float,
    allow_low_quality_matches: bool = True,
) -> torch.Tensor:
    """Per anchor (column), its best object (row), -1 for background or -2 for ignored.

    With `allow_low_quality_matches`, every anchor that is best for some object is positive too,
    unless that object overlaps no anchor at all. NaN counts as no overlap, and infinity as the
    largest number.
    """
    check_shapes(ious=(ious, ("objects", "anchors")))
    check_range("high_threshold", high_threshold, 0, 1)
    check_range("low_threshold", low_threshold, 0, high_threshold)
    if ious.numel() == 0:
        return torch.full(ious.shape[1:], BACKGROUND, device=ious.device)
    ious = widened(ious)[0].nan_to_num()
    best, objects = ious.max(dim=0)
    positive = best >= high_threshold
    if allow_low_quality_matches:
        reach = ious.amax(dim=1, keepdim=True)
        positive |= ((ious == reach) & (reach > 0)).any(dim=0)
    return objects.where(positive, torch.where(best < low_threshold, BACKGROUND, IGNORED))
