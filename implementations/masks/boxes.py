"""The box around a mask."""

import sys
from typing import Any

import numpy as np

from detspec.implementations import _arrays
from detspec.implementations._arrays import ArrayOrTensor
from detspec.implementations._checks import check_choice, check_shapes
from detspec.implementations.masks._reading import as_bytes

__all__ = ["masks_to_boxes"]


def masks_to_boxes(masks: ArrayOrTensor, *, pixel_offset: int = 1) -> ArrayOrTensor:
    """The float32 corner boxes (N, 4) of (N, H, W) masks. An empty mask gives four zeros.

    As in torchvision, x2 and y2 are the last column and row with a pixel. With `pixel_offset=0`
    they are one more, as in COCO: then x2 - x1 is the width, which is what `box_iou` assumes.
    """
    check_shapes(masks=(masks, ("N", "H", "W")))
    check_choice("pixel_offset", pixel_offset, (0, 1))
    pixels: Any = masks
    pixels = pixels.bool() if _arrays.compiling() else as_bytes("masks", pixels)
    library = np if isinstance(pixels, np.ndarray) else sys.modules["torch"]
    pixels = pixels if pixels.dtype == library.bool else pixels != 0
    boxes = library.zeros((len(pixels), 4), dtype=library.float32, device=pixels.device)
    for axis in (0, 1):
        boxes[:, axis], boxes[:, 2 + axis] = _extent(pixels.any(1 + axis), pixel_offset)
    return _arrays.like(boxes, masks)


def _extent(lines: Any, pixel_offset: int) -> tuple[Any, Any]:
    """From whether each row or column has a pixel to the low and the high side."""
    seen = lines.cumsum(1)
    present = lines.any(1)
    last = (seen < seen[:, -1:]).sum(1)
    return (seen == 0).sum(1) * present, (last + 1 - pixel_offset) * present
