"""The box coder: a box as four offsets from its anchor, and back."""

import math
from collections.abc import Sequence

import torch

from detspec.implementations._checks import check_range, check_shapes
from detspec.implementations._dtypes import widened

__all__ = ["decode_boxes", "encode_boxes"]

MAX_LOG_RATIO = math.log(1000 / 16)


def encode_boxes(
    boxes: torch.Tensor, anchors: torch.Tensor, weights: Sequence[float] = (1, 1, 1, 1)
) -> torch.Tensor:
    """(t_x, t_y, t_w, t_h) of each box against its own anchor, multiplied by `weights`.

    The result is float32, or float64 if an input is. A side that is not positive, like NaN or
    infinity, spoils the offsets of its own row and no other.
    """
    check_shapes(boxes=(boxes, ("N", 4)), anchors=(anchors, ("N", 4)))
    boxes, anchors = widened(boxes, anchors)
    size, anchor_size = _sides(boxes), _sides(anchors)
    # Subtracting corners first keeps the bits that centres far from the origin would lose.
    shift = ((boxes[:, :2] - anchors[:, :2]) + (boxes[:, 2:] - anchors[:, 2:])) / 2
    offsets = torch.cat([shift / anchor_size, torch.log(size / anchor_size)], dim=1)
    return offsets * _as_tensor(weights, like=offsets)


def decode_boxes(
    offsets: torch.Tensor,
    anchors: torch.Tensor,
    weights: Sequence[float] = (1, 1, 1, 1),
    bbox_xform_clip: float = MAX_LOG_RATIO,
) -> torch.Tensor:
    """The inverse of `encode_boxes`, with t_w and t_h at most `bbox_xform_clip`, which may be inf.

    The result is float32, or float64 if an input is. An infinite t_w or t_h is clamped, or gives
    a side of 0. Any other infinity, and NaN, spoils its own row and no other.
    """
    check_shapes(offsets=(offsets, ("N", 4)), anchors=(anchors, ("N", 4)))
    check_range("bbox_xform_clip", bbox_xform_clip, 0)
    offsets, anchors = widened(offsets, anchors)
    offsets, anchor_size = offsets / _as_tensor(weights, like=offsets), _sides(anchors)
    centre = anchors[:, :2] + (offsets[:, :2] + 0.5) * anchor_size
    half = offsets[:, 2:].clamp(max=bbox_xform_clip).exp() * (anchor_size / 2)
    return torch.cat([centre - half, centre + half], dim=1)


def _sides(boxes: torch.Tensor) -> torch.Tensor:
    return boxes[:, 2:] - boxes[:, :2]


def _as_tensor(weights: Sequence[float], like: torch.Tensor) -> torch.Tensor:
    if len(weights) != 4 or not all(0 < weight < math.inf for weight in weights):
        raise ValueError(f"weights must be four positive numbers, not {weights}")
    return like.new_tensor(weights)
