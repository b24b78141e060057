"""Convolution, its transpose, and fixed upsampling.

Maps are (batch, channels, height, width). As in torch, an option is one integer or a pair.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import Any, Literal

from detspec.reference.numbers import Real, clamp, exact

__all__ = [
    "concatenated_skip",
    "conv2d",
    "conv_size",
    "conv_transpose2d",
    "conv_transpose_size",
    "convolution_matrix",
    "overlap_counts",
    "restoring_output_padding",
    "summed_skip",
    "upsample_bilinear",
    "upsample_nearest",
]

type Maps = Any
"""Numbers nested four deep."""
type Pair = int | Sequence[int]
type Sampling = Literal["centres", "corners", "origin"]


def span(kernel: int, dilation: int) -> int:
    """The cells from a kernel's first tap to its last."""
    return dilation * (kernel - 1) + 1


def conv_size(size: int, kernel: int, stride: int = 1, padding: int = 0, dilation: int = 1) -> int:
    return (size + 2 * padding - span(kernel, dilation)) // stride + 1


def conv_transpose_size(
    size: int,
    kernel: int,
    stride: int = 1,
    padding: int = 0,
    output_padding: int = 0,
    dilation: int = 1,
) -> int:
    return stride * (size - 1) + span(kernel, dilation) - 2 * padding + output_padding


def restoring_output_padding(
    size: int, kernel: int, stride: int = 1, padding: int = 0, dilation: int = 1
) -> int:
    """The cells that a convolution of `size` leaves over, and that its transpose must add."""
    return (size + 2 * padding - span(kernel, dilation)) % stride


def pair(option: Pair) -> tuple[int, int]:
    height, width = option if isinstance(option, Sequence) else (option, option)
    return height, width


def map_size(maps: Maps) -> tuple[int, int]:
    return len(maps[0][0]), len(maps[0][0][0])


def zeros(batch: int, channels: int, height: int, width: int) -> Maps:
    return [[[[0] * width for _ in range(height)] for _ in range(channels)] for _ in range(batch)]


def taps(
    small: int, large: int, kernel: int, stride: int, padding: int, dilation: int
) -> Iterator[tuple[int, int, int]]:
    """Along one axis: each cell of the small map, tap, and cell of the large map that it joins.

    A convolution gathers along these links, and its transpose scatters along them.
    """
    for cell, tap in itertools.product(range(small), range(kernel)):
        if 0 <= (under := cell * stride - padding + tap * dilation) < large:
            yield cell, tap, under


def conv2d(
    input: Maps, weight: Maps, stride: Pair = 1, padding: Pair = 0, dilation: Pair = 1
) -> Maps:
    """Each output cell is a weighted sum of a window. `weight` is (out, in, height, width)."""
    input, weight = exact(input), exact(weight)
    geometry = map_size(input), map_size(weight), pair(stride), pair(padding), pair(dilation)
    sides = [*map(conv_size, *geometry)]
    output = zeros(len(input), len(weight), *sides)
    for (y, i, row), (x, j, column) in itertools.product(*map(taps, sides, *geometry)):
        for b, o, c in itertools.product(*map(range, (len(input), len(weight), len(weight[0])))):
            output[b][o][y][x] += input[b][c][row][column] * weight[o][c][i][j]
    return output


def conv_transpose2d(
    input: Maps,
    weight: Maps,
    stride: Pair = 1,
    padding: Pair = 0,
    output_padding: Pair = 0,
    dilation: Pair = 1,
) -> Maps:
    """Each input cell stamps the kernel, and stamps add. `weight` is (in, out, height, width)."""
    input, weight = exact(input), exact(weight)
    small, geometry = map_size(input), (map_size(weight), pair(stride), pair(padding))
    sides = [*map(conv_transpose_size, small, *geometry, pair(output_padding), pair(dilation))]
    output = zeros(len(input), len(weight[0]), *sides)
    links = map(taps, small, sides, *geometry, pair(dilation))
    for (y, i, row), (x, j, column) in itertools.product(*links):
        for b, c, o in itertools.product(*map(range, (len(input), len(weight), len(weight[0])))):
            output[b][o][row][column] += input[b][c][y][x] * weight[c][o][i][j]
    return output


