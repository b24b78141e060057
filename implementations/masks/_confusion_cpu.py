"""Counting pairs of labels on the CPU.

A chunk of pixels is first turned into cell numbers, in a loop that vectorises. A block that is all
of one cell is then counted in one step. Narrow types and unsigned indices are what make it quick.
"""

from functools import lru_cache
from typing import Any

import numpy as np

from detspec.implementations._arrays import Array
from detspec.implementations._numba import inlined, kernel
from detspec.implementations._threads import spread

_CHUNK = 512  # pixels
_WORDS = 8  # of cell numbers, in a block
# Neighbours mostly hit one counter, and each would wait for the one before.
_LANES = 16


def count_pairs(predictions: Array, targets: Array, classes: int, ignored: int | None) -> Array:
    """The cells of the matrix, then the ignored pixels, then those with a label out of range."""
    cells = classes * classes + 2
    coding = _coding(predictions.dtype, targets.dtype, classes, ignored)

    def count(start: int, stop: int) -> Array:
        lanes = _LANES if 256 * cells <= stop - start else 1
        table, codes = np.zeros(cells * lanes, np.int64), np.empty(_CHUNK, coding[0].dtype)
        _count(predictions[start:stop], targets[start:stop], coding, (0,) * lanes, codes, table)
        result: Array = table.reshape(cells, lanes).sum(1) if lanes > 1 else table
        return result

    first, *others = spread(count, len(targets), len(targets) / 3 - 4 * cells)
    return sum(others, first)


@lru_cache
def _coding(predicted: Any, true: Any, classes: int, ignored: int | None) -> tuple[Any, ...]:
    """The number of classes, each map's highest class and the ignored label, in narrow types."""
    side = np.uint16(classes) if classes < 2**8 else np.uint32(classes)
    highest = (dtype.type(min(classes - 1, np.iinfo(dtype).max)) for dtype in (predicted, true))
    ignoring = ignored is not None and np.iinfo(true).min <= ignored <= np.iinfo(true).max
    return side, *highest, ignoring, true.type(ignored if ignoring else 0)


@inlined
def _encode(predictions: Array, targets: Array, coding: tuple[Any, ...], codes: Array) -> None:
    side, highest_predicted, highest_true, ignoring, ignored = coding
    code = codes.dtype.type
    skipped, unknown = code(side * side), code(code(side * side) + code(1))
    for at in range(len(targets)):
        found, true = predictions[np.uint64(at)], targets[np.uint64(at)]
        known = (found >= 0) & (true >= 0) & (found <= highest_predicted) & (true <= highest_true)
        cell = code(code(true) * side + code(found)) if known else unknown
        codes[np.uint64(at)] = skipped if ignoring & (true == ignored) else cell


@kernel
def _count(
    predictions: Array,
    targets: Array,
    coding: tuple[Any, ...],
    lanes: tuple[int, ...],
    codes: Array,
    table: Array,
) -> None:
    """A cell has a counter for each of `lanes`, a tuple so that their number is compiled in."""
    bits, spacing = np.iinfo(codes.dtype).bits, np.uint64(len(lanes))
    words, length = codes.view(np.uint64), 64 * _WORDS // bits
    ones = np.uint64(0x0001000100010001 if bits == 16 else 0x0000000100000001)
    for start in range(0, len(targets), _CHUNK):
        count = min(_CHUNK, len(targets) - start)
        _encode(predictions[start : start + count], targets[start : start + count], coding, codes)
        for block in range(count // length):
            code, unlike = codes[np.uint64(block * length)], np.uint64(0)
            for at in range(_WORDS):
                unlike |= words[np.uint64(block * _WORDS + at)] ^ (code * ones)
            if not unlike:
                table[code * spacing + np.uint64(block) % spacing] += length
                continue
            for at in range(length):
                table[
                    codes[np.uint64(block * length + at)] * spacing + np.uint64(at) % spacing
                ] += 1
        for at in range(count - count % length, count):
            table[codes[at] * spacing] += 1
