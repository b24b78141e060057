"""Anchors: their grids, their matching to objects, and the offsets between the two."""

import math
from collections.abc import Sequence
from fractions import Fraction
from itertools import product
from typing import Literal

from detspec.reference.boxes import Box, centre_to_corners, clip_box, iou
from detspec.reference.numbers import Real, exact, exp, log, maximum, minimum, sqrt
from detspec.reference.pyramids import grid_side
from detspec.reference.suppression import Comparison, by_falling_score, passes

__all__ = [
    "anchor_grid",
    "cluster_anchors",
    "decode_boxes",
    "default_boxes",
    "encode_boxes",
    "hard_negatives",
    "match_anchors",
    "sample_anchors",
]

BACKGROUND, IGNORED = -1, -2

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


def anchor_shapes(
    sizes: Sequence[Real], aspect_ratios: Sequence[Real], ratio: str, order: str
) -> list[tuple[Real, Real]]:
    """(w, h) for each size and ratio, with wh = size^2."""
    if order == "ratio_outer":
        pairs = [(size, r) for r in aspect_ratios for size in sizes]
    else:
        pairs = [(size, r) for size in sizes for r in aspect_ratios]
    shapes = [(size / sqrt(r), size * sqrt(r)) for size, r in pairs]
    return shapes if ratio == "h/w" else [(h, w) for w, h in shapes]


def cell_centres(side: int, stride: int, spacing: str, centre_offset: Real | str) -> list[Real]:
    """Where the anchors lie along one side of the image."""
    cells = grid_side(side, stride)
    step = stride if spacing == "given" else side // cells
    first = step // 2 if centre_offset == "floor" else exact(centre_offset) * step
    return [first + cell * step for cell in range(cells)]


def anchor_grid(
    image_size: Sequence[int],
    stride: int,
    sizes: Sequence[Real],
    aspect_ratios: Sequence[Real],
    *,
    ratio: Literal["h/w", "w/h"] = "h/w",
    order: Literal["ratio_outer", "size_outer"] = "ratio_outer",
    rounding: Literal["none", "half_extents"] = "none",
    spacing: Literal["given", "derived"] = "given",
    centre_offset: Real | Literal["floor"] = 0,
) -> list[Box]:
    """The anchors of one level: row by row, cell by cell, then shape by shape."""
    shapes = anchor_shapes(exact(sizes), exact(aspect_ratios), ratio, order)
    if rounding == "half_extents":
        shapes = [(exact(2 * round(w / 2)), exact(2 * round(h / 2))) for w, h in shapes]
    ys, xs = (cell_centres(side, stride, spacing, centre_offset) for side in image_size)
    return [centre_to_corners((x, y, w, h)) for y, x, (w, h) in product(ys, xs, shapes)]


def default_shapes(scales: Sequence[Real], aspect_ratios: Sequence[Real]) -> list[Sequence[Real]]:
    """SSD's (w, h) as shares of the image: two squares, then each ratio wide and tall."""
    scale, between = scales[0], sqrt(scales[0] * scales[1])
    wide = [(scale * sqrt(r), scale / sqrt(r)) for r in aspect_ratios]
    return [(scale, scale), (between, between), *(one for w, h in wide for one in ((w, h), (h, w)))]


def default_box(relative: Box, image_size: Sequence[int], clip: str) -> Box:
    """A centre box in shares of the image, as corners in pixels."""
    (x, y, w, h), (height, width) = relative, image_size
    if clip == "sides":
        w, h = minimum(w, 1), minimum(h, 1)
    corners = centre_to_corners((x, y, w, h))
    x1, y1, x2, y2 = clip_box(corners, 1, 1) if clip == "corners" else corners
    return x1 * width, y1 * height, x2 * width, y2 * height


def default_boxes(
    image_size: Sequence[int],
    grid_size: Sequence[int],
    scales: Sequence[Real],
    aspect_ratios: Sequence[Real],
    *,
    clip: Literal["sides", "none", "corners"] = "sides",
) -> list[Box]:
    """SSD's boxes on one level, in the order of `anchor_grid`. `scales` is (s_k, s_k+1)."""
    shapes = default_shapes(exact(scales), exact(aspect_ratios))
    ys, xs = ([(cell + Fraction(1, 2)) / cells for cell in range(cells)] for cells in grid_size)
    return [
        default_box((x, y, exact(w), exact(h)), image_size, clip)
        for y, x, (w, h) in product(ys, xs, shapes)
    ]


