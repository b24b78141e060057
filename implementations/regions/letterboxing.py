"""Boxes into a letterboxed input and back.

The image is resized to the nearest whole sides, a half going to the even one, and an odd pixel of
padding goes to the bottom or the right. Boxes follow the pixels, with a gain for each direction.
"""

from collections.abc import Sequence
from fractions import Fraction

import torch

from detspec.implementations._checks import check_shapes, height_and_width
from detspec.implementations._dtypes import widened

__all__ = ["letterbox", "unletterbox"]


def _frame(
    boxes: torch.Tensor, input_size: int | Sequence[int], image_size: int | Sequence[int]
) -> tuple[torch.Tensor, ...]:
    """The boxes widened, then for each coordinate the gain, the padding and the image's side."""
    check_shapes(boxes=(boxes, ("N", 4)))
    room = height_and_width("input_size", input_size)
    image = height_and_width("image_size", image_size)
    ratio = min(map(Fraction, room, image))
    resized = [max(round(side * ratio), 1) for side in image]
    y, x = ((resized[i] / image[i], (room[i] - resized[i]) // 2, image[i]) for i in (0, 1))
    (wide,) = widened(boxes)
    return wide, *wide.new_tensor([x, y, x, y]).unbind(1)


def letterbox(
    boxes: torch.Tensor, input_size: int | Sequence[int], image_size: int | Sequence[int]
) -> torch.Tensor:
    """Where (N, 4) boxes of the image lie in the input. Sizes are (height, width).

    The result is float64 for float64 and otherwise float32. NaN and infinity stay as they are.
    """
    boxes, gain, pad, _ = _frame(boxes, input_size, image_size)
    return torch.addcmul(pad, boxes, gain)


def unletterbox(
    boxes: torch.Tensor, input_size: int | Sequence[int], image_size: int | Sequence[int]
) -> torch.Tensor:
    """Where (N, 4) boxes of the input lie in the image, clipped to it. Sizes are (height, width).

    The result is float64 for float64 and otherwise float32. NaN stays NaN, and infinity is clipped.
    """
    boxes, gain, pad, side = _frame(boxes, input_size, image_size)
    return ((boxes - pad) / gain).clamp(min=0).minimum(side)