def convolution_matrix(
    kernel: Sequence[Sequence[Real]],
    size: Pair,
    stride: Pair = 1,
    padding: Pair = 0,
    dilation: Pair = 1,
) -> list[list[Real]]:
    """C, such that C x is the convolution of a map x of one channel, read row by row."""
    kernel, (height, width) = exact(kernel), pair(size)
    geometry = pair(size), map_size([[kernel]]), pair(stride), pair(padding), pair(dilation)
    sides = [*map(conv_size, *geometry)]
    matrix = [[0] * (height * width) for _ in range(math.prod(sides))]
    for (y, i, row), (x, j, column) in itertools.product(*map(taps, sides, *geometry)):
        matrix[y * sides[1] + x][row * width + column] = kernel[i][j]
    return matrix


def overlap_counts(
    size: int,
    kernel: int,
    stride: int = 1,
    padding: int = 0,
    output_padding: int = 0,
    dilation: int = 1,
) -> list[int]:
    """Along one axis, how many stamps reach each output cell. On a map the two axes multiply."""
    counts = [0] * conv_transpose_size(size, kernel, stride, padding, output_padding, dilation)
    for _, _, under in taps(size, len(counts), kernel, stride, padding, dilation):
        counts[under] += 1
    return counts


def source_position(index: Real, before: int, after: int, sampling: Sampling) -> Real:
    """Where an output cell looks in the input, whose cells lie at 0, 1, ..., before - 1."""
    if sampling == "centres":
        return (2 * index + 1) * before / after / 2 - Fraction(1, 2)
    if sampling == "corners":
        return index * (before - 1) / max(after - 1, 1)
    return index * before / after


def _positions(input: Maps, size: Pair, sampling: Sampling) -> list[list[Real]]:
    return [
        [
            clamp(source_position(Fraction(i), before, after, sampling), 0, before - 1)
            for i in range(after)
        ]
        for before, after in zip(map_size(input), pair(size), strict=True)
    ]


def rounding_offset(sampling: Sampling) -> Fraction:
    """What nearest upsampling adds to a position before it rounds down."""
    return Fraction(0) if sampling == "origin" else Fraction(1, 2)


def upsample_nearest(input: Maps, size: Pair, *, sampling: Sampling = "origin") -> Maps:
    """Each output cell copies one input cell."""
    input, offset = exact(input), rounding_offset(sampling)
    rows, columns = ([int(p + offset) for p in axis] for axis in _positions(input, size, sampling))
    return [[[[plane[y][x] for x in columns] for y in rows] for plane in image] for image in input]


def lerp(a: Real, b: Real, share: Real) -> Real:
    return (1 - share) * a + share * b


def upsample_bilinear(input: Maps, size: Pair, *, sampling: Sampling = "centres") -> Maps:
    """Each output cell mixes the four input cells around it. Past the border, the edge goes on."""
    input = exact(input)
    rows, columns = _positions(input, size, sampling)

    def sample(plane: Any, y: Fraction, x: Fraction) -> Real:
        top, bottom = (
            lerp(row[math.floor(x)], row[math.ceil(x)], x % 1)
            for row in (plane[math.floor(y)], plane[math.ceil(y)])
        )
        return lerp(top, bottom, y % 1)

    return [
        [[[sample(plane, y, x) for x in columns] for y in rows] for plane in image]
        for image in input
    ]


def _lined_up(upsampled: Maps, skip: Maps) -> Iterator[tuple[Any, Any]]:
    if map_size(upsampled) != map_size(skip):
        raise ValueError(f"upsampled is {map_size(upsampled)}, but skip is {map_size(skip)}")
    return zip(exact(upsampled), exact(skip), strict=True)


def summed_skip(upsampled: Maps, skip: Maps) -> Maps:
    """FCN's skip: score maps of the same classes are added."""

    def added(a: Any, b: Any) -> Any:
        return [added(*both) for both in zip(a, b, strict=True)] if isinstance(a, list) else a + b

    return [added(*images) for images in _lined_up(upsampled, skip)]


def concatenated_skip(upsampled: Maps, skip: Maps) -> Maps:
    """U-Net's skip: the encoder's channels are put after the decoder's."""
    return [first + second for first, second in _lined_up(upsampled, skip)]
