"""Soft-NMS on the CPU.

Each pick makes one vectorised pass over the boxes that are left, and computes a decay only for
those that it touches. A box that has left the race has score 0, until the columns are compacted.
"""

import math
from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from detspec.implementations._arrays import Array
from detspec.implementations._numba import inlined, kernel

_X1, _Y1, _X2, _Y2, _SCORE = range(5)
_WORD = 8  # flags, of a byte each
GROUP = 64  # boxes, whose flags make one word of bits


def pick_and_decay(
    boxes: Array, scores: Array, score_threshold: float, gaussian: bool, parameter: float
) -> tuple[Array, Array]:
    with np.errstate(over="ignore"):
        floor, parameter = scores.dtype.type(score_threshold), scores.dtype.type(parameter)
    (rows,) = (scores > floor).nonzero()
    columns = np.zeros((5, len(rows) + -len(rows) % GROUP), scores.dtype)
    columns[:_SCORE, : len(rows)] = boxes.take(rows, axis=0).T
    columns[_SCORE, : len(rows)] = np.minimum(scores[rows], np.finfo(scores.dtype).max)
    # Floats that are not negative rank as their bits do, and only integers' maxima vectorise.
    ranks = columns[_SCORE].view(f"i{scores.itemsize}")
    picks, decayed = np.empty_like(rows), np.empty(len(rows), scores.dtype)
    count = _race(columns, ranks, rows, floor, gaussian, parameter, picks, decayed)
    return picks[:count], decayed[:count]


@kernel
def _race(
    columns: Array, ranks: Array, rows: Array, floor: Any, gaussian: bool, parameter: Any,
    picks: Array, decayed: Array,
) -> int:  # fmt: skip
    one, scores = columns.dtype.type(1), columns[_SCORE]
    flags, touched = np.empty(len(scores), np.uint8), np.empty(len(scores), np.uint32)
    words, overlaps = flags.view(np.uint64), np.empty_like(scores)
    left, size, count = len(rows), len(scores), 0
    highest = np.iinfo(ranks.dtype).max
    ceilings = np.full(size // GROUP, highest, ranks.dtype)
    while left:
        best = _first_best(ranks, ceilings, size // GROUP)
        picks[count], decayed[count], scores[best] = rows[best], scores[best], 0
        count, left = count + 1, left - 1
        box = columns[_X1, best], columns[_Y1, best], columns[_X2, best], columns[_Y2, best]
        _flag_touching(columns, size, box, flags)
        hits = _flagged(words, size // _WORD, touched)
        for hit in range(hits):
            overlaps[hit] = _iou(columns, touched[hit], box)
        for hit in range(hits):
            iou, place = overlaps[hit], touched[hit]
            if gaussian:
                factor = math.exp(iou * iou / -parameter) if iou > 0 else one
            else:
                factor = one - iou if iou > parameter else one
            score = scores[place] * factor
            scores[place] = score if score > floor else 0
            left -= not score > floor
        if 8 * (left + GROUP) < 7 * size:
            size = _compact(columns, rows, size)
            ceilings[:] = highest
    return count


@inlined
def _first_best(ranks: Array, ceilings: Array, groups: Any) -> Any:
    """Scores only fall, so a group's last known best is a ceiling. Few need a fresh look."""
    while True:
        ceiling, first = ranks.dtype.type(-1), np.uint64(0)
        for group in range(groups):
            if ceilings[group] > ceiling:
                ceiling, first = ceilings[group], np.uint64(group * GROUP)
        best = ranks.dtype.type(0)
        for lane in range(GROUP):
            best = max(best, ranks[first + np.uint64(lane)])
        ceilings[first // np.uint64(GROUP)] = best
        if best == ceiling:
            break
    while ranks[first] != best:
        first += np.uint64(1)
    return first


@inlined
def _flag_touching(columns: Array, size: Any, box: Any, flags: Array) -> None:
    x1, y1, x2, y2 = box
    for place in range(size):
        across = (columns[_X1, place] < x2) & (x1 < columns[_X2, place])
        down = (columns[_Y1, place] < y2) & (y1 < columns[_Y2, place])
        flags[place] = across & down & (columns[_SCORE, place] > 0)


@inlined
def _flagged(words: Array, count: Any, places: Array) -> Any:
    """Lists the flags that are set. One product gathers a word's flags into its top byte."""
    hits = 0
    for group in range(count // _WORD):
        bits = np.uint64(0)
        for byte in range(_WORD):
            gathered = words[np.uint64(group * _WORD + byte)] * np.uint64(0x0102040810204080)
            bits |= gathered >> np.uint64(56) << np.uint64(_WORD * byte)
        while bits:
            places[np.uint64(hits)] = np.uint64(group * GROUP) + trailing_zeros(bits)
            hits, bits = hits + 1, bits & (bits - np.uint64(1))
    return hits


@inlined
def _iou(columns: Array, place: Any, box: Any) -> Any:
    """Of two boxes whose sides overlap. It is not above 0 if either is inverted."""
    x1, y1, x2, y2 = box
    left, top = columns[_X1, place], columns[_Y1, place]
    right, bottom = columns[_X2, place], columns[_Y2, place]
    width = (x2 if x2 < right else right) - (x1 if x1 > left else left)
    height = (y2 if y2 < bottom else bottom) - (y1 if y1 > top else top)
    shared = width * height if (width > 0) & (height > 0) else width - width
    return shared / ((x2 - x1) * (y2 - y1) + (right - left) * (bottom - top) - shared)


@inlined
def _compact(columns: Array, rows: Array, size: Any) -> Any:
    """Moves the boxes that are left to the front, in order. Returns the size in whole groups."""
    filled = 0
    for place in range(min(size, len(rows))):
        stays = columns[_SCORE, place] > 0
        for column in range(5):
            columns[column, np.uint64(filled)] = columns[column, place]
        rows[np.uint64(filled)] = rows[place]
        filled += stays
    for place in range(filled, size):
        columns[_SCORE, place] = 0
    return filled + -filled % GROUP
