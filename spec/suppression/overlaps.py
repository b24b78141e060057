"""Whether two boxes overlap beyond a threshold: surely, surely not, or too close to call."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from detspec.reference import boxes as reference
from detspec.spec.boxes.iou import is_empty, legal_iou
from detspec.spec.boxes.limits import sides
from detspec.spec.core.axes import Conventions
from detspec.spec.core.bounded import SAFETY, Bounded
from detspec.spec.core.dtypes import Array, Dtype

_ROWS_AT_ONCE = 64
_MANY_PAIRS = 200
_BOXES_PER_CLOSE_CALL = 50


@dataclass(frozen=True)
class Overlaps:
    """The pairs that may overlap beyond the threshold. All other pairs surely do not."""

    first: Array
    second: Array
    sure: Array
    undecided: bool
    on_threshold: bool


def find_overlaps(
    boxes: Bounded,
    rows: Array,
    labels: Array,
    threshold: float,
    conventions: Conventions,
    inexact: Array | None = None,
) -> Overlaps:
    """Relate each of the boxes numbered `rows` to every other box with the same label.

    An `inexact` box came out of a decoder that rounds. If its value has no area or lies on a grid,
    the subject's own may not.
    """
    slack = SAFETY * boxes.error
    low = boxes.value[:, :2] - slack[:, :2]
    high = boxes.value[:, 2:] + slack[:, 2:] + conventions["pixel_offset"]

    # Some pairs may suppress without touching: 0/0 can count as overlap, and so can 0 >= 0.
    anywhere = _may_lack_area(boxes, conventions)
    if np.count_nonzero(anywhere) < 2 or conventions["empty_pair"] == 0:
        anywhere[:] = False
    if threshold == 0 and conventions["iou_cmp"] == ">=":
        anywhere[:] = True

    first, second = _neighbours(low, high, rows, labels, anywhere)
    if len(first) > _MANY_PAIRS and not boxes.dtype.is_coarse:
        shrunk = high - low - 2 * (slack[:, :2] + slack[:, 2:])
        worth = ~_far_below(low, high, shrunk, first, second, threshold)
        worth |= anywhere[first] & anywhere[second]
        first, second = first[worth], second[worth]
    if len(first) == 0:
        return Overlaps(first, second, np.zeros(0, bool), undecided=False, on_threshold=False)

    a, b = boxes[first].columns(), boxes[second].columns()
    highest, lowest = legal_iou(a, b, conventions)
    # The threshold is rounded too; boxes that are surely apart have an IoU of exactly 0.
    floor = boxes.dtype.unit * (highest.error > 0)
    sure = lowest.interval(floor).low > threshold
    possible = highest.interval(floor).high > threshold

    empty = is_empty(boxes.value, conventions)
    if inexact is not None:
        certain = (sides(boxes.value) == 0) & (slack[:, :2] + slack[:, 2:] == 0)
        empty = empty & (~inexact | certain.any(axis=1))
    both_empty = empty[first] & empty[second]
    if both_empty.any():
        sure[both_empty] = conventions["empty_pair"] == 1 and threshold < 1
        possible[both_empty] = False

    undecided = possible & ~sure
    level = np.flatnonzero(undecided & (highest.value == threshold))
    if inexact is not None:
        level = level[~(inexact[first[level]] | inexact[second[level]])]
    if len(level):
        pair = boxes[first[level]].columns(), boxes[second[level]].columns()
        union = reference.union_area(*pair, conventions["pixel_offset"]).value
        exact = every_formula_is_exact(*pair, union, conventions["pixel_offset"])
        level, union = level[exact], union[exact]
    if len(level):
        drops = conventions["iou_cmp"] == ">="
        possible[level], undecided[level] = drops, False
        # An eps turns >= into > on all but huge boxes, where it is rounded away.
        sure[level] = drops and threshold > 0 and (conventions["eps"] == 0) | (union >= 2**22)

    possible |= sure | (anywhere[first] & anywhere[second])
    # A real scene always has a close call somewhere, and is still decided for nearly every box.
    vague = bool(np.count_nonzero(undecided) > len(rows) // _BOXES_PER_CLOSE_CALL)
    return Overlaps(first[possible], second[possible], sure[possible], vague, len(level) > 0)


def _neighbours(
    low: Array, high: Array, rows: Array, labels: Array, anywhere: Array
) -> tuple[Array, Array]:
    """The pairs of one label that touch, or of which both count `anywhere`."""
    if len(rows) > _ROWS_AT_ONCE:
        # Patch by patch, so that time and memory do not grow with the square of a real scene.
        count = len(rows) // _ROWS_AT_ONCE + 1
        strip = low[rows, 0].argsort().argsort() * math.isqrt(count) // len(rows)
        patches = np.array_split(rows[np.lexsort((low[rows, 1], strip, labels[rows]))], count)
        first, second = np.hstack([_neighbours(low, high, p, labels, anywhere) for p in patches])
        order = first.argsort(kind="stable")
        return first[order], second[order]
    others = np.arange(len(labels))
    if len(others) > _ROWS_AT_ONCE and len(rows):
        apart = (low > high[rows].max(axis=0)) | (high < low[rows].min(axis=0))
        near = ~(apart[:, 0] | apart[:, 1]) | (anywhere & anywhere[rows].any())
        others = np.flatnonzero(
            near & (labels[rows].min() <= labels) & (labels <= labels[rows].max())
        )
    own = rows[:, None]
    close = (high[own, 0] >= low[others, 0]) & (low[own, 0] <= high[others, 0])
    close &= (high[own, 1] >= low[others, 1]) & (low[own, 1] <= high[others, 1])
    close |= anywhere[own] & anywhere[others]
    row, column = np.nonzero(close & (labels[own] == labels[others]) & (own != others))
    return rows[row], others[column]


def _far_below(
    low: Array, high: Array, least_sides: Array, first: Array, second: Array, threshold: float
) -> Array:
    """Pairs whose largest intersection over their smallest union is well below the threshold."""
    width, height = (
        np.minimum(top[first], top[second]) - np.maximum(bottom[first], bottom[second])
        for bottom, top in zip(low.T, high.T, strict=True)
    )
    shared = np.maximum(width, 0) * np.maximum(height, 0)
    areas = np.maximum(least_sides, 0).prod(axis=1)
    return np.asarray(shared < 0.9 * threshold * (areas[first] + areas[second] - shared))


def _may_lack_area(boxes: Bounded, conventions: Conventions) -> Array:
    slack = SAFETY * (boxes.error[:, :2] + boxes.error[:, 2:])
    least = np.maximum(sides(boxes.value) + conventions["pixel_offset"] - slack, 0)
    return np.asarray(least[:, 0] * least[:, 1] <= boxes.dtype.tiniest)


def every_formula_is_exact(
    a: Sequence[Bounded], b: Sequence[Bounded], union: Array, pixel_offset: int
) -> Array:
    """Whether no sensible way to compute the IoU rounds, so that strictness can be judged."""
    touching = reference.intersection_area(a, b, pixel_offset).value == 0
    corners = np.stack([column.value for column in (*a, *b)])
    return fits_exactly(corners, union, touching, a[0].dtype, pixel_offset)


def fits_exactly(
    corners: Array, union: Array | float, touching: Array | bool, dtype: Dtype, pixel_offset: int
) -> Array:
    """Whether a pair's 8 corners lie on a coarse power-of-two grid, and its union is a power of
    two: then sums, products, the quotient and even the reciprocal are all exact."""
    fraction, exponent = np.frexp(union)
    step = np.ldexp(1.0, (exponent - 1) // 2 - min((dtype.bits - 3) // 2, 4))
    if pixel_offset:
        step = np.minimum(step, 1)
    steps = corners / step
    on_grid = (steps % 1 == 0) & (np.abs(steps) <= 2 ** (dtype.bits - 2))
    areas_fit = (union / step**2 <= 2 ** (dtype.bits - 2)) & (step**2 >= dtype.tiniest)
    return np.asarray(on_grid.all(axis=0) & areas_fit & ((fraction == 0.5) | touching))
