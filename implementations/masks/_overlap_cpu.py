"""Pixel counts of masks on the CPU.

A byte holds one column of 8 rows, so a 64-bit word is a tile of 8 by 8 pixels. A pair of masks is
compared only on the rectangle of tiles that both span.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from detspec.implementations._arrays import Array
from detspec.implementations._numba import inlined, kernel
from detspec.implementations._threads import spread

# Shorter rows are laid end to end, to fill the vector registers.
_SHORTEST_ROW = 128


def scores(masks1: Array, masks2: Array, weight: int, dtype: str) -> Array:
    """From contiguous masks of one byte a pixel. `weight` is 1 for IoU and 2 for Dice."""
    bytes1, (tiles, extents) = masks1.view(np.uint8), _packed(masks2)
    result = np.empty((len(masks1), len(masks2)), dtype)

    def fill(start: int, stop: int) -> None:
        _fill(*_pack(bytes1[start:stop]), tiles, extents, weight, result[start:stop])

    spread(fill, len(bytes1), bytes1.size * (1 / 12 + len(masks2) / 1000))
    return result


def iou_rows(masks: Array) -> Callable[[int], Array]:
    """From a mask's index to its float64 IoU with each of the masks, which are packed once."""
    tiles, extents = _packed(masks)

    def row(index: int) -> Array:
        result, own = np.empty(len(masks)), slice(index, index + 1)
        _fill(tiles[own], extents[own], tiles, extents, 1, result.reshape(1, -1))
        return result

    return row


def _packed(masks: Array) -> tuple[Array, ...]:
    pixels = masks.view(np.uint8)
    parts = spread(lambda start, stop: _pack(pixels[start:stop]), len(pixels), pixels.size / 12)
    return tuple(map(np.concatenate, zip(*parts, strict=True))) if parts[1:] else parts[0]


@inlined
def _ones(word: Any) -> Any:
    """LLVM recognises this, and uses the processor's own instruction."""
    word -= (word >> np.uint64(1)) & np.uint64(0x5555555555555555)
    pairs = np.uint64(0x3333333333333333)
    word = (word & pairs) + ((word >> np.uint64(2)) & pairs)
    word = (word + (word >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return np.int64((word * np.uint64(0x0101010101010101)) >> np.uint64(56))


@kernel
def _pack(masks: Array) -> tuple[Array, Array]:
    """The tiles, and each mask's top, left, bottom, right and area.

    Unsigned indices let the loops be vectorised.
    """
    count, height, width = masks.shape
    size, row = height * width, width * -(-_SHORTEST_ROW // width) if width else 1
    bands, across = -(-size // (8 * row)), -(-row // 8)
    bits, extents = np.zeros((count, bands, 8 * across), np.uint8), np.empty((count, 5), np.int64)
    pixels, tiles = masks.reshape(count, size), bits.view(np.uint64)
    for mask in range(count):
        top, left, bottom, right, area = bands, across, 0, 0, 0
        source = pixels[mask]
        for band in range(bands):
            first, seen = 8 * band * row, np.uint8(0)
            for at in range(min(8 * row, size - first)):
                seen = np.uint8(seen | source[np.uint64(first + at)])
            if not seen:
                continue
            target = bits[mask, band]
            for line in range(8):
                start, bit = first + line * row, np.uint8(1 << line)
                for x in range(min(row, size - start)):
                    target[np.uint64(x)] |= bit if source[np.uint64(start + x)] else np.uint8(0)
            top, bottom = min(top, band), band + 1
            for x in range(across):
                if tiles[mask, band, x]:
                    left, right = min(left, x), max(right, x + 1)
                    area += _ones(tiles[mask, band, x])
        for index, value in enumerate((top, left, bottom, right, area)):
            extents[mask, index] = value
    return tiles, extents


@kernel
def _fill(
    tiles1: Array, extents1: Array, tiles2: Array, extents2: Array, weight: int, result: Array
) -> None:
    for i in range(len(tiles1)):
        for j in range(len(tiles2)):
            top, left = max(extents1[i, 0], extents2[j, 0]), max(extents1[i, 1], extents2[j, 1])
            bottom, right = min(extents1[i, 2], extents2[j, 2]), min(extents1[i, 3], extents2[j, 3])
            shared = 0
            for band in range(top, bottom if left < right else top):
                for x in range(np.uint64(left), np.uint64(right)):
                    shared += _ones(tiles1[i, band, x] & tiles2[j, band, x])
            divisor = extents1[i, 4] + extents2[j, 4] - (2 - weight) * shared
            result[i, j] = weight * shared / max(divisor, 1)
