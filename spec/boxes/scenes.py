"""Scenes: motifs placed across the domain, at sizes from normalised to thousands of pixels."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from detspec.spec.boxes.limits import coordinate_range, inside
from detspec.spec.boxes.motifs import EXTENT, LATTICE_MOTIFS, MOTIFS, Corners, moved
from detspec.spec.core.domain import Space
from detspec.spec.core.dtypes import Array
from detspec.spec.core.source import RandomSource, Source

# Class-aware NMS is often done by moving each class this far from the one before.
_CLASS_STRIDES = (4096, 7680, 1024, 2048, 640, 1000, 1280, 512, 1, 2, 8192, 10000)


class Placement(NamedTuple):
    scale: float = 1
    x: float = 0
    y: float = 0
    transposed: bool = False

    def of(self, box: Corners) -> Corners:
        scale, x, y, transposed = self
        x1, y1, x2, y2 = (box[1], box[0], box[3], box[2]) if transposed else box
        return scale * x1 + x, scale * y1 + y, scale * x2 + x, scale * y2 + y


@lru_cache(maxsize=64)
def exponents(space: Space) -> range:
    """The powers of two that a lattice unit can be in this domain."""
    low, high = coordinate_range(space)
    # Below this an area would underflow, or an integer would be a fraction.
    resolvable = math.log2(space.dtype.tiniest) / 2 + space.dtype.bits / 2 + 2
    finest = max(-12, resolvable) if space.dtype.is_float else 0
    finest = math.ceil(max(finest, math.log2(space["min_side"] or 2.0**finest)))
    coarsest = math.floor(math.log2(max(high - max(low, 0), 2.0**finest) / EXTENT))
    return range(finest, max(finest, min(coarsest, 8)) + 1)


def smallest_side(space: Space) -> float:
    return float(2.0 ** exponents(space)[0])


@lru_cache(maxsize=256)
def plain_placement(space: Space, exponent: int = 0) -> Placement:
    """At the origin, with the unit nearest to 2^exponent that the domain allows."""
    allowed = exponents(space)
    origin = max(space["min_coordinate"], 0)
    return Placement(2.0 ** min(max(exponent, allowed[0]), allowed[-1]), origin, origin)


def placement(source: Source, space: Space) -> Placement:
    exponent = source.choice(exponents(space)) if source.chance(0.6) else 0
    scale, x, y, _ = plain_placement(space, exponent)
    low, high = coordinate_range(space)
    # Any further out, the dtype could no longer tell the lattice's points apart well.
    reach = int(min((high - x) / scale - EXTENT, 2 ** (space.dtype.real.bits - 11)))
    where = source.choice(("origin", "origin", "near", "negative", "far", "far"))
    if where == "negative" and low < 0:
        x = y = max(-scale * source.integer(1, min(EXTENT, 2 * reach + 2)), low)
    elif where != "origin":
        units = min(reach, EXTENT) if where == "near" else reach
        x, y = x + scale * source.integer(0, units), y + scale * source.integer(0, units)
    if source.chance(0.05 if space.dtype.is_coarse else 0.15):
        scale *= source.real(1, 2) if exponent < exponents(space)[-1] else source.real(0.5, 1)
    return Placement(scale, x, y, source.chance(0.5))


def placed_motif(
    source: Source, space: Space, threshold: float, shared: Placement
) -> list[Corners]:
    """Most motifs of a scene share one placement, so that they lie on top of each other."""
    place = placement(source, space) if source.chance(0.3) else shared
    # In a 16-bit format, boxes off the lattice are often too close to call.
    off_lattice = not space.dtype.is_coarse or source.chance(0.15)
    motif = source.choice(MOTIFS if off_lattice else LATTICE_MOTIFS)
    return [place.of(box) for box in motif(source, threshold, space.dtype.real.bits)]


def a_class_stride_away(source: Source, box: Corners) -> Corners:
    stride = source.choice(_CLASS_STRIDES)
    return moved(box, stride, stride)


def as_corners(boxes: Sequence[Corners]) -> Array:
    return np.array(boxes, np.float64).reshape(-1, 4)


def filled(corners: Array, space: Space) -> Array:
    """Only the boxes that lie in the domain, repeated or cut to a count that it allows."""
    corners = corners[inside(corners, space)]
    return repeated(corners, space.count("boxes", len(corners)), space)


def repeated(corners: Array, count: int, space: Space) -> Array:
    spare = as_corners([plain_placement(space).of((0, 0, 1, 1))])
    return np.resize(corners if len(corners) else spare, (count, 4))


def tiled(source: RandomSource, space: Space, count: int, threshold: float) -> Array:
    """A grid of motifs that do not touch, so that hard pairs sit at every index."""
    motifs = [motif(source, threshold, space.dtype.real.bits) for motif in MOTIFS]
    cells = [source.choice(motifs) for _ in range(count)]
    columns = math.isqrt(count // 2) + 1
    fitting = math.floor(math.log2(max(coordinate_range(space)[1], 1) / (2 * EXTENT * columns)))
    place = plain_placement(space, source.integer(min(0, fitting), min(3, fitting)))
    boxes = as_corners(
        [
            place.of(moved(box, 2 * EXTENT * (i % columns), 2 * EXTENT * (i // columns)))
            for i, cell in enumerate(cells)
            for box in cell
        ]
    )
    return source.bulk().permutation(repeated(boxes[inside(boxes, space)], count, space))


def clustered(source: RandomSource, space: Space, count: int, threshold: float) -> Array:
    """Dense output as a detector gives it: many boxes on each object, some over the border."""
    rng = source.bulk()
    low, high = coordinate_range(space)
    extent = min(high, source.choice((640, 1333, 1, high) if space.dtype.is_float else (640, high)))
    objects = count // source.choice((3, 10, 30)) + 1
    size = extent * np.exp(rng.uniform(-4.5, -1, (objects, 1)) + rng.normal(0, 0.3, (objects, 2)))
    owner = rng.integers(objects, size=count)
    centres = extent * rng.random((objects, 2))[owner] + size[owner] * rng.normal(
        0, 0.1, (count, 2)
    )
    halves = size[owner] * np.exp(rng.normal(0, 0.15, (count, 2))) / 2
    boxes = np.clip(np.hstack([centres - halves, centres + halves]), low, high)
    return repeated(boxes[inside(boxes, space)], count, space)


CROWDS = (tiled, clustered)
