"""RoIAlign and RoIPool on the CPU.

Bilinear weights are a product of one for the row and one for the column. So the samples of a bin
are first merged along each axis, and a cell is read once however many samples touch it. Where the
RoIs are many, the map is turned channels-last and each term is added with SIMD across channels.

The backward pass is the same walk, with the roles of cells and bins swapped. Threads take
different channels, so its sums have the same bits on every run.
"""

from collections.abc import Sequence
from typing import Any, cast

import numpy as np

from detspec.implementations._arrays import Array, for_kernel, working_type
from detspec.implementations._numba import inlined, kernel
from detspec.implementations._threads import spread
from detspec.implementations.regions._bins import FURTHEST, Sampling
from detspec.implementations.regions._vectors import LANES, add_scaled, transpose

_FEWEST_CHANNELS_FOR_SIMD = 16
_CELLS_PER_BIN = 9  # a guess, for choosing the layout and the number of threads


def _planes(array: Any, rois: Array) -> Array:
    """(B, C, H, W), contiguous and in the RoIs' format. `_walk` also needs it to be writable."""
    dtype = working_type("boxes", rois.dtype)
    if isinstance(array, np.ndarray) or array.stride(1) != 1 or array.is_contiguous():
        array = for_kernel(array, dtype)
        return cast(Array, array if array.flags.writeable else array.copy())
    # torch and NumPy are several times slower at undoing channels-last.
    planes, channels = np.empty(array.shape, dtype), array.shape[1]
    for source, target in zip(for_kernel(array.movedim(1, 3), dtype), planes, strict=True):
        cells = source.reshape(-1, channels)
        transpose(cells, target.reshape(channels, -1), len(cells), channels)
    return planes


def align(maps: Sequence[Any], rois: Array, sampling: Sampling) -> Array | None:
    """None if an RoI is improper."""
    bins = np.empty((len(rois), maps[0].shape[1], sampling.rows, sampling.columns), rois.dtype)
    maps = [_planes(one, rois) for one in maps]
    return bins if _exchange(maps, rois, bins, sampling, backward=False) else None


def align_backward(
    gradient: Any, shapes: Sequence[Sequence[int]], rois: Array, sampling: Sampling
) -> list[Array]:
    maps = [np.zeros(shape, rois.dtype) for shape in shapes]
    _exchange(maps, rois, _planes(gradient, rois), sampling, backward=True)
    return maps


def pool(
    maps: Any, rois: Array, size: Sequence[int], scale: float, sources: bool
) -> tuple[Array, Array] | None:
    """None if an RoI is improper."""
    maps = _planes(maps, rois)
    bins = np.empty((len(rois), maps.shape[1], *size), rois.dtype)
    cells = np.empty(bins.shape if sources else (0, 0, 0, 0), np.int64)

    def work(first: int, stop: int) -> bool:
        return _maxima(maps, rois[first:stop], scale, bins[first:stop], cells[first:stop])

    return (bins, cells) if all(spread(work, len(rois), bins.size * _CELLS_PER_BIN)) else None


def _exchange(
    maps: Sequence[Array], rois: Array, bins: Array, sampling: Sampling, backward: bool
) -> bool:
    images, channels = maps[0].shape[:2]
    rows, columns, scale, first_step, ratio, aligned = sampling
    spans, levels = np.empty((len(rois), 4), rois.dtype), np.empty(len(rois), np.int64)
    if not _place(rois, images, len(maps), scale, first_step, aligned, spans, levels):
        return False
    # Neighbours follow each other, so that they find their cells in the cache.
    order = np.lexsort((spans[:, 0], rois[:, 0]))
    groups = [order] if len(maps) == 1 else [order[levels[order] == i] for i in range(len(maps))]
    count = rows * columns
    results = bins.reshape(len(rois), channels, count)

    def work(first: int, stop: int) -> None:
        for one, group in zip(maps, groups, strict=True):
            height, width = one.shape[2:]
            many = len(group) * count * _CELLS_PER_BIN > images * height * width
            lanes = LANES * (many and channels >= _FEWEST_CHANNELS_FOR_SIMD)
            # A bin shares at most two of its rows or columns with the bins before it.
            taps = height + 2 * rows, width + 2 * columns
            _walk(
                one.reshape(images, channels, height * width),
                results,
                (rois, spans, group),
                (height, width, rows, columns, ratio),
                np.empty((4, sum(taps)), np.int64),
                np.empty((2, sum(taps)), one.dtype),
                np.empty((2, taps[0] * taps[1]), np.uintp),
                np.empty(taps[0] * taps[1], one.dtype),
                np.empty((height * width + count, lanes), one.dtype),
                first,
                stop,
                backward,
            )

    spread(work, channels, len(rois) * channels * count * 2)
    return True


