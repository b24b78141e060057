"""Counting pairs of labels on the CPU."""

from typing import Any

import numpy as np

from detspec.implementations._arrays import Array
from detspec.implementations._numba import inlined, kernel

_BLOCK = 64
# Neighbours mostly hit one counter, and each would wait for the one before.
_TABLES = 4


def count_pairs(predictions: Array, targets: Array, classes: int, ignored: int | None) -> Array:
    """The cells of the matrix, then the ignored pixels, then those with a label out of range."""
    cells = classes * classes + 2
    tables = np.zeros((_TABLES if _TABLES * cells <= len(targets) else 1, cells), np.int64)
    _count(predictions, targets, classes, ignored is not None, ignored or 0, tables)
    result: Array = tables.sum(0) if len(tables) > 1 else tables[0]
    return result


@inlined
def _cell(prediction: Any, target: Any, classes: int, ignoring: bool, ignored: int) -> Any:
    known = (np.uint64(prediction) < np.uint64(classes)) & (np.uint64(target) < np.uint64(classes))
    cell = np.int64(target) * classes + np.int64(prediction) if known else classes * classes + 1
    return np.uint32(classes * classes if ignoring & (np.int64(target) == ignored) else cell)


@kernel
def _count(
    predictions: Array, targets: Array, classes: int, ignoring: bool, ignored: int, tables: Array
) -> None:
    for at in range(len(targets)):
        tables[
            at & (len(tables) - 1), _cell(predictions[at], targets[at], classes, ignoring, ignored)
        ] += 1
