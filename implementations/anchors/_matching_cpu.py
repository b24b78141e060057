"""Anchor matching on the CPU, a block of anchors at a time.

An object's IoUs with a block are read from a matrix, or else worked out and forgotten. In that case
an object that misses the block's bounding box is skipped, as most are when anchors come in a grid.
The rescue returns only to the blocks in which some object has a best anchor.
"""

from typing import Any

import numpy as np

from detspec.implementations._arrays import Array
from detspec.implementations._numba import inlined, kernel
from detspec.implementations.anchors._labels import BACKGROUND, IGNORED

_BLOCK = 128


def match_boxes(boxes: Array, anchors: Array, *settings: Any) -> Array:
    return _labels((None, boxes, anchors), len(boxes), len(anchors), boxes.dtype, *settings)


def match_matrix(ious: Array, *settings: Any) -> Array:
    return _labels((ious, None, None), len(ious), ious.shape[1], ious.dtype, *settings)


def _labels(
    source: tuple[Any, Any, Any],
    objects: int,
    count: int,
    dtype: Any,
    high: float,
    low: float,
    rescue: bool,
) -> Array:
    labels, reach = np.empty(count, np.int64), np.zeros((3, objects), np.int64)
    limits = np.array([high, low, np.finfo(dtype).max], dtype)
    scratch = np.empty((8, _BLOCK), dtype)
    _match(*source, limits, rescue, reach, scratch, scratch.view(f"i{dtype.itemsize}"), labels)
    return labels


@kernel
def _match(
    ious: Any,
    boxes: Any,
    anchors: Any,
    limits: Array,
    rescue: bool,
    reach: Array,
    scratch: Array,
    as_integers: Array,
    labels: Array,
) -> None:
    """`reach` has the bits of each object's best IoU, and the first and last block with it.

    Positive floats are in the order of their bits, and only a maximum of integers is vectorised.
    """
    row, bits, best, owners = scratch[5], as_integers[5], scratch[6], as_integers[7]
    high, low, largest, integer = limits[0], limits[1], limits[2], as_integers.dtype.type
    objects = reach.shape[1]
    for rescuing in range(1 + rescue):
        for first in range(0, len(labels), _BLOCK):
            own = labels[first : first + _BLOCK]
            size, wanted = len(own), not rescuing
            for k in range(objects * rescuing):
                wanted |= (reach[0, k] > 0) & (reach[1, k] <= first) & (first <= reach[2, k])
            if not wanted:
                continue
            if anchors is not None:
                bounds = _load_block(anchors[first : first + size], scratch)
            for j in range(size):
                # An object that is skipped has IoU 0. A matrix may hold less.
                best[j], owners[j] = 0 if ious is None else -largest, 0
            for k in range(objects):
                if ious is not None:
                    _read(ious[k][first : first + size], largest, row)
                if boxes is not None and not _compute(boxes[k], bounds, scratch, size, row):
                    continue
                most = integer(0)
                for j in range(size):
                    # Written as maxima, since a choice becomes a masked store, which is slow.
                    iou, before = row[j], best[j]
                    owners[j] = max(owners[j], integer(k if iou > before else 0))
                    best[j] = iou if iou > before else before
                    most = max(most, bits[j])
                if most == 0 or most < reach[0, k]:
                    continue
                if most > reach[0, k]:
                    reach[0, k], reach[1, k] = most, first
                reach[2, k] = max(reach[2, k], first)
                for j in range(size * rescuing):
                    if bits[j] == most:
                        own[j] = 0
            for j in range(size):
                positive = own[j] >= 0 if rescuing else best[j] >= high
                own[j] = owners[j] if positive else BACKGROUND if best[j] < low else IGNORED


@inlined
def _read(ious: Array, largest: Any, row: Array) -> None:
    for j in range(len(ious)):
        iou = ious[j]
        iou = iou if iou == iou else row.dtype.type(0)
        row[j] = largest if iou > largest else iou


@inlined
def _load_block(anchors: Array, columns: Array) -> tuple[Any, ...]:
    """As columns of corners and areas. Returns the box round all that are not NaN."""
    left = top = columns.dtype.type(np.inf)
    right = bottom = -left
    for j in range(len(anchors)):
        x1, y1, x2, y2 = anchors[j, 0], anchors[j, 1], anchors[j, 2], anchors[j, 3]
        columns[0, j], columns[1, j], columns[2, j], columns[3, j] = x1, y1, x2, y2
        columns[4, j] = (x2 - x1) * (y2 - y1)
        left, top = x1 if x1 < left else left, y1 if y1 < top else top
        right, bottom = x2 if x2 > right else right, y2 if y2 > bottom else bottom
    return left, top, right, bottom


@inlined
def _compute(box: Array, bounds: tuple[Any, ...], columns: Array, size: int, row: Array) -> bool:
    """The bits of `box_iou` where that is positive, and else 0. False if the box is far away."""
    x1, y1, x2, y2, zero = box[0], box[1], box[2], box[3], row.dtype.type(0)
    if not (x2 > bounds[0] and y2 > bounds[1] and x1 < bounds[2] and y1 < bounds[3]):
        return False
    area = (x2 - x1) * (y2 - y1)
    for j in range(size):
        left, top, right, bottom = columns[0, j], columns[1, j], columns[2, j], columns[3, j]
        width = (x2 if x2 < right else right) - (x1 if x1 > left else left)
        height = (y2 if y2 < bottom else bottom) - (y1 if y1 > top else top)
        shared = (width if width > zero else zero) * (height if height > zero else zero)
        iou = shared / (area + columns[4, j] - shared)
        row[j] = iou if iou > zero else zero
    return True
