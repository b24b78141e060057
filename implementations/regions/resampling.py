"""Crops of one size, and masks pasted back into the image."""

from collections.abc import Sequence
from typing import Literal

import torch
from torch.nn.functional import interpolate

from detspec.implementations._arrays import needs_gradient
from detspec.implementations._checks import check_choice, check_shapes, height_and_width
from detspec.implementations._dtypes import widened
from detspec.implementations.regions._formats import in_format_of

__all__ = ["crop_and_resize", "paste_masks"]

_FEWEST_PIXELS_FOR_WINDOWS = 2**16


def crop_and_resize(
    image: torch.Tensor,
    boxes: torch.Tensor,
    output_size: int | Sequence[int],
    antialias: bool = False,
) -> torch.Tensor:
    """image[:, y1:y2, x1:x2] for each of (K, 4) boxes, resized bilinearly, as (K, C, h, w).

    Boxes are whole numbers, with at least one pixel and inside the image. They are read on the
    host. A NaN or infinite pixel spoils the outputs that are read next to it, in its own crops.
    """
    check_shapes(image=(image, ("C", "H", "W")), boxes=(boxes, ("K", 4)))
    size, (pixels,) = height_and_width("output_size", output_size), widened(image)
    crops = [pixels.new_empty((0, len(image), *size))]
    for box in boxes.tolist():
        x1, y1, x2, y2 = box
        inside = 0 <= x1 < x2 <= image.shape[2] and 0 <= y1 < y2 <= image.shape[1]
        if not inside or any(corner % 1 for corner in box):
            raise ValueError(f"boxes must hold whole pixels of the image, unlike {box}")
        crop = pixels[None, :, int(y1) : int(y2), int(x1) : int(x2)]
        crops.append(interpolate(crop, size, mode="bilinear", antialias=antialias))
    return in_format_of(image, torch.cat(crops))


def _stretch(boxes: torch.Tensor, pixels: int, cells: int, method: str) -> torch.Tensor:
    """(2, N, pixels, cells): how much of each cell a column takes, and how much a row does."""
    start, end = boxes.T[..., None].chunk(2)
    border = int(method == "resize")
    if border:
        margin = (end - start) / cells
        start, end = (start - margin).trunc(), (end + margin).trunc() + 1
    centres = torch.arange(pixels, device=boxes.device) + 0.5
    position = (centres - start) / (end - start) * (cells + 2 * border) - 0.5 - border
    has_length = (start < end) & (end - start < torch.inf)
    distance = position.where(has_length, -1)[..., None] - torch.arange(cells, device=boxes.device)
    return distance.abs_().neg_().add_(1).clamp_(min=0)


def paste_masks(
    masks: torch.Tensor,
    boxes: torch.Tensor,
    image_size: int | Sequence[int],
    method: Literal["sample", "resize"] = "sample",
) -> torch.Tensor:
    """(N, M, M) probabilities, each stretched over its box, as (N, H, W) with zeros elsewhere.

    "sample" reads the mask at each pixel's centre; "resize" truncates the box as torchvision does.
    A box that is not finite pastes nothing. A NaN or infinite cell spoils its own mask's image.
    """
    check_shapes(masks=(masks, ("N", "M", "M")), boxes=(boxes, ("N", 4)))
    check_choice("method", method, ("sample", "resize"))
    height, width = height_and_width("image_size", image_size)
    values, corners = widened(masks, boxes.detach())
    across, down = _stretch(corners, max(height, width), masks.shape[1], method)
    rows, columns = down[:, :height] @ values, across[:, :width].mT
    small = height * width < _FEWEST_PIXELS_FOR_WINDOWS
    if small or not masks.is_cpu or needs_gradient(masks) or not values.isfinite().all():
        return in_format_of(masks, rows @ columns)
    images = in_format_of(masks, rows[:0]).new_zeros((len(masks), height, width))
    ys, xs = _windows(down[:, :height]), _windows(across[:, :width])
    for i, (y, x) in enumerate(zip(ys, xs, strict=True)):
        images[i, y, x] = rows[i, y] @ columns[i, :, x]
    return images


def _windows(weights: torch.Tensor) -> list[slice]:
    """For each mask, the pixels along one axis that take any of its cells."""
    used = weights.sum(dim=2) > 0
    firsts, counts = used.byte().argmax(dim=1).tolist(), used.sum(dim=1).tolist()
    return [slice(first, first + count) for first, count in zip(firsts, counts, strict=True)]
