"""The sizes that the functions here take, and the format that they answer in."""

from collections.abc import Sequence
from numbers import Integral

import torch


def height_and_width(name: str, size: int | Sequence[int]) -> tuple[int, int]:
    """One number stands for both."""
    sides = tuple(size) if isinstance(size, Sequence) else (size, size)
    if len(sides) != 2 or not all(isinstance(side, Integral) and side > 0 for side in sides):
        raise ValueError(f"{name} must be a positive integer or a pair of them, not {size!r}")
    return int(sides[0]), int(sides[1])


def in_format_of(pixels: torch.Tensor, result: torch.Tensor) -> torch.Tensor:
    """Floats get their own format back. Integers keep the fractions."""
    return result.to(pixels.dtype) if pixels.is_floating_point() else result
