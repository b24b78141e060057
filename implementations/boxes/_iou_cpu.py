"""Pairwise IoU on the CPU."""

from typing import Any

import numpy as np

from detspec.implementations._arrays import Array
from detspec.implementations._numba import inlined, kernel
from detspec.implementations._threads import spread

_NANOSECONDS_PER_PAIR = 0.5


def pairwise_iou(boxes1: Array, boxes2: Array, dtype: str) -> Array:
    result = np.empty((len(boxes1), len(boxes2)), dtype)

    def work(first: int, last: int) -> None:
        _fill(boxes1[first:last], boxes2, result[first:last])

    spread(work, len(boxes1), _NANOSECONDS_PER_PAIR * result.size)
    return result


# Unlike min and max, these leave the loop vectorisable.
@inlined
def _lower(a: Any, b: Any) -> Any:
    return a if a < b else b


@inlined
def _higher(a: Any, b: Any) -> Any:
    return a if a > b else b


@kernel
def _fill(boxes1: Array, boxes2: Array, result: Array) -> None:
    zero, one = boxes1.dtype.type(0), boxes1.dtype.type(1)
    columns = np.empty((5, len(boxes2)), boxes2.dtype)
    for j in range(len(boxes2)):
        for corner in range(4):
            columns[corner, j] = boxes2[j, corner]
        columns[4, j] = (boxes2[j, 2] - boxes2[j, 0]) * (boxes2[j, 3] - boxes2[j, 1])
    for i in range(len(boxes1)):
        x1, y1, x2, y2 = boxes1[i, 0], boxes1[i, 1], boxes1[i, 2], boxes1[i, 3]
        area = (x2 - x1) * (y2 - y1)
        for j in range(len(boxes2)):
            width = _lower(x2, columns[2, j]) - _higher(x1, columns[0, j])
            height = _lower(y2, columns[3, j]) - _higher(y1, columns[1, j])
            shared = _higher(width, zero) * _higher(height, zero)
            joint = area + columns[4, j] - shared
            result[i, j] = shared / (one if joint == 0 else joint)
