"""Heads that correct anchors: RetinaNet, FCOS, SSD, and both stages of Faster R-CNN.

The defaults are torchvision's. `image_sizes` holds each (height, width), and may lie on any device.
Only the candidates that pass the score filter and the top-k are decoded. Results are float32, or
float64 if an input is, by falling score. A NaN score never passes, and under a softmax one logit
of NaN or +inf makes all of its anchor's scores NaN. A box that decodes to NaN is dropped.
"""

from collections.abc import Sequence
from typing import TypeAlias

import torch
from torch import Tensor

from detspec.implementations._checks import check_count, check_range, check_shapes
from detspec.implementations._dtypes import widened
from detspec.implementations.anchors.offsets import decode_boxes
from detspec.implementations.heads.selection import Detections, rank_candidates, suppress

__all__ = [
    "fast_rcnn_postprocess",
    "fcos_postprocess",
    "retinanet_postprocess",
    "rpn_proposals",
    "ssd_postprocess",
]

Sizes: TypeAlias = Tensor | Sequence[Sequence[int]]


def _passing(scores: Tensor, score_threshold: float) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The images, anchors, labels and scores of the passing pairs, each image's best first."""
    found = rank_candidates(scores, score_threshold, multi_label=True, max_candidates=None)
    return found.images, found.anchors, found.labels, found.scores


def _first_of_each(pools: Tensor, max_candidates: int) -> Tensor:
    """Which entries are among the first `max_candidates` with their number."""
    max_candidates = check_count("max_candidates", max_candidates)
    pools, order = torch.sort(pools, stable=True)
    rank = torch.arange(len(pools), device=pools.device) - torch.searchsorted(pools, pools)
    return torch.empty_like(order).scatter_(0, order, rank) < max_candidates


def _runs(name: str, lengths: Sequence[int], rows: Tensor) -> Tensor:
    """For each of `rows`, the number of its run."""
    if sum(lengths) != len(rows) or min(lengths, default=0) < 0:
        raise ValueError(f"{name} must account for {len(rows)} rows, not {list(lengths)}")
    repeats = torch.tensor(lengths, dtype=torch.int64, device=rows.device)
    return torch.repeat_interleave(repeats, output_size=len(rows))


def _best_of_levels(
    scores: Tensor, anchors_per_level: Sequence[int], score_threshold: float, max_candidates: int
) -> tuple[Tensor, ...]:
    """As `_passing`, cut to the best of each level, and then their levels."""
    found = _passing(scores, score_threshold)
    levels = _runs("anchors_per_level", anchors_per_level, scores.transpose(0, 1))[found[1]]
    best = _first_of_each(found[0] * len(anchors_per_level) + levels, max_candidates)
    return tuple(column[best] for column in (*found, levels))


def _by_image(
    images: Tensor, found: Detections, count: int, image_sizes: Sizes, min_size: float = 0
) -> list[Detections]:
    """Clip the boxes, drop those with a side below `min_size`, and split them by image."""
    check_range("min_size", min_size, 0)
    sizes = torch.as_tensor(image_sizes, device=images.device)
    check_shapes(image_sizes=(sizes, (count, 2)))
    boxes = torch.minimum(found.boxes.clamp(min=0), sizes.flip(1).repeat(1, 2)[images])
    large = (boxes[:, 2:] - boxes[:, :2] >= min_size).all(1)
    members = (torch.nonzero(large & (images == image))[:, 0] for image in range(count))
    return [Detections(boxes[rows], found.scores[rows], found.labels[rows]) for rows in members]


def _check_head(logits: Tensor, anchors: Tensor, **rows: Tensor) -> None:
    shaped = {name: (tensor, ("B", "N", 4)) for name, tensor in rows.items()}
    check_shapes(logits=(logits, ("B", "N", "C")), **shaped, anchors=(anchors, ("N", 4)))


def retinanet_postprocess(
    logits: Tensor,
    offsets: Tensor,
    anchors: Tensor,
    anchors_per_level: Sequence[int],
    image_sizes: Sizes,
    score_threshold: float = 0.05,
    iou_threshold: float = 0.5,
    max_candidates: int = 1000,
    max_detections: int | None = 300,
    *,
    weights: Sequence[float] = (1, 1, 1, 1),
) -> list[Detections]:
    """From logits (B, N, C), offsets (B, N, 4) and anchors (N, 4), one level after another.

    The `max_candidates` best (anchor, class) pairs of each level enter NMS.
    """
    _check_head(logits, anchors, offsets=offsets)
    images, rows, labels, scores, _ = _best_of_levels(
        widened(logits)[0].sigmoid(), anchors_per_level, score_threshold, max_candidates
    )
    boxes = decode_boxes(offsets[images, rows], anchors[rows], weights)
    found = _by_image(images, Detections(boxes, scores, labels), len(logits), image_sizes)
    return suppress(found, iou_threshold, max_detections)