def match_anchors(
    ious: Sequence[Sequence[Real]],
    high_threshold: Real,
    low_threshold: Real,
    *,
    high_cmp: Comparison = ">=",
    low_cmp: Literal["<", "<="] = "<",
    rescue: Literal["all_ties", "one", "none"] = "all_ties",
    rescue_target: Literal["own_best", "rescuer"] = "own_best",
    rescue_floor: Literal["overlap", "one_anchor", "every_anchor"] = "overlap",
) -> list[int]:
    """Per anchor (column), its object (row), `BACKGROUND` or `IGNORED`. Ties go to the first."""
    rows = exact(ious)
    if not rows:  # only an array still knows how many columns it has
        return [BACKGROUND] * getattr(ious, "shape", (0, 0))[1]
    columns = list(zip(*rows, strict=True))
    best_object = [column.index(max(column)) for column in columns]

    def by_thresholds(anchor: int) -> int:
        best = max(columns[anchor])
        if passes(best, high_cmp, exact(high_threshold)):
            return best_object[anchor]
        low = exact(low_threshold)
        return BACKGROUND if best < low or (best == low and low_cmp == "<=") else IGNORED

    matches = [by_thresholds(anchor) for anchor in range(len(columns))]
    for rescuer, row in enumerate(rows if rescue != "none" else []):
        best = max(row, default=0)
        ties = [anchor for anchor, value in enumerate(row) if value == best]
        kind = rescue if best > 0 else rescue_floor
        for anchor in ties[: {"overlap": 0, "one": 1, "one_anchor": 1}.get(kind)]:
            matches[anchor] = rescuer if rescue_target == "rescuer" else best_object[anchor]
    return matches


def sample_anchors(
    labels: Sequence[int],
    batch_size: int,
    positive_fraction: Real,
    *,
    quota: Literal["floor", "nearest"] = "floor",
) -> tuple[list[int], list[int]]:
    """One legal sample, of positives (label 1 or more) and of background (label 0): the first."""
    share = batch_size * exact(positive_fraction)
    most = math.floor(share) if quota == "floor" else round(share)
    positives = [anchor for anchor, label in enumerate(labels) if label > 0][:most]
    negatives = [anchor for anchor, label in enumerate(labels) if label == 0]
    return positives, negatives[: batch_size - len(positives)]


def hard_negatives(
    losses: Sequence[Real],
    labels: Sequence[int],
    negatives_per_positive: int,
    *,
    min_positives: int = 0,
) -> list[int]:
    """The background anchors (label 0) with the highest losses."""
    positives = max(sum(int(label > 0) for label in labels), min_positives)
    ranked = [anchor for anchor in by_falling_score(exact(losses)) if labels[anchor] == 0]
    return ranked[: negatives_per_positive * positives]


def shape_iou(size: Sequence[Real], anchor: Sequence[Real], eps: Real = 0) -> Real:
    """The IoU of two (w, h) laid on one corner."""
    return iou((0, 0, *size), (0, 0, *anchor), eps=eps)


def cluster_anchors(
    sizes: Sequence[Sequence[Real]], anchors: Sequence[Sequence[Real]]
) -> tuple[list[int], list[Sequence[Real]]]:
    """One round of YOLOv2's k-means, whose distance is 1 - IoU.

    Returns each size's nearest anchor, and each anchor moved to the mean of its sizes, if any.
    """
    sizes, anchors = exact(sizes), exact(anchors)
    distances = [[1 - shape_iou(size, anchor) for anchor in anchors] for size in sizes]
    nearest = [row.index(min(row)) for row in distances]
    clusters = [
        [size for size, owner in zip(sizes, nearest, strict=True) if owner == index] or [anchor]
        for index, anchor in enumerate(anchors)
    ]
    return nearest, [[sum(side) / len(side) for side in zip(*c, strict=True)] for c in clusters]
