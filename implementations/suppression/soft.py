"""Soft-NMS. It holds the decay of every pair of boxes that pass the threshold: (N, N) numbers."""

from collections.abc import Callable

import torch
from torch import Tensor

from detspec.implementations._checks import check_range, check_shapes
from detspec.implementations._dtypes import widened
from detspec.implementations.boxes.iou import box_iou

__all__ = ["linear_soft_nms", "soft_nms"]

# Asking whether any box is left makes the host wait for the device, so it is asked seldom.
_PICKS_PER_LOOK = 16


@torch.no_grad()
def _pick_and_decay(
    boxes: Tensor, scores: Tensor, score_threshold: float, decay: Callable[[Tensor], Tensor]
) -> tuple[Tensor, Tensor]:
    check_shapes(boxes=(boxes, ("N", 4)), scores=(scores, ("N",)))
    check_range("score_threshold", score_threshold, 0)
    boxes, scores = widened(boxes, scores)
    passing = torch.nonzero(scores > score_threshold)[:, 0]
    left = scores[passing].nan_to_num()
    factors = decay(box_iou(boxes[passing], boxes[passing]).nan_to_num(0))
    factors.fill_diagonal_(0)  # a pick leaves the race by decaying itself to nothing
    picks, decayed = [passing[:0]], [left[:0]]
    for turn in range(len(passing)):
        if turn % _PICKS_PER_LOOK == 0 and not left.max() > score_threshold:
            break
        score, best = left.max(0, keepdim=True)
        picks.append(best)
        decayed.append(score)
        left *= factors.index_select(0, best)[0]
    final = torch.cat(decayed)
    kept = final > score_threshold
    return passing[torch.cat(picks)[kept]], final[kept]


def soft_nms(
    boxes: Tensor, scores: Tensor, sigma: float = 0.5, score_threshold: float = 0.001
) -> tuple[Tensor, Tensor]:
    """The indices and decayed scores that stay above `score_threshold`, by falling score.

    Each pick multiplies the other scores by exp(-IoU^2 / sigma). Of equal scores the first is
    picked. A NaN score never passes, and an infinite one counts as the largest finite number. A
    pair whose IoU is NaN does not overlap. The scores carry no gradient.
    """
    if not sigma > 0:
        raise ValueError(f"sigma must be positive, not {sigma}")
    return _pick_and_decay(boxes, scores, score_threshold, lambda iou: (iou * iou / -sigma).exp())


def linear_soft_nms(
    boxes: Tensor, scores: Tensor, iou_threshold: float = 0.3, score_threshold: float = 0.001
) -> tuple[Tensor, Tensor]:
    """As `soft_nms`, but the factor is 1 - IoU where the IoU exceeds `iou_threshold`."""
    check_range("iou_threshold", iou_threshold, 0, 1)
    return _pick_and_decay(
        boxes, scores, score_threshold, lambda iou: torch.where(iou > iou_threshold, 1 - iou, 1)
    )
