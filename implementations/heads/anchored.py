"""Heads that correct anchors: RetinaNet, FCOS, SSD, and both stages of Faster R-CNN.

The defaults are torchvision's. `image_sizes` holds each (height, width), and may lie on any device.
Only the candidates that pass the score filter and the top-k are decoded. The top-k of RetinaNet and
of the RPN ranks logits, which stay distinct where their sigmoids round to one number. Results are
float32, or float64 if an input is, by falling score. A NaN score never passes, and under a softmax
one logit of NaN or +inf makes all of its anchor's scores NaN. A box that decodes to NaN is dropped.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from detspec.implementations._arrays import untraced
from detspec.implementations._checks import check_range, check_shapes
from detspec.implementations._dtypes import widened
from detspec.implementations.anchors.offsets import decode_boxes
from detspec.implementations.heads._candidates import (
    Candidates,
    Detections,
    above,
    hopeful_logits,
    suppressed,
)

__all__ = [
    "fast_rcnn_postprocess",
    "fcos_postprocess",
    "retinanet_postprocess",
    "rpn_proposals",
    "ssd_postprocess",
]

type Sizes = Tensor | Sequence[Sequence[int]]


def _check_runs(name: str, lengths: Sequence[int], rows: int) -> None:
    if sum(lengths) != rows or min(lengths, default=0) < 0:
        raise ValueError(f"{name} must account for {rows} rows, not {list(lengths)}")


def _run_of(rows: Tensor, lengths: Sequence[int]) -> Tensor:
    """For each of `rows`, the number of the run that it lies in."""
    return torch.bucketize(rows.contiguous(), rows.new_tensor(lengths).cumsum(0), right=True)


def _best_of_levels(
    logits: Tensor, anchors_per_level: Sequence[int], score_threshold: float, max_candidates: int
) -> Candidates:
    _check_runs("anchors_per_level", anchors_per_level, logits.shape[1])
    found = hopeful_logits(logits, score_threshold, anchors_per_level, max_candidates)
    return found.where(found.scores > score_threshold)


def _detections(
    found: Candidates,
    boxes: Tensor,
    images: int,
    image_sizes: Sizes,
    iou_threshold: float,
    max_detections: int | None,
    min_size: float = 0,
) -> list[Detections]:
    """Clip the boxes, drop those with a side below `min_size`, and suppress."""
    check_range("min_size", min_size, 0)
    sizes = torch.as_tensor(image_sizes, device=boxes.device)
    check_shapes(image_sizes=(sizes, (images, 2)))
    borders = sizes.flip(1).repeat(1, 2).index_select(0, found.images)
    boxes = torch.minimum(boxes.clamp(min=0), borders)
    x1, y1, x2, y2 = boxes.unbind(1)
    large = torch.minimum(x2 - x1, y2 - y1) >= min_size
    kept = found.where(large)
    boxes = boxes if kept is found else boxes[large]
    return suppressed(kept, boxes, images, iou_threshold, max_detections)


def _check_head(logits: Tensor, anchors: Tensor, **rows: Tensor) -> None:
    shaped = {name: (tensor, ("B", "N", 4)) for name, tensor in rows.items()}
    check_shapes(logits=(logits, ("B", "N", "C")), **shaped, anchors=(anchors, ("N", 4)))


@untraced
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
    found = _best_of_levels(logits, anchors_per_level, score_threshold, max_candidates)
    boxes = decode_boxes(found.gather(offsets), anchors.index_select(0, found.anchors), weights)
    return _detections(found, boxes, len(logits), image_sizes, iou_threshold, max_detections)


@untraced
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
    _check_runs("anchors_per_level", anchors_per_level, logits.shape[1])
    logits, centreness = widened(logits, centreness)
    # A centreness is at most 1, so only a class score above the threshold's square can pass.
    found = hopeful_logits(logits, score_threshold * abs(score_threshold), [len(anchors)], None)
    found = found._replace(scores=(found.scores * found.gather(centreness).sigmoid()).sqrt())
    found = found.where(found.scores > score_threshold)
    levels = _run_of(found.anchors, anchors_per_level)
    found = found.best_of(found.images * len(anchors_per_level) + levels, max_candidates)
    distances, anchors = widened(found.gather(distances), anchors.index_select(0, found.anchors))
    centre, size = (anchors[:, :2] + anchors[:, 2:]) / 2, anchors[:, 2:] - anchors[:, :2]
    boxes = torch.cat([centre - distances[:, :2] * size, centre + distances[:, 2:] * size], dim=1)
    return _detections(found, boxes, len(logits), image_sizes, iou_threshold, max_detections)


def _foreground(logits: Tensor, score_threshold: float) -> Candidates:
    """The pairs of logits (B, N, C) that pass under a softmax whose class 0 is the background."""
    check_range("logits' number of classes", logits.shape[2], 2)
    scores = widened(logits)[0].softmax(2)
    # Slicing the background off would cost a copy of all the scores.
    found = above(scores, score_threshold, multi_label=True, max_candidates=None)
    return found.where(found.labels > 0)


@untraced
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
    found = _foreground(logits, score_threshold)
    found = found.best_of(found.images * logits.shape[2] + found.labels, max_candidates)
    boxes = decode_boxes(found.gather(offsets), anchors.index_select(0, found.anchors), weights)
    return _detections(found, boxes, len(logits), image_sizes, iou_threshold, max_detections)


@untraced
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
    found = _best_of_levels(logits[..., None], anchors_per_level, score_threshold, max_candidates)
    found = found._replace(labels=_run_of(found.anchors, anchors_per_level))
    boxes = decode_boxes(found.gather(offsets), anchors.index_select(0, found.anchors), weights)
    limits = iou_threshold, max_detections, min_size
    return [kept[:2] for kept in _detections(found, boxes, len(logits), image_sizes, *limits)]


@untraced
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
    sizes = [len(boxes) for boxes in proposals]
    _check_runs("proposals", sizes, len(logits))
    found = _foreground(logits[None], score_threshold)
    found = found._replace(images=_run_of(found.anchors, sizes))
    own = torch.unflatten(offsets, 1, (-1, 4))[found.anchors, found.labels]
    boxes = decode_boxes(own, torch.cat(list(proposals)).index_select(0, found.anchors), weights)
    limits = iou_threshold, max_detections, min_size
    return _detections(found, boxes, len(proposals), image_sizes, *limits)
