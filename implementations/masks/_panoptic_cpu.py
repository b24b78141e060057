"""Counting the pixels that have each pair of a predicted and a true segment."""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from detspec.implementations._arrays import Array
from detspec.implementations._numba import kernel

_CHUNK = 1024
# Multiplying eight bytes of 0 or 1 by this leaves them as the bits of the top byte.
_GATHER = np.uint64(0x0102040810204080)


def count_pairs(prediction: Array, target: Array) -> list[list[int]]:
    """For (H, W, 1 or 2) maps, each distinct row of a pixel's labels, followed by its count."""
    found, true, channels = prediction.ravel(), target.ravel(), target.shape[2]
    if len(true) == 0:
        return []
    edges, flags = np.empty(len(true) // channels + 1, np.int64), np.empty(_CHUNK, np.uint8)
    runs = _find_runs(found, true, channels, flags, edges)
    rows = np.empty((runs, 2 * channels + 1), np.int64)
    slots = np.zeros(2 << runs.bit_length(), np.int32)
    result: list[list[int]] = rows[: _add_up(found, true, edges, rows, slots)].tolist()
    return result


@kernel
def _find_runs(found: Array, true: Array, channels: int, flags: Array, edges: Array) -> int:
    """The number of runs of like pixels. Run i has the labels from `edges[i]` to `edges[i + 1]`."""
    words, runs, last = flags.view(np.uint64), 1, 0
    edges[0] = 0
    for start in range(channels, len(true), _CHUNK):
        count = min(_CHUNK, len(true) - start)
        for at in range(count):
            here, before = np.uint64(start + at), np.uint64(start + at - channels)
            flags[np.uint64(at)] = (found[here] != found[before]) | (true[here] != true[before])
        for at in range(count, _CHUNK):
            flags[np.uint64(at)] = 0
        for group in range(_CHUNK // 64):
            changes = np.uint64(0)
            for word in range(8):
                byte = (words[np.uint64(8 * group + word)] * _GATHER) >> np.uint64(56)
                changes |= byte << np.uint64(8 * word)
            while changes:
                # The first label of the pixel, which may have changed in both channels.
                edge = (start + 64 * group + int(trailing_zeros(np.int64(changes)))) & -channels
                edges[np.uint64(runs)] = edge
                runs, last = runs + (edge != last), edge
                changes &= changes - np.uint64(1)
    edges[runs] = len(true)
    return runs


@kernel
def _add_up(found: Array, true: Array, edges: Array, rows: Array, slots: Array) -> int:
    """The number of distinct rows, which it writes first. `slots` is an empty hash table."""
    channels, distinct = rows.shape[1] // 2, 0
    for run in range(len(rows)):
        code = 0
        for channel in range(channels):
            rows[distinct, channel] = found[edges[run] + channel]
            rows[distinct, channels + channel] = true[edges[run] + channel]
        for label in range(2 * channels):
            code = (code ^ rows[distinct, label]) * 0x2545F4914F6CDD1D
            code ^= code >> 32
        same, row = False, 0
        while not same:
            slot = code & (len(slots) - 1)
            if slots[slot] == 0:
                rows[distinct, -1], slots[slot] = 0, distinct + 1
            same, row, code = True, slots[slot] - 1, code + 1
            for label in range(2 * channels):
                same &= rows[row, label] == rows[distinct, label]
        rows[row, -1] += (edges[run + 1] - edges[run]) >> (channels - 1)
        distinct += row == distinct
    return distinct
