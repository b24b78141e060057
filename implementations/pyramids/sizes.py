"""How large the levels of a feature pyramid are, and what an image pyramid costs instead."""

import math

import torch

from detspec.implementations._checks import check_shapes, height_and_width
from detspec.implementations._dtypes import widened

__all__ = ["image_pyramid_cost", "pyramid_sizes"]


def pyramid_sizes(image_size: tuple[int, int]) -> list[tuple[int, int]]:
    """(height, width) of P_2 to P_6, where odd sides are halved upwards, as in ResNet."""
    height, width = height_and_width("image_size", image_size)
    return [(math.ceil(height / 2**level), math.ceil(width / 2**level)) for level in range(2, 7)]


def image_pyramid_cost(scales: torch.Tensor) -> torch.Tensor:
    """The work of one pass at each scale, in passes at scale 1. NaN and infinity carry through."""
    check_shapes(scales=(scales, ("S",)))
    return widened(scales)[0].square().sum()
