"""Anchors laid over an image: the grids of Faster R-CNN and FPN, and SSD's default boxes.

Both come row by row, cell by cell, then shape by shape, in float32, or float64 if an input is.
A NaN or infinite size, scale or ratio spoils the shapes that use it and no others.
"""

import math

import torch

from detspec.implementations._checks import check_count, check_range, check_shapes
from detspec.implementations._dtypes import widened
from detspec.implementations.regions._sizes import height_and_width

__all__ = ["anchor_grid", "default_boxes"]


def anchor_grid(
    image_size: tuple[int, int],
    stride: int,
    sizes: torch.Tensor,
    aspect_ratios: torch.Tensor,
    centre_offset: float = 0,
    rounded: bool = False,
) -> torch.Tensor:
    """Every size in every ratio h/w, sizes innermost, on ceil(side / stride) cells a side.

    `centre_offset` is in cells. `rounded` rounds half of each side, as torchvision does.
    """
    image_size = height_and_width("image_size", image_size)
    check_range("stride", check_count("stride", stride), 1)
    check_range("centre_offset", centre_offset, 0, 1)
    check_shapes(sizes=(sizes, ("S",)), aspect_ratios=(aspect_ratios, ("R",)))
    sizes, aspect_ratios = widened(sizes, aspect_ratios)
    roots = aspect_ratios.sqrt()[:, None]
    halves = torch.stack([sizes / roots, sizes * roots], dim=2).reshape(-1, 2) / 2
    rows, columns = (math.ceil(side / stride) for side in image_size)
    centres = (_cells(rows, columns, like=sizes) + centre_offset) * stride
    return _around(centres, halves.round() if rounded else halves)


def default_boxes(
    image_size: tuple[int, int],
    grid_size: tuple[int, int],
    scales: torch.Tensor,
    aspect_ratios: torch.Tensor,
    clip: bool = True,
) -> torch.Tensor:
    """SSD's boxes on one level, in pixels. `scales` holds this level's and the next one's.

    A cell has two squares, then each ratio wide and tall. `clip` limits sides to the image's.
    """
    height, width = height_and_width("image_size", image_size)
    rows, columns = height_and_width("grid_size", grid_size)
    check_shapes(scales=(scales, (2,)), aspect_ratios=(aspect_ratios, ("R",)))
    scales, aspect_ratios = widened(scales, aspect_ratios)
    squares = torch.stack([scales[0], scales.prod().sqrt()])[:, None].expand(2, 2)
    wide, narrow = scales[0] * aspect_ratios.sqrt(), scales[0] / aspect_ratios.sqrt()
    shapes = torch.cat([squares, torch.stack([wide, narrow, narrow, wide], dim=1).reshape(-1, 2)])
    centres = (_cells(rows, columns, like=scales) + 0.5) / scales.new_tensor([columns, rows])
    relative = _around(centres, (shapes.clamp(max=1) if clip else shapes) / 2)
    return relative * scales.new_tensor([width, height, width, height])


def _cells(rows: int, columns: int, like: torch.Tensor) -> torch.Tensor:
    """(x, y) of each cell."""
    ys, xs = (torch.arange(n, dtype=like.dtype, device=like.device) for n in (rows, columns))
    return torch.cartesian_prod(ys, xs).flip(1)


def _around(centres: torch.Tensor, halves: torch.Tensor) -> torch.Tensor:
    return torch.cat([centres[:, None] - halves, centres[:, None] + halves], dim=2).reshape(-1, 4)
