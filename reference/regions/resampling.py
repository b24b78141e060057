"""Crops and pasted masks. Each output pixel is a weighted sum of cells, one direction at a time.

Positions count cells, and cell i has its centre at i.
"""

import math
from collections.abc import Mapping, Sequence
from fractions import Fraction

from detspec.reference.boxes import Box
from detspec.reference.numbers import Real, exact, maximum

__all__ = ["crop_and_resize", "paste_masks"]

type Plane = Sequence[Sequence[Real]]
type Weights = Mapping[int, Real]
"""How much each cell of one direction counts. A cell that is left out counts for nothing."""

HALF = Fraction(1, 2)


def tent(position: Real, cells: range, reach: Real = 1) -> Weights:
    """1 at the position, falling to 0 at `reach` from it. A reach of 1 interpolates linearly."""
    near = range(math.floor(position - reach) + 1, math.ceil(position + reach))
    return {cell: 1 - abs(position - cell) / reach for cell in near if cell in cells}


def resample(plane: Plane, rows: Sequence[Weights], columns: Sequence[Weights]) -> Plane:
    """out[i][j] = the sum over y and x of rows[i][y] columns[j][x] plane[y][x]."""

    def pixel(row: Weights, column: Weights) -> Real:
        return sum(row[y] * sum(column[x] * plane[y][x] for x in column) for y in row)

    return [[pixel(row, column) for column in columns] for row in rows]


def crop_position(pixel: Real, side: Real, output_side: int, resampling: str) -> Real:
    """Where an output pixel is read, counting from the crop's first cell."""
    if resampling == "align_corners":
        return pixel * (side - 1) / (output_side - 1)
    return (pixel + HALF) * side / output_side - HALF


def crop_reach(side: Real, output_side: int, resampling: str) -> Real:
    return maximum(side / output_side, 1) if resampling == "antialiased" else 1


def crop_and_resize(
    image: Sequence[Plane],
    boxes: Sequence[Box],
    output_size: Sequence[int],
    *,
    resampling: str = "half_pixel",
) -> list[list[Plane]]:
    """R-CNN's warp: image[:, y1:y2, x1:x2], resized bilinearly. No pixel outside it counts."""

    def weights(start: Real, end: Real, output_side: int) -> list[Weights]:
        side, cells = end - start, range(int(start), int(end))
        reach = crop_reach(side, output_side, resampling)
        positions = (crop_position(i, side, output_side, resampling) for i in range(output_side))
        tents = [tent(start + position, cells, reach) for position in positions]
        return [{cell: one[cell] / sum(one.values()) for cell in one} for one in tents]

    planes, (height, width) = exact(image), output_size
    directions = [
        (weights(y1, y2, height), weights(x1, x2, width)) for x1, y1, x2, y2 in exact(boxes)
    ]
    return [[resample(plane, *both) for plane in planes] for both in directions]


def mask_position(pixel: Real, start: Real, end: Real, cells: int) -> Real:
    """Where a pixel's centre lies in a mask of `cells` that is stretched from start to end."""
    return (pixel + HALF - start) / (end - start) * cells - HALF


def grown(start: Real, end: Real, cells: int) -> tuple[Real, Real]:
    """A side of the box, with room for one more cell of the mask at each end."""
    margin = (end - start) / cells
    return start - margin, end + margin


def resized_position(pixel: Real, first: Real, last: Real, cells: int) -> Real:
    """The same for a mask with a border of zeros, that fills the pixels from first to last."""
    return mask_position(pixel, first, last + 1, cells + 2) - 1


def paste_masks(
    masks: Sequence[Plane],
    boxes: Sequence[Box],
    image_size: Sequence[int],
    *,
    method: str = "sample",
    threshold: Real = "none",
) -> list[Plane]:
    """Each mask stretched over its box, in an image of zeros. Sizes are (height, width)."""

    def weights(pixel: int, start: Real, end: Real, cells: int) -> Weights:
        if method == "resize":
            first, last = (exact(math.trunc(edge)) for edge in grown(start, end, cells))
            return tent(resized_position(pixel, first, last, cells), range(cells))
        return tent(mask_position(pixel, start, end, cells), range(cells)) if start < end else {}

    pasted = [
        resample(
            mask,
            [weights(y, y1, y2, len(mask)) for y in range(image_size[0])],
            [weights(x, x1, x2, len(mask[0])) for x in range(image_size[1])],
        )
        for mask, (x1, y1, x2, y2) in zip(exact(masks), exact(boxes), strict=True)
    ]
    if threshold == "none":
        return pasted
    return [[[int(value >= threshold) for value in row] for row in plane] for plane in pasted]
