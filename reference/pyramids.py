"""Feature pyramids. Level l has stride 2^l."""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Literal

from detspec.reference.boxes import Box, area
from detspec.reference.numbers import Real, clamp, exact, log
from detspec.reference.upsampling import conv2d

__all__ = ["fpn_level", "fpn_top_down", "image_pyramid_cost", "pyramid_sizes"]

type Maps = Sequence[Sequence[Sequence[Real]]]
"""Channels, rows, columns."""

FINEST, COARSEST = 2, 5
STRIDES = (4, 8, 16, 32, 64)
"""Of P_2 to P_6."""


def grid_side(side: int, stride: int) -> int:
    """A cell that lies partly outside the image still counts."""
    return math.ceil(Fraction(side, stride))


def pyramid_sizes(
    image_size: Sequence[int], *, rounding: Literal["ceil", "floor"] = "ceil"
) -> list[tuple[int, int]]:
    """(height, width) of P_2 to P_6. P_6 takes every second cell of P_5, so it rounds up."""
    height, width = image_size
    sizes = [
        (grid_side(height, s), grid_side(width, s))
        if rounding == "ceil"
        else (height // s, width // s)
        for s in STRIDES[:-1]
    ]
    return [*sizes, (grid_side(sizes[-1][0], 2), grid_side(sizes[-1][1], 2))]


def image_pyramid_cost(scales: Sequence[Real]) -> Real:
    """The work of one pass at each scale, in passes at scale 1: work follows area."""
    return sum(scale * scale for scale in exact(scales))


def unrounded_level(box_area: Real, canonical_size: int = 224) -> Real:
    """4 + log2(sqrt(wh) / 224), limited to 2..5. Written with log4, it is exact at each step."""
    canonical = exact(canonical_size**2)
    relative_area = clamp(box_area, canonical / 16, canonical * 16) / canonical
    return clamp(4 + log(relative_area) / log(4), FINEST, COARSEST)


def fpn_level(boxes: Sequence[Box], *, pixel_offset: int = 0) -> list[int]:
    """The level that each region is pooled from. Sides 112, 224 and 448 open levels 3, 4 and 5."""
    return [math.floor(unrounded_level(area(box, pixel_offset))) for box in exact(boxes)]


def add_upsampled(fine: Maps, coarse: Maps) -> Maps:
    """Each coarse cell goes to a 2x2 block, of which an odd side leaves only half."""
    return [
        [[cell + above[y // 2][x // 2] for x, cell in enumerate(row)] for y, row in enumerate(own)]
        for own, above in zip(fine, coarse, strict=True)
    ]


def fpn_top_down(
    features: Sequence[Sequence[Maps]],
    lateral_weights: Sequence[Sequence[Maps]],
    output_weights: Sequence[Sequence[Maps]],
) -> list[list[Maps]]:
    """P_l for each C_l, the finest first, and one more level on top. All are (B, C, H, W).

    M_l = conv1x1(C_l) + up2(M_l+1) and P_l = conv3x3(M_l), with no bias and no activation.
    """
    merged: list[list[Maps]] = []
    for images, weights in reversed([*zip(features, lateral_weights, strict=True)]):
        lateral = conv2d(images, weights)
        merged.insert(0, [*map(add_upsampled, lateral, merged[0])] if merged else lateral)
    pyramid = [conv2d(*level, padding=1) for level in zip(merged, output_weights, strict=True)]
    return [*pyramid, [[[row[::2] for row in one[::2]] for one in image] for image in pyramid[-1]]]
