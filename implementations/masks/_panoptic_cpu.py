"""Counting the pixels that have each pair of a predicted and a true segment."""

import numpy as np

from detspec.implementations._arrays import Array
from detspec.implementations._numba import kernel


def count_pairs(prediction: Array, target: Array) -> list[list[int]]:
    """For (H, W, C) maps, each distinct row of a pixel's 2 C labels, followed by its count."""
    channels = target.shape[2]
    found, true = prediction.ravel(), target.ravel()
    changes = np.ones(len(true), bool)
    np.not_equal(found[channels:], found[:-channels], out=changes[channels:])
    changes[channels:] |= true[channels:] != true[:-channels]
    # A pixel that changes in two channels starts two runs, the first of length 0.
    starts = changes.nonzero()[0] // channels
    runs = np.empty((len(starts), 2 * channels + 1), np.int64)
    runs[:, :channels] = found.reshape(-1, channels).take(starts, 0)
    runs[:, channels:-1] = true.reshape(-1, channels).take(starts, 0)
    runs[:-1, -1], runs[-1:, -1] = starts[1:] - starts[:-1], len(true) // channels - starts[-1:]
    slots = np.zeros(2 << len(runs).bit_length(), np.int64)
    result: list[list[int]] = runs[: _merge(runs, slots)].tolist()
    return result


@kernel
def _merge(runs: Array, slots: Array) -> int:
    """Adds up the runs that have the same labels, at the front. `slots` is an empty hash table."""
    labels, distinct = runs.shape[1] - 1, 0
    for run in range(len(runs)):
        code = 0
        for label in range(labels):
            code = (code ^ runs[run, label]) * 0x2545F4914F6CDD1D
            code ^= code >> 32
        while True:
            slot = code & (len(slots) - 1)
            if slots[slot] == 0:
                for label in range(labels + 1):
                    runs[distinct, label] = runs[run, label]
                distinct += 1
                slots[slot] = distinct
                break
            same = True
            for label in range(labels):
                same &= runs[slots[slot] - 1, label] == runs[run, label]
            if same:
                runs[slots[slot] - 1, labels] += runs[run, labels]
                break
            code += 1
    return distinct
