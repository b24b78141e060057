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
    (low, high), (anchor_low, anchor_high) = map(_halves, widened(boxes, anchors))
    anchor_size = anchor_high - anchor_low
    # Subtracting corners first keeps the bits that centres far from the origin would lose.
    shift = ((low - anchor_low) + (high - anchor_high)) / 2
    shift, growth = shift / anchor_size, torch.log((high - low) / anchor_size)
    if _has_weights(weights):
        factors = _halves(shift.new_tensor([weights]))
        shift, growth = shift * factors[0], growth * factors[1]
    return _joined(shift, growth)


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
    (shift, growth), (low, high) = map(_halves, widened(offsets, anchors))
    if _has_weights(weights):
        factors = _halves(shift.new_tensor([weights]))
        shift, growth = shift / factors[0], growth / factors[1]
    size = high - low
    centre = low + (shift + 0.5) * size
    half = growth.clamp(max=bbox_xform_clip).exp() * (size / 2)
    return _joined(centre - half, centre + half)


def _halves(rows: torch.Tensor) -> tuple[torch.Tensor, ...]:
    """(N, 4) as two of (2, N), since torch is slow along a last axis of two."""
    return torch.stack(rows.unbind(1)).chunk(2)


def _joined(first: torch.Tensor, second: torch.Tensor) -> torch.Tensor:
    return torch.stack([*first.unbind(), *second.unbind()], dim=1)


def _has_weights(weights: Sequence[float]) -> bool:
    if len(weights) != 4 or not all(0 < weight < math.inf for weight in weights):
        raise ValueError(f"weights must be four positive numbers, not {weights}")
    return any(weight != 1 for weight in weights)
