"""Box formats and clipping. Results are float64 for float64 boxes, and float32 for all others."""

import torch

from detspec.implementations._checks import check_choice, check_range, check_shapes
from detspec.implementations._dtypes import widened

__all__ = ["box_convert", "clip_boxes_to_image"]

_FORMATS = ("xyxy", "xywh", "cxcywh")


def box_convert(boxes: torch.Tensor, in_fmt: str, out_fmt: str) -> torch.Tensor:
    """Between "xyxy", "xywh" and "cxcywh". NaN and infinity stay within their own box."""
    check_shapes(boxes=(boxes, ("N", 4)))
    check_choice("in_fmt", in_fmt, _FORMATS)
    check_choice("out_fmt", out_fmt, _FORMATS)
    point, second = widened(boxes)[0].chunk(2, -1)
    if in_fmt == out_fmt:
        return torch.cat([point, second], -1)
    size = second - point if in_fmt == "xyxy" else second
    low = point - size / 2 if in_fmt == "cxcywh" else point
    if out_fmt == "xyxy":
        return torch.cat([low, point + size / 2 if in_fmt == "cxcywh" else low + size], -1)
    return torch.cat([low + size / 2 if out_fmt == "cxcywh" else low, size], -1)


def clip_boxes_to_image(boxes: torch.Tensor, size: tuple[int, int]) -> torch.Tensor:
    """`size` is (height, width). An infinite coordinate goes to the border, and NaN stays NaN."""
    check_shapes(boxes=(boxes, ("N", 4)))
    if len(size) != 2:
        raise ValueError(f"size must be (height, width), not {size}")
    check_range("size", min(size), 0)
    (boxes,), (height, width) = widened(boxes), size
    return boxes.clamp(min=0).minimum(boxes.new_tensor([width, height] * 2))
