"""Anchors: their grids, their matching to objects, and the offsets between the two."""

from collections.abc import Sequence
from fractions import Fraction

from detspec.reference.boxes import Box, centre_to_corners
from detspec.reference.numbers import Real, exact, exp, log, maximum, minimum

__all__ = ["decode_boxes", "encode_boxes"]

UNIT_WEIGHTS = (1, 1, 1, 1)
MAX_LOG_RATIO = log(Fraction(1000, 16))
"""Faster R-CNN's clamp: a 16 pixel anchor can grow to fill a 1000 pixel image."""


def centre_and_size(box: Box, pixel_offset: int = 0) -> Box:
    x1, y1, x2, y2 = box
    w, h = x2 - x1 + pixel_offset, y2 - y1 + pixel_offset
    return x1 + w / 2, y1 + h / 2, w, h


def encode_box(
    box: Box, anchor: Box, weights: Sequence[Real] = UNIT_WEIGHTS, pixel_offset: int = 0
) -> list[Real]:
    x, y, w, h = centre_and_size(box, pixel_offset)
    x_a, y_a, w_a, h_a = centre_and_size(anchor, pixel_offset)
    offsets = (x - x_a) / w_a, (y - y_a) / h_a, log(w / w_a), log(h / h_a)
    return [t * weight for t, weight in zip(offsets, weights, strict=True)]


def decode_box(
    offsets: Sequence[Real],
    anchor: Box,
    weights: Sequence[Real] = UNIT_WEIGHTS,
    pixel_offset: int = 0,
    min_log_ratio: Real | None = None,
    max_log_ratio: Real | None = MAX_LOG_RATIO,
) -> Box:
    t_x, t_y, t_w, t_h = (t / weight for t, weight in zip(offsets, weights, strict=True))
    if min_log_ratio is not None:
        t_w, t_h = maximum(t_w, min_log_ratio), maximum(t_h, min_log_ratio)
    if max_log_ratio is not None:
        t_w, t_h = minimum(t_w, max_log_ratio), minimum(t_h, max_log_ratio)
    x_a, y_a, w_a, h_a = centre_and_size(anchor, pixel_offset)
    x, y, w, h = x_a + t_x * w_a, y_a + t_y * h_a, w_a * exp(t_w), h_a * exp(t_h)
    x1, y1, x2, y2 = centre_to_corners((x, y, w, h))
    return x1, y1, x2 - pixel_offset, y2 - pixel_offset


def encode_boxes(
    boxes: Sequence[Box],
    anchors: Sequence[Box],
    *,
    weights: Sequence[Real] = UNIT_WEIGHTS,
    pixel_offset: int = 0,
) -> list[list[Real]]:
    """(t_x, t_y, t_w, t_h) of each box against its own anchor. All sides must be positive."""
    pairs = zip(exact(boxes), exact(anchors), strict=True)
    return [encode_box(box, anchor, exact(weights), pixel_offset) for box, anchor in pairs]


def decode_boxes(
    offsets: Sequence[Sequence[Real]],
    anchors: Sequence[Box],
    *,
    weights: Sequence[Real] = UNIT_WEIGHTS,
    pixel_offset: int = 0,
    min_log_ratio: Real | None = None,
    max_log_ratio: Real | None = MAX_LOG_RATIO,
) -> list[Box]:
    """The inverse of `encode_boxes`, until t_w or t_h reaches a clamp. None leaves a clamp out."""
    pairs = zip(exact(offsets), exact(anchors), strict=True)
    return [
        decode_box(t, anchor, exact(weights), pixel_offset, min_log_ratio, max_log_ratio)
        for t, anchor in pairs
    ]
