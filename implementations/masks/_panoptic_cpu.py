"""Counting the pixels that have each combination of labels."""

from collections.abc import Sequence

import numpy as np

from detspec.implementations._arrays import Array
from detspec.implementations._numba import kernel


def combinations(maps: Sequence[Array]) -> list[list[int]]:
    """For flat maps of one length, each distinct row of labels followed by its count of pixels."""
    starts = np.zeros(len(maps[0]), bool)
    starts[:1] = True
    for labels in maps:
        starts[1:] |= labels[1:] != labels[:-1]
    where = starts.nonzero()[0]
    runs = np.empty((len(maps) + 1, len(where)), np.int64)
    for row, labels in zip(runs, maps, strict=False):
        row[:] = labels[where]
    runs[-1, :-1], runs[-1, -1:] = where[1:] - where[:-1], len(starts) - where[-1:]
    slots = np.zeros(2 << len(where).bit_length(), np.int64)
    result: list[list[int]] = runs[:, : _merge(runs, slots)].T.tolist()
    return result


@kernel
def _merge(runs: Array, slots: Array) -> int:
    """Adds up the runs that have the same labels, at the front. `slots` is an empty hash table."""
    labels, distinct = len(runs) - 1, 0
    for run in range(runs.shape[1]):
        code = 0
        for row in range(labels):
            code = (code ^ runs[row, run]) * 0x2545F4914F6CDD1D
            code ^= code >> 32
        while True:
            slot = code & (len(slots) - 1)
            if slots[slot] == 0:
                for row in range(labels + 1):
                    runs[row, distinct] = runs[row, run]
                distinct += 1
                slots[slot] = distinct
                break
            same = True
            for row in range(labels):
                same &= runs[row, slots[slot] - 1] == runs[row, run]
            if same:
                runs[labels, slots[slot] - 1] += runs[labels, run]
                break
            code += 1
    return distinct
