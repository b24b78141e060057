"""Feature pyramids. Level l has stride 2^l."""

import math
from collections.abc import Sequence

from detspec.reference.boxes import Box, area
from detspec.reference.numbers import Real, clamp, exact, log

__all__ = ["fpn_level"]

FINEST, COARSEST = 2, 5


def unrounded_level(box_area: Real) -> Real:
    """4 + log2(sqrt(wh) / 224), limited to 2..5. Written with log4, it is exact at each step."""
    relative_area = clamp(box_area, exact(56**2), exact(896**2)) / 224**2
    return clamp(4 + log(relative_area) / log(4), FINEST, COARSEST)


def fpn_level(boxes: Sequence[Box], *, pixel_offset: int = 0) -> list[int]:
    """The level that each region is pooled from. Sides 112, 224 and 448 open levels 3, 4 and 5."""
    return [math.floor(unrounded_level(area(box, pixel_offset))) for box in exact(boxes)]
