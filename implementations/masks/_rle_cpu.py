"""Runs from pixels, and COCO's compressed strings to and from runs.

A number is written in groups of 5 bits, lowest first, each as the character 48 + bits, plus 32 if
another follows. The highest bit of the last group is the sign. From the fourth run on, the number
is the difference from the run two before.
"""

import numpy as np

from detspec.implementations._arrays import Array
from detspec.implementations._numba import kernel

LONGEST_RUN = 2**32 - 1
MOST_GROUPS = 7
FINE, BAD_CHARACTER, CUT_SHORT, NEGATIVE_RUN, LONG_RUN = range(5)
_BLOCK = 128


@kernel
def find_runs(pixels: Array, runs: Array) -> int:
    """The number of runs of a flat mask. A block of pixels that holds no change is skipped."""
    count, start, inside = 0, 0, False
    for first in range(0, len(pixels), _BLOCK):
        length, changes = min(_BLOCK, len(pixels) - first), False
        for at in range(length):
            changes |= (pixels[np.uint64(first + at)] != 0) != inside
        for at in range(first, first + length * changes):
            if (pixels[np.uint64(at)] != 0) != inside:
                runs[count] = at - start
                count, start, inside = count + 1, at, not inside
    runs[count] = len(pixels) - start
    return count + 1


@kernel
def first_out_of_range(runs: Array) -> int:
    """Its index, or -1."""
    for index in range(len(runs)):
        if not 0 <= runs[index] <= LONGEST_RUN:
            return index
    return -1


@kernel
def write(runs: Array, text: Array) -> int:
    """The number of characters written."""
    length = 0
    for index in range(len(runs)):
        number = runs[index] - runs[index - 2] if index > 2 else runs[index]
        more = True
        while more:
            group = number & 31
            number >>= 5
            more = number != (-1 if group & 16 else 0)
            text[length] = 48 + group + 32 * more
            length += 1
    return length


@kernel
def read(text: Array, lengths: Array, runs: Array, offsets: Array) -> tuple[int, ...]:
    """Reads strings laid end to end. Returns what is wrong, in which string, at which character."""
    count = start = 0
    for string in range(len(lengths)):
        characters = text[start : start + lengths[string]]
        offsets[string] = first = count
        number = shift = last = before_last = 0
        for at in range(len(characters)):
            group = characters[at] - 48
            if not 0 <= group < 64:
                return BAD_CHARACTER, string, at
            number |= (group & 31) << shift
            shift += 5
            if group & 32:
                if shift == 5 * MOST_GROUPS:
                    return LONG_RUN, string, at
                continue
            run = number - ((group >> 4) << shift) + (before_last if count > first + 2 else 0)
            if not 0 <= run <= LONGEST_RUN:
                return (NEGATIVE_RUN if run < 0 else LONG_RUN), string, at
            runs[count] = run
            count += 1
            number, shift, last, before_last = 0, 0, run, last
        if shift:
            return CUT_SHORT, string, len(characters) - 1
        start += lengths[string]
    offsets[len(lengths)] = count
    return FINE, 0, 0
