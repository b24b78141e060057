"""A region of a feature map, brought to a fixed size.

Features are indexed by image, channel, row and column. An RoI is (image, x1, y1, x2, y2) in the
image's pixels, which `spatial_scale` turns into cells.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import product

from detspec.reference.boxes import area
from detspec.reference.numbers import Real, clamp, exact, maximum
from detspec.reference.pyramids import FINEST, unrounded_level
from detspec.reference.regions.resampling import HALF, Plane, Weights, resample, tent
from detspec.reference.upsampling import Maps, map_size, zeros

__all__ = ["multiscale_roi_align", "roi_align", "roi_align_backward", "roi_align_max", "roi_pool"]

type Features = Sequence[Sequence[Plane]]
type Rois = Sequence[Sequence[Real]]


def roi_span(low: Real, high: Real, scale: Real, aligned: bool) -> tuple[Real, Real]:
    """The start and the length of one side of an RoI, in cells."""
    if aligned:
        start = low * scale - HALF
        return start, high * scale - HALF - start
    return low * scale, maximum(high * scale - low * scale, 1)


def sample_share(bin: Real, bins: int, sample: Real, samples: Real) -> Real:
    """How far along the RoI a sample lies: in the middle of its part of the bin."""
    return (bin + (2 * sample + 1) / (2 * samples)) / bins


def on_the_map(position: Real, cells: int) -> Real:
    """A sample further out than this counts as 0. A nearer one is moved to the edge."""
    return (position >= -1) & (position <= cells)


def _bin_weights(
    span: tuple[Real, Real], bins: int, cells: int, sampling_ratio: int
) -> list[Weights]:
    start, length = span
    samples = sampling_ratio if sampling_ratio > 0 else math.ceil(length / bins)
    weights: list[dict[int, Real]] = [defaultdict(int) for _ in range(bins)]
    for bin, sample in product(range(bins), range(samples)):
        position = start + sample_share(bin, bins, exact(sample), samples) * length
        if on_the_map(position, cells):
            for cell, weight in tent(exact(clamp(position, 0, cells - 1)), range(cells)).items():
                weights[bin][cell] += weight / samples
    return [*weights]


def _roi_weights(
    roi: Sequence[Real],
    cells: Sequence[int],
    output_size: Sequence[int],
    scale: Real,
    sampling_ratio: int,
    aligned: bool,
) -> list[list[Weights]]:
    """For the rows of bins, then for the columns."""
    _, x1, y1, x2, y2 = roi
    spans = [roi_span(*side, exact(scale), aligned) for side in ((y1, y2), (x1, x2))]
    directions = zip(spans, output_size, cells, strict=True)
    return [_bin_weights(*direction, sampling_ratio) for direction in directions]


def roi_align(
    features: Features,
    rois: Rois,
    output_size: Sequence[int],
    spatial_scale: Real = 1,
    sampling_ratio: int = -1,
    *,
    aligned: bool = False,
) -> list[list[Plane]]:
    """Each bin is the mean of a grid of bilinear samples, and 0 if that grid is empty.

    A `sampling_ratio` below 1 asks for ceil(bin length) samples along each direction.
    """
    options = output_size, spatial_scale, sampling_ratio, aligned
    pooled = []
    for roi in exact(rois):
        weights = _roi_weights(roi, map_size(features), *options)
        pooled.append([resample(plane, *weights) for plane in exact(features[int(roi[0])])])
    return pooled


def roi_align_max(
    features: Features,
    rois: Rois,
    output_size: Sequence[int],
    spatial_scale: Real,
    sampling_ratio: int,
    *,
    aligned: bool = False,
) -> list[list[Plane]]:
    """Each bin is the largest of its samples, of which a side has `sampling_ratio`."""
    finer = [side * sampling_ratio for side in output_size]
    rows, columns = (
        [range(bin * sampling_ratio, (bin + 1) * sampling_ratio) for bin in range(side)]
        for side in output_size
    )

    def largest(samples: Plane) -> Plane:
        return [[max(samples[y][x] for y, x in product(ys, xs)) for xs in columns] for ys in rows]

    pooled = roi_align(features, rois, finer, spatial_scale, 1, aligned=aligned)
    return [[*map(largest, planes)] for planes in pooled]


def roi_align_backward(
    gradient: Features,
    features: Features,
    rois: Rois,
    spatial_scale: Real = 1,
    sampling_ratio: int = -1,
    *,
    aligned: bool = False,
) -> Maps:
    """RoIAlign is linear in the features, so each cell gets its weight times the bin's gradient."""
    height, width = map_size(features)
    total = zeros(len(features), len(features[0]), height, width)
    for roi, planes in zip(exact(rois), exact(gradient), strict=True):
        options = map_size(gradient), spatial_scale, sampling_ratio, aligned
        rows, columns = _roi_weights(roi, (height, width), *options)
        for plane, cells in zip(planes, total[int(roi[0])], strict=True):
            for (i, row), (j, column) in product(enumerate(rows), enumerate(columns)):
                for y, x in product(row, column):
                    cells[y][x] += row[y] * column[x] * plane[i][j]
    return total


def multiscale_roi_align(
    features: Sequence[Features],
    rois: Rois,
    output_size: Sequence[int],
    sampling_ratio: int = -1,
    canonical_size: int = 224,
    *,
    aligned: bool = False,
) -> list[list[Plane]]:
    """RoIAlign on the one of P_2 to P_5 that suits each RoI's size. Level l has stride 2^l."""
    pooled = []
    for roi in exact(rois):
        level = math.floor(unrounded_level(area(roi[1:]), canonical_size))
        call = features[level - FINEST], [roi], output_size, HALF**level, sampling_ratio
        pooled += roi_align(*call, aligned=aligned)
    return pooled


_CORNER_ROUNDINGS: dict[str, Callable[[Real], int]] = {
    "half_away": lambda x: math.trunc(x + HALF if x > 0 else x - HALF),
    "half_even": round,
}


def pool_span(low: Real, high: Real, scale: Real, corner_rounding: str) -> tuple[Real, Real]:
    """The start and the end of one side of an RoI, in cells. Both corners belong to it."""
    if corner_rounding == "none":
        return low * scale, (high + 1) * scale
    first, last = (_CORNER_ROUNDINGS[corner_rounding](corner * scale) for corner in (low, high))
    return exact(first), exact(last + 1)


def bin_edge(start: Real, end: Real, index: Real, bins: int) -> Real:
    return start + index * (end - start) / bins


def roi_pool(
    features: Features,
    rois: Rois,
    output_size: Sequence[int],
    spatial_scale: Real = 1,
    *,
    corner_rounding: str = "half_away",
) -> list[list[Plane]]:
    """Each bin is the largest of the cells that it touches, and 0 if it touches none."""

    def windows(low: Real, high: Real, bins: int, cells: int) -> list[range]:
        span = pool_span(low, high, exact(spatial_scale), corner_rounding)
        edges = [clamp(bin_edge(*span, index, bins), 0, cells) for index in range(bins + 1)]
        return [range(math.floor(edges[i]), math.ceil(edges[i + 1])) for i in range(bins)]

    def pool(plane: Plane, rows: list[range], columns: list[range]) -> Plane:
        return [
            [max((plane[y][x] for y, x in product(row, column)), default=0) for column in columns]
            for row in rows
        ]

    (height, width), pooled = map_size(features), []
    for image, x1, y1, x2, y2 in exact(rois):
        bins = windows(y1, y2, output_size[0], height), windows(x1, x2, output_size[1], width)
        pooled.append([pool(plane, *bins) for plane in exact(features[int(image)])])
    return pooled
