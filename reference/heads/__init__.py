"""From a detector's raw output to its detections: a decoder, then the stages of selection."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Literal, NamedTuple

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

type Matrix = Sequence[Sequence[Real]]
type Pair = tuple[int, int]
"""An anchor and a label."""


class Detections(NamedTuple):
    boxes: list[Box]
    scores: list[Real]
    labels: list[int]


@dataclass(frozen=True)
class Selection:
    """The choices that the stages leave open."""

    score_cmp: Comparison = ">"
    multi_label: bool = False
    classes: Sequence[int] | None = None
    class_filter: Literal["after_best", "before_best"] = "after_best"
    max_candidates: int | None = None
    candidates_per: Literal["image", "level", "class"] = "image"
    min_size: Real | None = None
    class_mode: Literal["per_class", "agnostic", "per_level"] = "per_class"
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


def shortest_side(box: Box) -> Real:
    x1, y1, x2, y2 = box
    return min(x2 - x1, y2 - y1)


def _first_of_each(pairs: list[Pair], pool: Callable[[Pair], int], most: int | None) -> list[Pair]:
    members: dict[int, list[Pair]] = {}
    for pair in pairs:
        members.setdefault(pool(pair), []).append(pair)
    first = {pair for own in members.values() for pair in own[:most]}
    return [pair for pair in pairs if pair in first]


def _competing(scores: Sequence[Real], selection: Selection) -> list[int]:
    """The labels under which one anchor is a candidate, if it scores enough."""
    labels = list(range(len(scores))) if selection.multi_label else by_falling_score(scores)
    wanted = [label for label in labels if selection.classes is None or label in selection.classes]
    if selection.multi_label:
        return wanted
    return wanted[:1] if selection.class_filter == "before_best" or labels[0] in wanted else []


def select(
    boxes: Sequence[Box] | Callable[[int, int], Box],
    scores: Matrix,
    score_threshold: Real,
    iou_threshold: Real | None,
    max_detections: int | None,
    selection: Selection,
    *,
    levels: Sequence[int] = (),
    background: int | None = None,
) -> Detections:
    """One image: class and score filters, top-k, size filter, NMS, cap. None leaves a stage out.

    `boxes` has a box for each anchor, or gives one for an anchor and a label.
    """
    pools: dict[str, Callable[[Pair], int]] = {
        "image": lambda pair: 0,
        "level": lambda pair: levels[pair[0]],
        "class": lambda pair: pair[1],
    }
    pairs = [
        (anchor, label)
        for anchor, row in enumerate(scores)
        for label in _competing(row, selection)
        if label != background and passes(row[label], selection.score_cmp, score_threshold)
    ]
    pairs.sort(key=lambda pair: -scores[pair[0]][pair[1]])
    pairs = _first_of_each(pairs, pools[selection.candidates_per], selection.max_candidates)
    if selection.top_k == "before":
        pairs = pairs[:max_detections]
    box = {pair: boxes(*pair) if callable(boxes) else boxes[pair[0]] for pair in pairs}
    if selection.min_size is not None:
        pairs = [pair for pair in pairs if shortest_side(box[pair]) > selection.min_size]
    if iou_threshold is not None:
        rivals = {"per_class": "class", "agnostic": "image", "per_level": "level"}
        kept = batched_nms(
            [box[pair] for pair in pairs],
            [scores[anchor][label] for anchor, label in pairs],
            [pools[rivals[selection.class_mode]](pair) for pair in pairs],
            iou_threshold,
            overlap=selection.overlap,
        )
        pairs = [pairs[index] for index in kept]
    capped = pools["class" if selection.top_k == "per_class" else "image"]
    pairs = _first_of_each(pairs, capped, max_detections)
    if selection.output_order == "input":
        pairs.sort()
    elif selection.output_order == "class":
        pairs.sort(key=lambda pair: pair[1])
    return Detections(
        [box[pair] for pair in pairs],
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
