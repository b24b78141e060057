"""GIoU, DIoU and CIoU, pairwise and as losses.

Results are float64 for float64 boxes, and float32 for all others. A quotient 0/0 counts as 0, so
no `eps` is needed: values and gradients are finite for boxes without area too. A coordinate that
is NaN or infinite makes the entries of its own box NaN, and no others.
"""

import math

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


def _product(sides: torch.Tensor) -> torch.Tensor:
    width, height = sides.unbind()
    return width * height


def _squared_length(sides: torch.Tensor) -> torch.Tensor:
    return torch.add(*(sides * sides).unbind())


def _ratio(dividend: torch.Tensor, divisor: torch.Tensor, eps: float = 0) -> torch.Tensor:
    """Here a divisor is 0 only if its dividend is."""
    divisor = divisor + eps if eps else divisor
    return dividend / (divisor + divisor.logical_not())


def _by_coordinate(boxes: torch.Tensor) -> torch.Tensor:
    """(4, N), with NaN for infinity. PyTorch vectorises only along the last axis."""
    return boxes.t().contiguous().nan_to_num(math.nan, math.nan, math.nan)


class _Pairs:
    """Two sets of boxes: row by row, or with `crossed` each against each."""

    def __init__(
        self, first: torch.Tensor, second: torch.Tensor, eps: float, crossed: bool = False
    ) -> None:
        check_shapes(boxes1=(first, ("N", 4)), boxes2=(second, ("M" if crossed else "N", 4)))
        check_range("eps", eps, 0)
        a, b = map(_by_coordinate, widened(first, second))
        a, b = (a.unsqueeze(2), b.unsqueeze(1)) if crossed else (a, b)
        (a_low, a_high), (b_low, b_high) = a.chunk(2), b.chunk(2)
        shared = _product((a_high.minimum(b_high) - a_low.maximum(b_low)).clamp(min=0))
        self.eps = eps
        self.corners = a, b
        self.sides = a_high - a_low, b_high - b_low
        self.around = a_high.maximum(b_high) - a_low.minimum(b_low)
        self.union = _product(self.sides[0]) + _product(self.sides[1]) - shared
        self.iou = _ratio(shared, self.union, eps)

    def generalized(self) -> torch.Tensor:
        area = _product(self.around)
        return self.iou - _ratio(area - self.union, area, self.eps)

    def distance(self) -> torch.Tensor:
        shift = torch.add(*torch.sub(*self.corners).chunk(2)).mul_(0.5)
        return self.iou - _ratio(_squared_length(shift), _squared_length(self.around), self.eps)

    def complete(self) -> torch.Tensor:
        # atan(w / h) - pi / 4, in a form that holds for a height of 0.
        first, second = (_ratio(w - h, w + h).atan() for w, h in map(torch.unbind, self.sides))
        v = (first - second).mul_(2 / math.pi)
        v = v * v
        alpha = _ratio(v, (1 - self.iou).clamp(min=0) + v, self.eps).detach()
        return self.distance() - alpha * v


def generalized_box_iou(boxes1: torch.Tensor, boxes2: torch.Tensor) -> torch.Tensor:
    """The (N, M) matrix of GIoU."""
    return _Pairs(boxes1, boxes2, 0, crossed=True).generalized()


def distance_box_iou(boxes1: torch.Tensor, boxes2: torch.Tensor, eps: float = 0) -> torch.Tensor:
    """The (N, M) matrix of DIoU."""
    return _Pairs(boxes1, boxes2, eps, crossed=True).distance()


def complete_box_iou(boxes1: torch.Tensor, boxes2: torch.Tensor, eps: float = 0) -> torch.Tensor:
    """The (N, M) matrix of CIoU. No gradient flows through its alpha."""
    return _Pairs(boxes1, boxes2, eps, crossed=True).complete()


def generalized_box_iou_loss(
    boxes1: torch.Tensor, boxes2: torch.Tensor, reduction: str = "none", eps: float = 0
) -> torch.Tensor:
    """1 - GIoU, row by row."""
    return reduced(1 - _Pairs(boxes1, boxes2, eps).generalized(), reduction)


def distance_box_iou_loss(
    boxes1: torch.Tensor, boxes2: torch.Tensor, reduction: str = "none", eps: float = 0
) -> torch.Tensor:
    """1 - DIoU, row by row."""
    return reduced(1 - _Pairs(boxes1, boxes2, eps).distance(), reduction)


def complete_box_iou_loss(
    boxes1: torch.Tensor, boxes2: torch.Tensor, reduction: str = "none", eps: float = 0
) -> torch.Tensor:
    """1 - CIoU, row by row. No gradient flows through its alpha."""
    return reduced(1 - _Pairs(boxes1, boxes2, eps).complete(), reduction)
