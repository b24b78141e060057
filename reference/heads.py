"""From a detector's raw output to its detections: a decoder, then the stages of selection."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Literal, NamedTuple, TypeAlias

from detspec.reference.boxes import Box, centre_to_corners, clip_box
from detspec.reference.numbers import Real, exact, exp, maximum
from detspec.reference.suppression import (
    USUAL_OVERLAP,
    Comparison,
    Overlap,
    batched_nms,
    by_falling_score,
    passes,
)

__all__ = ["Selection", "detr_postprocess", "postprocess", "yolo_postprocess"]

Matrix: TypeAlias = Sequence[Sequence[Real]]


class Detections(NamedTuple):
    boxes: list[Box]
    scores: list[Real]
    labels: list[int]


@dataclass(frozen=True)
class Selection:
    """The choices that the stages leave open."""

    score_cmp: Comparison = ">"
    multi_label: bool = False
    max_candidates: int | None = None
    class_mode: Literal["per_class", "agnostic"] = "per_class"
    top_k: Literal["after", "before", "per_class"] = "after"
    overlap: Overlap = USUAL_OVERLAP
    output_order: Literal["score", "input", "class"] = "score"


USUAL_SELECTION = Selection()


def sigmoid(logit: Real) -> Real:
    return 1 / (1 + exp(-logit))


def softmax(logits: Sequence[Real]) -> list[Real]:
    largest = reduce(maximum, logits)
    weights = [exp(logit - largest) for logit in logits]
    total = sum(weights)
    return [weight / total for weight in weights]


def select(
    boxes: Sequence[Box],
    scores: Matrix,
    score_threshold: Real,
    iou_threshold: Real | None,
    max_detections: int | None,
    selection: Selection,
) -> Detections:
    """One image: score filter, top-k, NMS, cap. None leaves a stage out."""
    pairs = [
        (anchor, label)
        for anchor, row in enumerate(scores)
        for label in (range(len(row)) if selection.multi_label else by_falling_score(row)[:1])
        if passes(row[label], selection.score_cmp, score_threshold)
    ]
    pairs.sort(key=lambda pair: -scores[pair[0]][pair[1]])
    pairs = pairs[: selection.max_candidates]
    if selection.top_k == "before":
        pairs = pairs[:max_detections]
    if iou_threshold is not None:
        kept = batched_nms(
            [boxes[anchor] for anchor, _ in pairs],
            [scores[anchor][label] for anchor, label in pairs],
            [label if selection.class_mode == "per_class" else 0 for _, label in pairs],
            iou_threshold,
            overlap=selection.overlap,
        )
        pairs = [pairs[index] for index in kept]
    if selection.top_k == "per_class":
        pairs = [
            pair
            for pair in pairs
            if pair in [other for other in pairs if other[1] == pair[1]][:max_detections]
        ]
    else:
        pairs = pairs[:max_detections]
    if selection.output_order == "input":
        pairs.sort()
    elif selection.output_order == "class":
        pairs.sort(key=lambda pair: pair[1])
    return Detections(
        [boxes[anchor] for anchor, _ in pairs],
        [scores[anchor][label] for anchor, label in pairs],
        [label for _, label in pairs],
    )


def postprocess(
    boxes: Sequence[Sequence[Box]],
    scores: Sequence[Matrix],
    score_threshold: Real,
    iou_threshold: Real,
    max_detections: int,
    *,
    selection: Selection = USUAL_SELECTION,
) -> list[Detections]:
    """Boxes (B, N, 4) and scores (B, N, C), with no background class."""
    thresholds = exact(score_threshold), exact(iou_threshold)
    return [
        select(image_boxes, image_scores, *thresholds, max_detections, selection)
        for image_boxes, image_scores in zip(exact(boxes), exact(scores), strict=True)
    ]


def yolo_postprocess(
    prediction: Sequence[Matrix],
    score_threshold: Real,
    iou_threshold: Real,
    max_detections: int,
    *,
    selection: Selection = USUAL_SELECTION,
) -> list[Detections]:
    """YOLOv8's (B, 4 + C, N): one column an anchor, holding a centre box and C scores."""
    images = [list(zip(*channels, strict=True)) for channels in exact(prediction)]
    boxes = [[centre_to_corners(anchor[:4]) for anchor in anchors] for anchors in images]
    scores = [[anchor[4:] for anchor in anchors] for anchors in images]
    return postprocess(
        boxes, scores, score_threshold, iou_threshold, max_detections, selection=selection
    )


def detr_box(box: Box, height: Real, width: Real, clip: bool) -> Box:
    """A normalised centre box as corners in pixels."""
    x1, y1, x2, y2 = centre_to_corners(box)
    scaled = x1 * width, y1 * height, x2 * width, y2 * height
    return clip_box(scaled, height, width) if clip else scaled


def detr_scores(logits: Sequence[Real], scoring: str) -> list[Real]:
    """Softmax spends its last class on "no object"; sigmoid scores each class alone."""
    return softmax(logits)[:-1] if scoring == "softmax" else [sigmoid(x) for x in logits]


def detr_postprocess(
    logits: Sequence[Matrix],
    boxes: Sequence[Sequence[Box]],
    score_threshold: Real,
    image_sizes: Sequence[Sequence[int]],
    *,
    scoring: Literal["softmax", "sigmoid"] = "softmax",
    clip: bool = False,
    selection: Selection = USUAL_SELECTION,
) -> list[Detections]:
    """Logits (B, Q, C) and boxes (B, Q, 4). No NMS, and by default at most Q detections."""
    images = zip(exact(logits), exact(boxes), exact(image_sizes), strict=True)
    return [
        select(
            [detr_box(box, height, width, clip) for box in image_boxes],
            [detr_scores(query, scoring) for query in queries],
            exact(score_threshold),
            iou_threshold=None,
            max_detections=None,
            selection=replace(selection, max_candidates=selection.max_candidates or len(queries)),
        )
        for queries, image_boxes, (height, width) in images
    ]
