"""Cases for the letterbox: an input size, an image size, and boxes in one of the two."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from detspec.reference.regions.letterboxing import resize_ratio
from detspec.spec.boxes import scenes
from detspec.spec.boxes.limits import box_count_limits, coordinate_range, geometry_limits
from detspec.spec.core.domain import Case, Limit, Space, count_limits
from detspec.spec.core.fields import Field, size_field
from detspec.spec.core.source import RandomSource, Source

type Size = Sequence[int]


def _shortest_resized_side(case: Case) -> float:
    return float(min(case["image_size"]) * resize_ratio(case["input_size"], case["image_size"]))


FIELDS = (Field("boxes", ("boxes", 4), "corners"), *map(size_field, ("input_size", "image_size")))
LIMITS = (
    *box_count_limits("boxes"),
    *geometry_limits(lambda case: case["boxes"]),
    *count_limits("input_pixels", lambda case: case["input_size"], 8, 2048),
    *count_limits("image_pixels", lambda case: case["image_size"], 1, 8192),
    Limit(
        "min_input_stride",
        1,
        "a power of two that divides both sides of the input",
        lambda case: math.gcd(*case["input_size"], 2**30),
        narrower=(32,),
        widest=1,
    ),
    Limit(
        "oblong_input",
        True,
        "whether the input's height and width may differ",
        lambda case: len(set(case["input_size"])) > 1,
        narrower=(False,),
    ),
    Limit(
        "min_resized_side",
        1.0,
        "the shortest side of the resized image, before it is rounded",
        _shortest_resized_side,
        widest=0,
    ),
)


def _allowed_input(space: Space, height: int, width: int) -> Size:
    stride = space["min_input_stride"]
    sides = (height, width) if space["oblong_input"] else (width, width)
    return [space.count("input_pixels", math.ceil(side / stride) * stride) for side in sides]


def _input_side(source: Source) -> int:
    return source.choice((32, 64, 640, 96, 320, 416, 640, 1280, 0, 0)) or source.integer(8, 700)


def _image_size(source: Source, space: Space, input_size: Size) -> Size:
    """One side fills the input. The other is aimed at a length where rounding decides."""
    upright = source.chance(0.5)
    room, filled = input_size[::-1] if upright else input_size
    kind = source.choice(("multiple", "usual", "small", "any", "any", "near"))
    if kind == "multiple":
        long = filled * source.choice((16, 8, 32, 4, 12, 48, 6)) // 8
    elif kind == "near":
        long = filled + source.choice((-1, 1, -2, -5))
    elif kind == "usual":
        long = source.choice((500, 640, 1280, 1333, 1920, 4032))
    else:
        long = source.integer(1, filled if kind == "small" else space["max_image_pixels"])
    long = space.count("image_pixels", long)
    # A pre-processor that pads only up to its stride adds nothing to a multiple of that.
    stride = source.choice((1, 32, 1, 32, 8))
    most = source.choice((room // 4, room, room))
    whole = stride * source.integer(1, most // stride)
    resized = min(whole, room) + source.choice((0, 0.5, 0.4, -0.4, 0.25, 0.75, 1.5))
    short = max(
        round(resized * long / filled), math.ceil(space["min_resized_side"] * long / filled)
    )
    short = space.count("image_pixels", short)
    return (long, short) if upright else (short, long)


def _share(source: Source) -> float:
    """A place along a side of the image, which runs from 0 to 1."""
    kind = source.choice(("eighths", "inside", "inside", "beyond"))
    if kind == "eighths":
        return source.integer(0, 8) / 8
    return source.real(0, 1) if kind == "inside" else source.real(-0.75, 1.75)


@dataclass(frozen=True)
class Frames:
    """The builders, for boxes that are given in the input or in the image."""

    in_input: bool

    def _case(
        self, space: Space, input_size: Size, image_size: Size, shares: ArrayLike, whole: bool
    ) -> Case:
        frame = np.array(input_size if self.in_input else image_size)[::-1]
        ratio = resize_ratio(input_size, image_size) if self.in_input else 1
        extent = np.array(image_size)[::-1] * ratio
        points = np.sort(np.reshape(shares, (-1, 2, 2)), axis=1) * extent + (frame - extent) / 2
        points = np.clip(np.round(points) if whole else points, *coordinate_range(space))
        boxes = scenes.filled(points.reshape(-1, 4), space)
        return {"boxes": boxes, "input_size": input_size, "image_size": image_size}

    def probes(self, space: Space) -> Iterator[Case]:
        shares = [(0.125, 0.25, 0.75, 0.875), (0, 0.5, 0.5, 1), (-0.5, -0.5, 1.5, 1.5)]
        square = (640, 640)
        for input_size, image_size in (
            ((384, 640), (333, 700)),
            # Resized, these meet every pair of a half and a remainder modulo 4.
            *((square, (side, 1000)) for side in (501, 502, 503, 505)),
            *((square, (1000, side)) for side in (504, 506, 507, 508, 509)),
            ((416, 416), (210, 384)),
            (square, (41, 30)),
        ):
            image = [space.count("image_pixels", side) for side in image_size]
            yield self._case(space, _allowed_input(space, *input_size), image, shares, whole=True)

    def _sizes(self, source: Source, space: Space) -> tuple[Size, Size]:
        width = _input_side(source)
        height = _input_side(source) if source.chance(0.4) else width
        input_size = _allowed_input(space, height, width)
        if source.chance(0.05):  # nothing to resize, which invites an early return
            return input_size, [space.count("image_pixels", side) for side in input_size]
        return input_size, _image_size(source, space, input_size)

    def build(self, source: Source, space: Space) -> Case:
        sizes = self._sizes(source, space)
        fewest = 0 if source.chance(0.05) else 1
        shares = source.several(lambda s: [_share(s) for _ in range(4)], fewest, 6, more=0.5)
        case = self._case(space, *sizes, shares, whole=not source.chance(0.6))
        if source.chance(0.05):  # all in the first pixel, as if they were normalised
            corners = np.sort(np.reshape(shares, (-1, 2, 2)), axis=1).clip(0, 1).reshape(-1, 4)
            case["boxes"] = scenes.filled(corners, space)
        return case

    def build_large(self, source: RandomSource, space: Space) -> Iterator[Case]:
        def crowded(sizes: tuple[Size, Size], count: int) -> Case:
            case = self._case(space, *sizes, source.bulk().uniform(-0.1, 1.1, (count, 4)), False)
            return case | {"boxes": scenes.repeated(case["boxes"], count, space)}

        for count in space.large_counts("boxes"):
            yield crowded(self._sizes(source, space), count)
        widest, longest = space["max_input_pixels"], space["max_image_pixels"]
        short = space.count("image_pixels", longest * 3 // 7)
        for image_size in ((short, longest), (longest, short)):
            sizes = _allowed_input(space, widest, widest), image_size
            yield crowded(sizes, space.count("boxes", 5))
