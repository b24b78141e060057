"""GIoU, DIoU and CIoU: the IoU less a penalty that still tells disjoint boxes apart.

`eps` is what libraries add to every divisor. A quotient 0/0 counts as 0.
"""

from collections.abc import Callable, Sequence

from detspec.reference.boxes import Box, area, corners_to_centre, intersection_area, iou
from detspec.reference.derivatives import constant, gradient
from detspec.reference.numbers import Real, atan, exact, maximum, minimum

__all__ = [
    "complete_box_iou",
    "complete_box_iou_loss",
    "distance_box_iou",
    "distance_box_iou_loss",
    "generalized_box_iou",
    "generalized_box_iou_loss",
]

type Similarity = Callable[[Box, Box], Real]

_RIGHT_ANGLE = 2 * atan(1)


def _ratio(dividend: Real, divisor: Real) -> Real:
    return 0 * dividend if divisor == 0 else dividend / divisor


def enclosing_box(a: Box, b: Box) -> Box:
    return minimum(a[0], b[0]), minimum(a[1], b[1]), maximum(a[2], b[2]), maximum(a[3], b[3])


def giou(a: Box, b: Box, eps: Real = 0) -> Real:
    """GIoU = IoU - (|C| - |A u B|) / |C|, where C is the smallest box around both."""
    shared = intersection_area(a, b)
    around, joint = area(enclosing_box(a, b)) + eps, area(a) + area(b) - shared + eps
    return _ratio(shared, joint) - _ratio(around - joint, around)


def _remoteness(a: Box, b: Box, eps: Real) -> Real:
    (ax, ay, _, _), (bx, by, _, _) = corners_to_centre(a), corners_to_centre(b)
    x1, y1, x2, y2 = enclosing_box(a, b)
    dx, dy, width, height = ax - bx, ay - by, x2 - x1, y2 - y1
    return _ratio(dx * dx + dy * dy, width * width + height * height + eps)


def diou(a: Box, b: Box, eps: Real = 0) -> Real:
    """DIoU = IoU - (the distance between the centres / the diagonal of C)^2."""
    return iou(a, b, eps=eps) - _remoteness(a, b, eps)


def _slant(box: Box) -> Real:
    """atan(width / height) - pi / 4, in a form that also holds for a height of 0."""
    width, height = box[2] - box[0], box[3] - box[1]
    return atan(_ratio(width - height, width + height))


def ciou(a: Box, b: Box, eps: Real = 0, treat: Callable[[Real], Real] = constant) -> Real:
    """CIoU = DIoU - alpha v, with v = (the difference in slant / a right angle)^2.

    alpha = v / (1 - IoU + v) goes through `treat`: as a rule it is a constant to the gradient.
    """
    turn = (_slant(a) - _slant(b)) / _RIGHT_ANGLE
    overlap, v = iou(a, b, eps=eps), turn * turn
    alpha = _ratio(v, 1 - overlap + v + eps)
    return overlap - _remoteness(a, b, eps) - treat(alpha) * v


def pairwise(similarity: Similarity, boxes1: Sequence[Box], boxes2: Sequence[Box]) -> list[Real]:
    columns = exact(boxes2)
    return [[similarity(a, b) for b in columns] for a in exact(boxes1)]


def losses(similarity: Similarity, boxes1: Sequence[Box], boxes2: Sequence[Box]) -> list[Real]:
    """1 - the similarity of each box of `boxes1` with the box of `boxes2` in the same row."""
    return [1 - similarity(a, b) for a, b in zip(exact(boxes1), exact(boxes2), strict=True)]


def loss_gradients(
    similarity: Similarity, boxes1: Sequence[Box], boxes2: Sequence[Box]
) -> list[list[Real]]:
    """The derivative of each of `losses` by the coordinates of `boxes1`."""

    def of_pair(prediction: Box, target: Box) -> list[Real]:
        return gradient(lambda box: 1 - similarity(box, target), prediction)

    return [of_pair(a, b) for a, b in zip(exact(boxes1), exact(boxes2), strict=True)]


def generalized_box_iou(boxes1: Sequence[Box], boxes2: Sequence[Box]) -> list[Real]:
    """The GIoU of every box of `boxes1` (rows) with every box of `boxes2` (columns)."""
    return pairwise(giou, boxes1, boxes2)


def distance_box_iou(boxes1: Sequence[Box], boxes2: Sequence[Box]) -> list[Real]:
    """The DIoU of every box of `boxes1` (rows) with every box of `boxes2` (columns)."""
    return pairwise(diou, boxes1, boxes2)


def complete_box_iou(boxes1: Sequence[Box], boxes2: Sequence[Box]) -> list[Real]:
    """The CIoU of every box of `boxes1` (rows) with every box of `boxes2` (columns)."""
    return pairwise(ciou, boxes1, boxes2)


def generalized_box_iou_loss(boxes1: Sequence[Box], boxes2: Sequence[Box]) -> list[Real]:
    """1 - GIoU, row by row."""
    return losses(giou, boxes1, boxes2)


def distance_box_iou_loss(boxes1: Sequence[Box], boxes2: Sequence[Box]) -> list[Real]:
    """1 - DIoU, row by row."""
    return losses(diou, boxes1, boxes2)


def complete_box_iou_loss(boxes1: Sequence[Box], boxes2: Sequence[Box]) -> list[Real]:
    """1 - CIoU, row by row."""
    return losses(ciou, boxes1, boxes2)
