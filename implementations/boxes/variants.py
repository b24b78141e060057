"""GIoU, DIoU and CIoU, pairwise and as losses.

Results are float64 for float64 boxes, and float32 for all others. A quotient 0/0 counts as 0, so
no `eps` is needed: values and gradients are finite for boxes without area too. A coordinate that
is NaN or infinite makes the entries of its own box NaN, and no others.
"""

import math
from collections.abc import Callable

import torch

from detspec.implementations._checks import check_range, check_shapes
from detspec.implementations._dtypes import widened
from detspec.implementations.losses._shared import reduced

__all__ = [
    "complete_box_iou",
    "complete_box_iou_loss",
    "distance_box_iou",
    "distance_box_iou_loss",
    "generalized_box_iou",
    "generalized_box_iou_loss",
]


def _ratio(dividend: torch.Tensor, divisor: torch.Tensor) -> torch.Tensor:
    """Here a divisor is 0 only if its dividend is."""
    return dividend / torch.where(divisor == 0, 1, divisor)


def _product(sides: torch.Tensor) -> torch.Tensor:
    return sides[..., 0] * sides[..., 1]


class _Pairs:
    """Two sets of boxes that broadcast against each other."""

    def __init__(self, first: torch.Tensor, second: torch.Tensor, eps: float) -> None:
        check_range("eps", eps, 0)
        a, b = (torch.where(x.isinf(), torch.nan, x) for x in widened(first, second))
        (a_low, a_high), (b_low, b_high) = a.chunk(2, -1), b.chunk(2, -1)
        shared = _product((a_high.minimum(b_high) - a_low.maximum(b_low)).clamp(min=0))
        self.eps = eps
        self.corners = a_low, a_high, b_low, b_high
        self.sides = a_high - a_low, b_high - b_low
        self.around = a_high.maximum(b_high) - a_low.minimum(b_low)
        self.union = _product(self.sides[0]) + _product(self.sides[1]) - shared
        self.iou = _ratio(shared, self.union + eps)

    def generalized(self) -> torch.Tensor:
        area = _product(self.around)
        return self.iou - _ratio(area - self.union, area + self.eps)

    def distance(self) -> torch.Tensor:
        a_low, a_high, b_low, b_high = self.corners
        shift = ((a_low - b_low) + (a_high - b_high)) / 2
        return self.iou - _ratio(shift.square().sum(-1), self.around.square().sum(-1) + self.eps)

    def complete(self) -> torch.Tensor:
        # atan(w / h) - pi / 4, in a form that holds for a height of 0.
        first, second = (_ratio(s[..., 0] - s[..., 1], s.sum(-1)).atan() for s in self.sides)
        v = ((first - second) * (2 / math.pi)).square()
        alpha = _ratio(v, (1 - self.iou).clamp(min=0) + v + self.eps).detach()
        return self.distance() - alpha * v


def _all_pairs(boxes1: torch.Tensor, boxes2: torch.Tensor, eps: float) -> _Pairs:
    check_shapes(boxes1=(boxes1, ("N", 4)), boxes2=(boxes2, ("M", 4)))
    return _Pairs(boxes1[:, None], boxes2[None], eps)


def generalized_box_iou(boxes1: torch.Tensor, boxes2: torch.Tensor) -> torch.Tensor:
    """The (N, M) matrix of GIoU."""
    return _all_pairs(boxes1, boxes2, 0).generalized()


def distance_box_iou(boxes1: torch.Tensor, boxes2: torch.Tensor, eps: float = 0) -> torch.Tensor:
    """The (N, M) matrix of DIoU."""
    return _all_pairs(boxes1, boxes2, eps).distance()


def complete_box_iou(boxes1: torch.Tensor, boxes2: torch.Tensor, eps: float = 0) -> torch.Tensor:
    """The (N, M) matrix of CIoU. No gradient flows through its alpha."""
    return _all_pairs(boxes1, boxes2, eps).complete()


def _loss(
    similarity: Callable[[_Pairs], torch.Tensor],
    boxes1: torch.Tensor,
    boxes2: torch.Tensor,
    reduction: str,
    eps: float,
) -> torch.Tensor:
    check_shapes(boxes1=(boxes1, ("N", 4)), boxes2=(boxes2, ("N", 4)))
    return reduced(1 - similarity(_Pairs(boxes1, boxes2, eps)), reduction)


def generalized_box_iou_loss(
    boxes1: torch.Tensor, boxes2: torch.Tensor, reduction: str = "none", eps: float = 0
) -> torch.Tensor:
    """1 - GIoU, row by row."""
    return _loss(_Pairs.generalized, boxes1, boxes2, reduction, eps)


def distance_box_iou_loss(
    boxes1: torch.Tensor, boxes2: torch.Tensor, reduction: str = "none", eps: float = 0
) -> torch.Tensor:
    """1 - DIoU, row by row."""
    return _loss(_Pairs.distance, boxes1, boxes2, reduction, eps)


def complete_box_iou_loss(
    boxes1: torch.Tensor, boxes2: torch.Tensor, reduction: str = "none", eps: float = 0
) -> torch.Tensor:
    """1 - CIoU, row by row. No gradient flows through its alpha."""
    return _loss(_Pairs.complete, boxes1, boxes2, reduction, eps)
