"""Greedy non-maximum suppression of binary masks."""

from collections.abc import Sequence

from detspec.reference.masks import Mask, mask_iou
from detspec.reference.numbers import Real, exact
from detspec.reference.suppression import Comparison, greedy, passes

__all__ = ["mask_nms"]


def mask_nms(
    masks: Sequence[Mask],
    scores: Sequence[Real],
    iou_threshold: Real,
    *,
    labels: Sequence[int] | None = None,
    iou_cmp: Comparison = ">",
    both_empty: Real = 0,
) -> list[int]:
    """From the best score down, keep each mask that no kept mask of its class overlaps."""
    ious, iou_threshold = mask_iou(masks, masks, both_empty=both_empty), exact(iou_threshold)
    labels = [0] * len(masks) if labels is None else labels
    return greedy(scores, labels, lambda a, b: passes(ious[a][b], iou_cmp, iou_threshold))
