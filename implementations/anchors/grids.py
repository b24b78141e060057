"""Anchors laid over an image: the grids of Faster R-CNN and FPN, and SSD's default boxes.

Both come row by row, cell by cell, then shape by shape, in float32, or float64 if an input is.
A NaN or infinite size, scale or ratio spoils the shapes that use it and no others.
"""

import math

import torch

from detspec.implementations._checks import check_count, check_range, check_shapes, height_and_width
from detspec.implementations._dtypes import widened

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
    halves = torch.stack([sizes / roots, sizes * roots], dim=2).view(-1, 2) / 2
    rows, columns = (math.ceil(side / stride) for side in image_size)
    centres = _count_to(max(rows, columns), centre_offset, like=sizes) * stride
    return _around(centres[:rows], centres[:columns], halves.round() if rounded else halves)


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
    ys, xs = (_count_to(count, 0.5, like=scales) / count for count in (rows, columns))
    return _around(ys, xs, (shapes.clamp(max=1) if clip else shapes) / 2, (height, width))


def _count_to(count: int, offset: float, like: torch.Tensor) -> torch.Tensor:
    return torch.arange(count, dtype=like.dtype, device=like.device) + offset


def _around(
    ys: torch.Tensor, xs: torch.Tensor, halves: torch.Tensor, scale: tuple[int, int] | None = None
) -> torch.Tensor:
    """Each row's y corners plus each column's x corners, so that only one pass is of full size."""
    corners = torch.cat([-halves, halves], dim=1)
    down, across = ys.view(-1, 1, 1, 1) + corners, xs.view(-1, 1, 1) + corners
    if scale:
        down, across = down * scale[0], across * scale[1]
    down[..., ::2] = across[..., 1::2] = 0
    return (down + across).view(-1, 4)
