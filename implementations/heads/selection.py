"""From boxes and class scores to each image's detections: score filter, top-k, NMS, cap.

`rank_candidates` and `suppress` are the two steps that other heads are built from.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import torch
from torch import Tensor

from detspec.implementations._checks import check_choice, check_count, check_range, check_shapes
from detspec.implementations._dtypes import widened
from detspec.implementations.suppression.greedy import keep_by_image

__all__ = ["Detections", "detr_postprocess", "postprocess", "yolo_postprocess"]


class Detections(NamedTuple):
    """One image's corner boxes (K, 4), scores (K,) and int64 labels (K,)."""

    boxes: Tensor
    scores: Tensor
    labels: Tensor


class Candidates(NamedTuple):
    """The (anchor, class) pairs of a batch, image by image and then by falling score."""

    images: Tensor
    anchors: Tensor
    labels: Tensor
    scores: Tensor
    counts: list[int]
    """How many each image has."""

    def with_boxes(self, boxes: Tensor) -> list[Detections]:
        """Split by image. `boxes` has a row for each candidate."""
        return _split(Detections(boxes, self.scores, self.labels), self.counts)


def _split(batch: Detections, counts: list[int]) -> list[Detections]:
    return list(map(Detections, *(column.split_with_sizes(counts) for column in batch)))


def rank_candidates(
    scores: Tensor, score_threshold: float, *, multi_label: bool, max_candidates: int | None
) -> Candidates:
    """Each image's best pairs of `scores` (B, N, C) above the threshold."""
    check_range("score_threshold", score_threshold, -float("inf"))
    if max_candidates is not None:
        max_candidates = check_count("max_candidates", max_candidates)
    check_range("scores' number of classes", scores.shape[2], 1)
    best = widened(scores.amax(2))[0]
    # One pass over all scores rules out most anchors. A NaN may hide other classes that pass.
    hopeful = ~(best <= score_threshold) if multi_label else best > score_threshold
    images, anchors = torch.nonzero(hopeful, as_tuple=True)
    rows = widened(scores[images, anchors])[0]
    if multi_label:
        row, labels = torch.nonzero(rows > score_threshold, as_tuple=True)
        images, anchors, passing = images[row], anchors[row], rows[row, labels]
    else:
        passing, labels = rows.max(1)

    order, counts = torch.argsort(passing, descending=True, stable=True), [len(passing)]
    if len(scores) != 1:
        order = order[torch.argsort(images[order], stable=True)]
        edges = torch.arange(len(scores) + 1, device=scores.device)
        counts = torch.searchsorted(images.contiguous(), edges).diff().tolist()
    if max_candidates is not None and max(counts, default=0) > max_candidates:
        order = torch.cat([own[:max_candidates] for own in order.split_with_sizes(counts)])
        counts = [min(count, max_candidates) for count in counts]
    return Candidates(images[order], anchors[order], labels[order], passing[order], counts)


def suppress(
    images: Sequence[Detections],
    iou_threshold: float,
    max_detections: int | None,
    *,
    class_agnostic: bool = False,
) -> list[Detections]:
    """NMS and then the cap, in every image. The candidates may come in any order."""
    if not images:
        return []
    boxes, scores, labels = map(torch.cat, zip(*images, strict=True))
    check_shapes(boxes=(boxes, ("K", 4)), scores=(scores, ("K",)), labels=(labels, ("K",)))
    sizes = [len(image[0]) for image in images]
    classes = None if class_agnostic else labels
    kept, counts = keep_by_image(boxes, scores, classes, sizes, iou_threshold, max_detections)
    return _split(Detections(boxes[kept], scores[kept], labels[kept]), counts)


def _corners(centres: Tensor) -> Tensor:
    centre, size = widened(centres)[0].chunk(2, dim=-1)
    return torch.cat([centre - size / 2, centre + size / 2], dim=-1)


def postprocess(
    boxes: Tensor,
    scores: Tensor,
    score_threshold: float,
    iou_threshold: float,
    max_detections: int | None,
    *,
    multi_label: bool = False,
    class_agnostic: bool = False,
    max_candidates: int | None = None,
) -> list[Detections]:
    """Each image's detections, from corner boxes (B, N, 4) and class scores (B, N, C).

    A box competes in its best class, or with `multi_label` in every class that scores above
    `score_threshold`. The `max_candidates` best enter NMS, which works class by class unless
    `class_agnostic`, and its `max_detections` best are returned by falling score. Ties go to the
    lower anchor, then the lower class. Boxes are treated as in `nms`. A NaN score never passes,
    and without `multi_label` it counts as its anchor's best. Scores return as float32 or float64.
    """
    check_shapes(boxes=(boxes, ("B", "N", 4)), scores=(scores, ("B", "N", "C")))
    found = rank_candidates(
        scores, score_threshold, multi_label=multi_label, max_candidates=max_candidates
    )
    images = found.with_boxes(boxes[found.images, found.anchors])
    return suppress(images, iou_threshold, max_detections, class_agnostic=class_agnostic)


def yolo_postprocess(
    prediction: Tensor,
    score_threshold: float,
    iou_threshold: float,
    max_detections: int | None,
    *,
    multi_label: bool = False,
    class_agnostic: bool = False,
    max_candidates: int | None = None,
) -> list[Detections]:
    """`postprocess` for YOLOv8's (B, 4 + C, N): a centre box and C scores for each anchor."""
    check_shapes(prediction=(prediction, ("B", "4 + C", "N")))
    check_range("prediction's number of channels", prediction.shape[1], 5)
    anchors = prediction.transpose(1, 2)
    found = rank_candidates(
        anchors[..., 4:], score_threshold, multi_label=multi_label, max_candidates=max_candidates
    )
    images = found.with_boxes(_corners(anchors[found.images, found.anchors, :4]))
    return suppress(images, iou_threshold, max_detections, class_agnostic=class_agnostic)


def detr_postprocess(
    logits: Tensor,
    boxes: Tensor,
    score_threshold: float,
    image_sizes: Tensor | Sequence[Sequence[int]],
    *,
    scoring: Literal["softmax", "sigmoid"] = "softmax",
    multi_label: bool = False,
    max_candidates: int | None = None,
    clip: bool = False,
) -> list[Detections]:
    """Each image's detections in pixels, from logits (B, Q, C) and normalised centre boxes.

    `image_sizes` holds each (height, width), and may lie on any device. With "softmax" the last
    class is "no object"; Deformable DETR and RT-DETR need "sigmoid" and `multi_label`. There is
    no NMS: the `max_candidates` best, by default Q, are returned by falling score. NaN scores are
    treated as in `postprocess`; with "softmax", a logit of NaN or +inf drops its whole query.
    """
    check_choice("scoring", scoring, ("softmax", "sigmoid"))
    check_shapes(logits=(logits, ("B", "Q", "C")), boxes=(boxes, ("B", "Q", 4)))
    sizes = torch.as_tensor(image_sizes, device=boxes.device)
    check_shapes(image_sizes=(sizes, (len(boxes), 2)))
    check_range("logits' number of classes", logits.shape[2], 2 if scoring == "softmax" else 1)
    logits = widened(logits)[0]
    found = rank_candidates(
        logits.softmax(2)[..., :-1] if scoring == "softmax" else logits.sigmoid(),
        score_threshold,
        multi_label=multi_label,
        max_candidates=logits.shape[1] if max_candidates is None else max_candidates,
    )
    corners = _corners(boxes[found.images, found.anchors])
    corners = corners.clamp(0, 1) if clip else corners
    return found.with_boxes(corners * sizes.flip(1).repeat(1, 2)[found.images])
