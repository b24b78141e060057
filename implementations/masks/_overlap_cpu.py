"""Pixel counts of masks on the CPU.

A byte holds one column of 8 rows, so a 64-bit word is a tile of 8 by 8 pixels. A pair of masks is
compared only on the rectangle of tiles that both span.
"""

from typing import Any

import numpy as np

from detspec.implementations._arrays import Array
from detspec.implementations._numba import inlined, kernel
from detspec.implementations._threads import spread

# Shorter rows are laid end to end, to fill the vector registers.
_SHORTEST_ROW = 128


def count(masks1: Array, masks2: Array) -> tuple[Array, Array, Array]:
    """|A n B| as an (N, M) matrix, |A| and |B|, from contiguous masks of one byte a pixel."""
    (tiles1, spans1, areas1), (tiles2, spans2, areas2) = _packed(masks1), _packed(masks2)
    shared = np.empty((len(masks1), len(masks2)), np.int64)

    def intersect(start: int, stop: int) -> None:
        _intersect(tiles1[start:stop], spans1[start:], tiles2, spans2, shared[start:])

    spread(intersect, len(shared), len(shared) * tiles2.size / 16)
    return shared, areas1, areas2


def _packed(masks: Array) -> tuple[Array, Array, Array]:
    count, height, width = masks.shape
    pixels = masks.view(np.uint8).reshape(count, height * width)
    row = width * -(-_SHORTEST_ROW // width) if width else 1
    bits = np.zeros((count, -(-height * width // (8 * row)), -(-row // 8) * 8), np.uint8)
    tiles = bits.view(np.uint64)
    spans, areas = np.empty((count, 4), np.int64), np.empty(count, np.int64)

    def pack(start: int, stop: int) -> None:
        _pack(pixels[start:stop], row, bits[start:], tiles[start:], spans[start:], areas[start:])

    spread(pack, count, pixels.size / 12)
    return tiles, spans, areas


@inlined
def _ones(word: Any) -> Any:
    """LLVM recognises this, and uses the processor's own instruction."""
    word -= (word >> np.uint64(1)) & np.uint64(0x5555555555555555)
    pairs = np.uint64(0x3333333333333333)
    word = (word & pairs) + ((word >> np.uint64(2)) & pairs)
    word = (word + (word >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return np.int64((word * np.uint64(0x0101010101010101)) >> np.uint64(56))


@kernel
def _pack(pixels: Array, row: int, bits: Array, tiles: Array, spans: Array, areas: Array) -> None:
    """`bits` and `tiles` are the same zeros. Unsigned indices let the loops be vectorised."""
    size, (_, bands, across) = pixels.shape[1], tiles.shape
    for mask in range(len(pixels)):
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
        spans[mask, 0], spans[mask, 1], spans[mask, 2], spans[mask, 3] = top, left, bottom, right
        areas[mask] = area


@kernel
def _intersect(tiles1: Array, spans1: Array, tiles2: Array, spans2: Array, shared: Array) -> None:
    for i in range(len(tiles1)):
        for j in range(len(tiles2)):
            top, left = max(spans1[i, 0], spans2[j, 0]), max(spans1[i, 1], spans2[j, 1])
            bottom, right = min(spans1[i, 2], spans2[j, 2]), min(spans1[i, 3], spans2[j, 3])
            total = 0
            for band in range(top, bottom if left < right else top):
                for x in range(np.uint64(left), np.uint64(right)):
                    total += _ones(tiles1[i, band, x] & tiles2[j, band, x])
            shared[i, j] = total
