"""Areas, boxes and overlaps of masks that are stored as the ends of their runs."""

from typing import Any

import numpy as np

from detspec.implementations._arrays import Array
from detspec.implementations._numba import inlined, kernel


@kernel
def measure(
    runs: Array, offsets: Array, sizes: Array, areas: Array, boxes: Array
) -> tuple[int, int]:
    """Fills `areas` and `boxes`, which are zeros, and replaces each run by its end.

    It stops at a mask whose runs do not add up, and returns its index, or else -1, and their sum.
    """
    for mask in range(len(areas)):
        height, ends = sizes[mask, 0], runs[offsets[mask] : offsets[mask + 1]]
        position = area = column = column_start = left = right = bottom = 0
        top = height
        for index in range(len(ends)):
            start, position = position, position + ends[index]
            ends[index] = position
            if index & 1 == 0 or start == position:
                continue
            # Most runs are in the column after the last, which needs no division.
            if start >= column_start + height:
                column = column + 1 if start < column_start + 2 * height else start // height
                column_start = column * height
            left = left if area else column
            area += position - start
            if position <= column_start + height:
                top, bottom = min(top, start - column_start), max(bottom, position - column_start)
                right = column + 1
            else:
                top, bottom, right = 0, height, (position - 1) // height + 1
        if position != height * sizes[mask, 1]:
            return mask, position
        if area:
            areas[mask] = area
            boxes[mask, 0], boxes[mask, 1], boxes[mask, 2], boxes[mask, 3] = (
                left,
                top,
                right,
                bottom,
            )
    return -1, 0


@inlined
def _first_ending_after(ends: Array, low: int, high: int, position: int) -> Any:
    """Of the foreground runs of the mask from `low` to `high`."""
    first, last = 0, (high - low) // 2
    while first < last:
        middle = (first + last) // 2
        if ends[low + 2 * middle + 1] <= position:
            first = middle + 1
        else:
            last = middle
    return low + 2 * first + 1


@kernel
def intersect(
    masks1: tuple[Array, ...], masks2: tuple[Array, ...], rows: Array, columns: Array, shared: Array
) -> None:
    """Each set of masks is its ends, offsets and boxes."""
    (ends1, offsets1, boxes1), (ends2, offsets2, boxes2) = masks1, masks2
    for pair in range(len(rows)):
        a, b, total = rows[pair], columns[pair], 0
        wide = min(boxes1[a, 2], boxes2[b, 2]) > max(boxes1[a, 0], boxes2[b, 0])
        if wide and min(boxes1[a, 3], boxes2[b, 3]) > max(boxes1[a, 1], boxes2[b, 1]):
            stop1, stop2 = offsets1[a + 1], offsets2[b + 1]
            i = _first_ending_after(ends1, offsets1[a], stop1, ends2[offsets2[b]])
            j = _first_ending_after(ends2, offsets2[b], stop2, ends1[offsets1[a]])
            while i < stop1 and j < stop2:
                start, end = max(ends1[i - 1], ends2[j - 1]), min(ends1[i], ends2[j])
                total += int(np.int64(max(start, end) - start))
                i, j = i + 2 * (ends1[i] == end), j + 2 * (ends2[j] == end)
        shared[pair] = total