@inlined
def _is_proper(roi: Array, images: int, scale: Any) -> bool:
    proper = 0 <= roi[0] < images and roi[0] == np.floor(roi[0])
    for corner in range(1, 5):
        proper &= abs(roi[corner] * scale) <= FURTHEST
    return bool(proper)


@kernel
def _maxima(maps: Array, rois: Array, scale: float, bins: Array, cells: Array) -> bool:
    real = rois.dtype.type
    images, channels, height, width = maps.shape
    rows, columns = bins.shape[2:]
    edges = np.empty((2, rows + columns, 2), np.uintp)
    for k in range(len(rois)):
        if not _is_proper(rois[k], images, real(scale)):
            return False
        for axis in range(2):
            count, side = (columns, width) if axis else (rows, height)
            first = _rounded(rois[k, 2 - axis] * real(scale))
            length = max(_rounded(rois[k, 4 - axis] * real(scale)) - first + 1, 1)
            for bin in range(count):
                edges[axis, bin, 0] = min(max(first + bin * length // count, 0), side)
                edges[axis, bin, 1] = min(max(first - (-(bin + 1) * length) // count, 0), side)
        for channel in range(channels):
            image = int(rois[k, 0])
            plane, offset = maps[image, channel], (image * channels + channel) * height * width
            for row in range(rows):
                top, bottom = edges[0, row, 0], edges[0, row, 1]
                for column in range(columns):
                    left, right = edges[1, column, 0], edges[1, column, 1]
                    best = real(-np.inf if top < bottom and left < right else 0)
                    if len(cells) == 0:
                        for y in range(top, bottom):
                            for x in range(left, right):
                                best = plane[y, x] if plane[y, x] > best else best
                    else:  # a loop of its own, since this one is half as fast
                        source = maps.size
                        for y in range(top, bottom):
                            line = offset + np.intp(y) * width
                            for x in range(left, right):
                                if plane[y, x] > best:
                                    best, source = plane[y, x], line + np.intp(x)
                        cells[k, channel, row, column] = source
                    bins[k, channel, row, column] = best
    return True


@inlined
def _rounded(corner: Any) -> int:
    """Half away from zero."""
    whole = int(corner)
    return whole + int(2 * (corner - whole))


@kernel
def _place(
    rois: Array,
    images: int,
    maps: int,
    first_scale: float,
    first_step: float,
    aligned: bool,
    spans: Array,
    levels: Array,
) -> bool:
    """Each RoI's map, and its top, height, left and width there. False if one is improper."""
    real = rois.dtype.type
    shift, least = real(0.5 * aligned), real(not aligned)
    for k in range(len(rois)):
        area, level = (rois[k, 3] - rois[k, 1]) * (rois[k, 4] - rois[k, 2]), 0
        while level + 1 < maps and area >= real(first_step * (1 << 2 * level)):
            level += 1
        levels[k], scale = level, real(first_scale / (1 << level))
        if not _is_proper(rois[k], images, scale):
            return False
        for axis in range(2):
            start = rois[k, 2 - axis] * scale - shift
            length = rois[k, 4 - axis] * scale - shift - start
            spans[k, 2 * axis], spans[k, 2 * axis + 1] = start, length if length > least else least
    return True


@kernel
def _walk(
    maps: Array,
    results: Array,
    regions: tuple[Array, Array, Array],
    grid: tuple[int, int, int, int, int],
    taps: Array,
    shares: Array,
    terms: Array,
    weights: Array,
    scratch: Array,
    first: int,
    stop: int,
    backward: bool,
) -> None:
    """Channels `first` to `stop` of RoIs that come image by image. SIMD, if `scratch` has lanes."""
    rois, spans, order = regions
    area, count, lanes = maps.shape[2], results.shape[2], scratch.shape[1]
    table, sums, at_once = scratch[:area], scratch[area:], lanes if lanes else stop
    for low in range(first, stop, at_once):
        channels = at_once if low + at_once < stop else stop - low
        for turn in range(len(order)):
            k = order[turn]
            image = int(rois[k, 0])
            planes, bins = maps[image][low : low + channels], results[k][low : low + channels]
            _list_terms(spans[k], grid, taps, shares, terms, weights)
            if not lanes:
                _plane_by_plane(planes, bins, terms, weights, backward)
                continue
            if turn == 0 or rois[order[turn - 1], 0] != image:
                transpose(planes, table, channels, area)
            if backward:
                transpose(bins, sums, channels, count)
            _across_channels(table, sums, terms, weights, backward)
            if not backward:
                transpose(sums, bins, count, channels)
            elif turn + 1 == len(order) or rois[order[turn + 1], 0] != image:
                transpose(table, planes, area, channels)


@inlined
def _list_terms(
    span: Array, grid: tuple[int, ...], taps: Array, shares: Array, terms: Array, weights: Array
) -> None:
    """Bin b takes `weights` of the cells in terms[1], from terms[0, b] to terms[0, b + 1]."""
    height, width, rows, columns, ratio = grid
    for axis in range(2):
        bins, side = (columns, width) if axis else (rows, height)
        start, length = span[2 * axis], span[2 * axis + 1]
        _merge_samples(start, length, bins, side, ratio, taps[axis], taps[2 + axis], shares[axis])
    term = terms[0, 0] = np.uintp(0)
    for row in range(rows):
        for column in range(columns):
            for y in range(np.uintp(taps[0, row]), np.uintp(taps[0, row + 1])):
                for x in range(np.uintp(taps[1, column]), np.uintp(taps[1, column + 1])):
                    terms[1, term] = taps[2, y] * width + taps[3, x]
                    weights[term] = shares[0, y] * shares[1, x]
                    term += np.uintp(1)
            terms[0, row * columns + column + 1] = term


@inlined
def _merge_samples(
    start: Any,
    length: Any,
    bins: int,
    side: int,
    ratio: int,
    ends: Array,
    cells: Array,
    shares: Array,
) -> None:
    """Along one axis: bin i takes `shares` of the rising `cells` from ends[i] to ends[i + 1]."""
    real = shares.dtype.type
    size, position = length / real(bins), start
    samples = ratio if ratio else int(np.ceil(size))
    count = ends[0] = 0
    for bin in range(bins):
        for sample in range(samples):
            # Rounded as in torchvision, but never backwards, which would overrun `cells`.
            onward = start + real(bin) * size + (real(sample) + real(0.5)) * size / real(samples)
            position = onward if onward > position else position
            if not -1 <= position <= side:
                continue
            inside = real(0) if position < 0 else position
            low = int(inside)
            low, beyond = (low, inside - real(low)) if low < side - 1 else (side - 1, real(0))
            for cell in range(low, low + 2 if low + 1 < side else side):
                if count == ends[bin] or cells[count - 1] < cell:
                    cells[count], shares[count] = cell, 0
                    count += 1
                share = real(1) - beyond if cell == low else beyond
                shares[count - 1 - (cells[count - 1] - cell)] += share / real(samples)
        ends[bin + 1] = count


@inlined
def _plane_by_plane(
    planes: Array, bins: Array, terms: Array, weights: Array, backward: bool
) -> None:
    for channel in range(len(planes)):
        for bin in range(bins.shape[1]):
            total = bins[channel, bin] if backward else bins.dtype.type(0)
            for term in range(terms[0, bin], terms[0, bin + 1]):
                if backward:
                    planes[channel, terms[1, term]] += weights[term] * total
                else:
                    total += weights[term] * planes[channel, terms[1, term]]
            if not backward:
                bins[channel, bin] = total


@inlined
def _across_channels(
    table: Array, sums: Array, terms: Array, weights: Array, backward: bool
) -> None:
    for bin in range(len(sums)):
        if not backward:
            for lane in range(LANES):
                sums[bin, lane] = 0
        for term in range(terms[0, bin], terms[0, bin + 1]):
            cell = np.intp(terms[1, term])
            if backward:
                add_scaled(table, cell, weights[term], sums, bin)
            else:
                add_scaled(sums, bin, weights[term], table, cell)
