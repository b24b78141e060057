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
    (boxes,) = widened(boxes)
    result = boxes.clone(memory_format=torch.contiguous_format)
    if in_fmt == out_fmt:
        return result
    point, second = result[:, :2], result[:, 2:]
    if in_fmt == "xyxy":
        second.sub_(point)
    elif in_fmt == "cxcywh":
        point.sub_(second, alpha=0.5)
    # `result` is now in "xywh".
    if out_fmt == "cxcywh":
        point.add_(second, alpha=0.5)
    elif out_fmt == "xyxy" and in_fmt == "cxcywh":
        second.mul_(0.5).add_(boxes[:, :2])  # one rounding, where the corner plus the size has two
    elif out_fmt == "xyxy":
        second.add_(point)
    return result


def clip_boxes_to_image(boxes: torch.Tensor, size: tuple[int, int]) -> torch.Tensor:
    """`size` is (height, width). An infinite coordinate goes to the border, and NaN stays NaN."""
    check_shapes(boxes=(boxes, ("N", 4)))
    if len(size) != 2:
        raise ValueError(f"size must be (height, width), not {size}")
    check_range("size", min(size), 0)
    (boxes,), (height, width) = widened(boxes), size
    return boxes.clamp(min=0).minimum(boxes.new_tensor([width, height] * 2))