def fcos_postprocess(
    logits: Tensor,
    centreness: Tensor,
    distances: Tensor,
    anchors: Tensor,
    anchors_per_level: Sequence[int],
    image_sizes: Sizes,
    score_threshold: float = 0.2,
    iou_threshold: float = 0.6,
    max_candidates: int = 1000,
    max_detections: int | None = 100,
) -> list[Detections]:
    """As RetinaNet, with centreness logits (B, N) and distances to the sides in anchor sizes."""
    _check_head(logits, anchors, distances=distances)
    check_shapes(logits=(logits, ("B", "N", "C")), centreness=(centreness, ("B", "N")))
    logits, centreness = widened(logits, centreness[..., None])
    images, rows, labels, scores, _ = _best_of_levels(
        (logits.sigmoid() * centreness.sigmoid()).sqrt(),
        anchors_per_level,
        score_threshold,
        max_candidates,
    )
    distances, anchors = widened(distances[images, rows], anchors[rows])
    centre, size = (anchors[:, :2] + anchors[:, 2:]) / 2, anchors[:, 2:] - anchors[:, :2]
    boxes = torch.cat([centre - distances[:, :2] * size, centre + distances[:, 2:] * size], dim=1)
    found = _by_image(images, Detections(boxes, scores, labels), len(logits), image_sizes)
    return suppress(found, iou_threshold, max_detections)


def ssd_postprocess(
    logits: Tensor,
    offsets: Tensor,
    anchors: Tensor,
    image_sizes: Sizes,
    score_threshold: float = 0.01,
    iou_threshold: float = 0.45,
    max_candidates: int = 400,
    max_detections: int | None = 200,
    *,
    weights: Sequence[float] = (10, 10, 5, 5),
) -> list[Detections]:
    """From logits (B, N, C), whose class 0 is the background, and offsets (B, N, 4).

    The `max_candidates` best anchors of each class enter NMS.
    """
    _check_head(logits, anchors, offsets=offsets)
    passing = _passing(widened(logits)[0].softmax(2)[..., 1:], score_threshold)
    best = _first_of_each(passing[0] * logits.shape[2] + passing[2], max_candidates)
    images, rows, labels, scores = (column[best] for column in passing)
    boxes = decode_boxes(offsets[images, rows], anchors[rows], weights)
    found = _by_image(images, Detections(boxes, scores, labels + 1), len(logits), image_sizes)
    return suppress(found, iou_threshold, max_detections)


def rpn_proposals(
    logits: Tensor,
    offsets: Tensor,
    anchors: Tensor,
    anchors_per_level: Sequence[int],
    image_sizes: Sizes,
    score_threshold: float = 0.0,
    iou_threshold: float = 0.7,
    max_candidates: int = 1000,
    max_detections: int | None = 1000,
    *,
    weights: Sequence[float] = (1, 1, 1, 1),
    min_size: float = 0.001,
) -> list[tuple[Tensor, Tensor]]:
    """Each image's (boxes, scores), from objectness logits (B, N). NMS works on each level."""
    check_shapes(logits=(logits, ("B", "N")))
    _check_head(logits[..., None], anchors, offsets=offsets)
    images, rows, _, scores, levels = _best_of_levels(
        widened(logits[..., None])[0].sigmoid(), anchors_per_level, score_threshold, max_candidates
    )
    boxes = decode_boxes(offsets[images, rows], anchors[rows], weights)
    found = _by_image(images, Detections(boxes, scores, levels), len(logits), image_sizes, min_size)
    return [(kept.boxes, kept.scores) for kept in suppress(found, iou_threshold, max_detections)]


def fast_rcnn_postprocess(
    logits: Tensor,
    offsets: Tensor,
    proposals: Sequence[Tensor],
    image_sizes: Sizes,
    score_threshold: float = 0.05,
    iou_threshold: float = 0.5,
    max_detections: int | None = 100,
    *,
    weights: Sequence[float] = (10, 10, 5, 5),
    min_size: float = 0.01,
) -> list[Detections]:
    """From logits (R, C), whose class 0 is the background, and offsets (R, 4 C).

    Their rows are those of `proposals`, which holds each image's (R_i, 4) boxes.
    """
    check_shapes(logits=(logits, ("R", "C")))
    check_range("the number of images in proposals", len(proposals), 1)
    check_shapes(
        logits=(logits, ("R", "C")),
        offsets=(offsets, ("R", 4 * logits.shape[1])),
        **{f"proposals[{i}]": (boxes, (f"R_{i}", 4)) for i, boxes in enumerate(proposals)},
    )
    images = _runs("proposals", [len(boxes) for boxes in proposals], logits)
    _, rows, labels, scores = _passing(widened(logits)[0].softmax(1)[None, :, 1:], score_threshold)
    own = torch.unflatten(offsets, 1, (-1, 4))[rows, labels + 1]
    boxes = decode_boxes(own, torch.cat(list(proposals))[rows], weights)
    found = Detections(boxes, scores, labels + 1)
    by_image = _by_image(images[rows], found, len(proposals), image_sizes, min_size)
    return suppress(by_image, iou_threshold, max_detections)
