"""The letterbox: an image is resized with its aspect ratio kept, then centred by padding.

Sizes are (height, width). The two directions are independent once the ratio is known.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from detspec.reference.boxes import Box
from detspec.reference.numbers import Real, clamp, exact

__all__ = ["letterbox", "unletterbox"]

_SIZE_ROUNDINGS: dict[str, Callable[[Real], int]] = {"nearest": round, "floor": math.floor}
_PAD_ROUNDINGS: dict[str, Callable[[Real], int]] = {
    "floor": math.floor,
    "half_even": round,
    "half_up": lambda pad: math.floor((2 * pad + 1) / 2),
    "from_ratio": lambda pad: round((10 * pad - 1) / 10),
    "none": lambda pad: 0,
}


class Fit(NamedTuple):
    """Where the image lies along one direction of the input."""

    gain: Real
    pad: Real


def resize_ratio(
    input_size: Sequence[Real], image_size: Sequence[Real], scale_up: bool = True
) -> Real:
    """r = min(H / h, W / w)."""
    ratio = min(input_size[0] / image_size[0], input_size[1] / image_size[1])
    return ratio if scale_up else min(ratio, 1)


def fit(
    input_side: Real,
    image_side: Real,
    ratio: Real,
    size_rounding: str = "nearest",
    pad_split: str = "floor",
    gain: str = "per_axis",
    drift: Real = 0,
) -> Fit:
    """`drift` is how far floating point has moved `image_side * ratio` before it is rounded."""
    resized = exactly = image_side * ratio
    to_pad = exactly + drift
    if size_rounding != "none":
        resized = max(_SIZE_ROUNDINGS[size_rounding](exactly + drift), 1)
        to_pad = to_pad if pad_split == "from_ratio" else resized
    pad = (input_side - resized) / 2
    if pad_split != "exact":
        pad = max(_PAD_ROUNDINGS[pad_split]((input_side - to_pad) / 2), 0)
    return Fit(resized / image_side if gain == "per_axis" else ratio, pad)


def to_input(x: Real, along: Fit) -> Real:
    return x * along.gain + along.pad


def to_image(x: Real, along: Fit, limit: Real) -> Real:
    return clamp((x - along.pad) / along.gain, 0, limit)


def clip_limit(image_side: Real, clip: str) -> Real:
    return image_side - {"size": 0, "size-1": 1}[clip]


def _fits(
    input_size: Sequence[int], image_size: Sequence[int], scale_up: bool, *roundings: str
) -> list[Fit]:
    """One for each of x1, y1, x2, y2."""
    room, image = exact(input_size), exact(image_size)
    ratio = resize_ratio(room, image, scale_up)
    return [fit(room[axis], image[axis], ratio, *roundings) for axis in (1, 0, 1, 0)]


def letterbox(
    boxes: Sequence[Box],
    input_size: Sequence[int],
    image_size: Sequence[int],
    *,
    size_rounding: str = "nearest",
    pad_split: str = "floor",
    gain: str = "per_axis",
    scale_up: bool = True,
) -> list[Box]:
    """Boxes of the image, where they lie in the letterboxed input: x * gain + pad."""
    fits = _fits(input_size, image_size, scale_up, size_rounding, pad_split, gain)
    return [list(map(to_input, box, fits)) for box in exact(boxes)]


def unletterbox(
    boxes: Sequence[Box],
    input_size: Sequence[int],
    image_size: Sequence[int],
    *,
    size_rounding: str = "nearest",
    pad_split: str = "floor",
    inverse_gain: str = "per_axis",
    scale_up: bool = True,
    clip: str = "size",
) -> list[Box]:
    """Boxes of the letterboxed input, back in the image: (x - pad) / gain, clipped."""
    fits = _fits(input_size, image_size, scale_up, size_rounding, pad_split, inverse_gain)
    limits = [clip_limit(image_size[axis], clip) for axis in (1, 0, 1, 0)]
    return [list(map(to_image, box, fits, limits)) for box in exact(boxes)]
