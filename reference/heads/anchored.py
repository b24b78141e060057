"""Heads that correct anchors: RetinaNet, FCOS, SSD, and both stages of Faster R-CNN.

Each decodes and scores in its own way. All then let a box compete in every class that passes.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial
from typing import Literal

from detspec.reference.anchors import MAX_LOG_RATIO, UNIT_WEIGHTS, centre_and_size, decode_box
from detspec.reference.boxes import Box, clip_box
from detspec.reference.heads import (
    USUAL_SELECTION,
    Detections,
    Matrix,
    Selection,
    select,
    sigmoid,
    softmax,
)
from detspec.reference.numbers import Real, exact, sqrt

__all__ = [
    "Coder",
    "fast_rcnn_postprocess",
    "fcos_postprocess",
    "retinanet_postprocess",
    "rpn_proposals",
    "ssd_postprocess",
]

type Clip = bool | Literal["last"]

BACKGROUND = 0


@dataclass(frozen=True)
class Coder:
    """How offsets correct an anchor. See `decode_box`."""

    weights: Sequence[Real] = UNIT_WEIGHTS
    min_log_ratio: Real | None = None
    max_log_ratio: Real | None = MAX_LOG_RATIO

    def __call__(self, offsets: Sequence[Real], anchor: Box) -> Box:
        clamps = self.min_log_ratio, self.max_log_ratio
        return decode_box(offsets, anchor, exact(self.weights), 0, *clamps)


UNIT_CODER, SCALED_CODER = Coder(), Coder((10, 10, 5, 5))
RPN_SELECTION = Selection(min_size=Fraction(1, 1000))
FAST_RCNN_SELECTION = Selection(min_size=Fraction(1, 100))


def box_around(x: Real, y: Real, distances: Sequence[Real]) -> Box:
    """The box whose sides lie these distances to the left, top, right and bottom of a point."""
    left, top, right, bottom = distances
    return x - left, y - top, x + right, y + bottom


def fcos_box(distances: Sequence[Real], anchor: Box) -> Box:
    """FCOS measures from the anchor's centre, in anchor sizes."""
    x, y, w, h = centre_and_size(anchor)
    return box_around(x, y, [d * unit for d, unit in zip(distances, (w, h, w, h), strict=True)])


def fcos_score(logit: Real, centreness: Real) -> Real:
    return sqrt(sigmoid(logit) * sigmoid(centreness))


def _clipping(
    boxes: Callable[[int, int], Box],
    size: Sequence[int],
    clip: Clip,
    stages: Callable[[Callable[[int, int], Box]], Detections],
) -> Detections:
    """Run `stages` on `boxes`, which are clipped to the image first, "last" or not at all."""
    if clip == "last":
        found = stages(boxes)
        return found._replace(boxes=[clip_box(box, *exact(size)) for box in found.boxes])
    return stages((lambda *pair: clip_box(boxes(*pair), *exact(size))) if clip else boxes)


def _detect(
    scores: Sequence[Matrix],
    decode: Callable[[Sequence[Real], Box], Box],
    offsets: Sequence[Matrix],
    anchors: Sequence[Box],
    image_sizes: Sequence[Sequence[int]],
    settings: tuple[Real, Real, int, int],
    clip: Clip,
    selection: Selection,
    anchors_per_level: Sequence[int] = (),
    background: int | None = None,
) -> list[Detections]:
    """A batch whose images share their anchors, and whose classes share each anchor's box."""
    score_threshold, iou_threshold, max_candidates, max_detections = settings
    levels = [level for level, count in enumerate(anchors_per_level) for _ in range(count)]

    def image(scores: Matrix, offsets: Matrix, size: Sequence[int]) -> Detections:
        def box(anchor: int, label: int) -> Box:
            return decode(exact(offsets[anchor]), exact(anchors[anchor]))

        stages = partial(
            select,
            scores=scores,
            score_threshold=exact(score_threshold),
            iou_threshold=exact(iou_threshold),
            max_detections=max_detections,
            selection=replace(selection, multi_label=True, max_candidates=max_candidates),
            levels=levels,
            background=background,
        )
        return _clipping(box, size, clip, stages)

    return [image(*one) for one in zip(scores, offsets, image_sizes, strict=True)]


def retinanet_postprocess(
    logits: Sequence[Matrix],
    offsets: Sequence[Matrix],
    anchors: Sequence[Box],
    anchors_per_level: Sequence[int],
    image_sizes: Sequence[Sequence[int]],
    score_threshold: Real,
    iou_threshold: Real,
    max_candidates: int,
    max_detections: int,
    *,
    coder: Coder = UNIT_CODER,
    clip: Clip = True,
    selection: Selection = USUAL_SELECTION,
) -> list[Detections]:
    """Logits (B, N, C), each with its own sigmoid. The top-k works on each level."""
    scores = [[[sigmoid(logit) for logit in row] for row in image] for image in exact(logits)]
    settings = score_threshold, iou_threshold, max_candidates, max_detections
    selection = replace(selection, candidates_per="level")
    return _detect(
        scores, coder, offsets, anchors, image_sizes, settings, clip, selection, anchors_per_level
    )


def fcos_postprocess(
    logits: Sequence[Matrix],
    centreness: Matrix,
    distances: Sequence[Matrix],
    anchors: Sequence[Box],
    anchors_per_level: Sequence[int],
    image_sizes: Sequence[Sequence[int]],
    score_threshold: Real,
    iou_threshold: Real,
    max_candidates: int,
    max_detections: int,
    *,
    clip: Clip = True,
    selection: Selection = USUAL_SELECTION,
) -> list[Detections]:
    """As RetinaNet, but with distances for offsets and a centreness logit (B, N) in the score."""
    scores = [
        [[fcos_score(logit, centre) for logit in row] for row, centre in zip(*image, strict=True)]
        for image in zip(exact(logits), exact(centreness), strict=True)
    ]
    settings = score_threshold, iou_threshold, max_candidates, max_detections
    selection, levels = replace(selection, candidates_per="level"), anchors_per_level
    return _detect(
        scores, fcos_box, distances, anchors, image_sizes, settings, clip, selection, levels
    )


def ssd_postprocess(
    logits: Sequence[Matrix],
    offsets: Sequence[Matrix],
    anchors: Sequence[Box],
    image_sizes: Sequence[Sequence[int]],
    score_threshold: Real,
    iou_threshold: Real,
    max_candidates: int,
    max_detections: int,
    *,
    coder: Coder = SCALED_CODER,
    clip: Clip = True,
    selection: Selection = USUAL_SELECTION,
) -> list[Detections]:
    """A softmax whose class 0 is the background. The top-k works on each class."""
    scores = [[softmax(row) for row in image] for image in exact(logits)]
    settings = score_threshold, iou_threshold, max_candidates, max_detections
    selection = replace(selection, candidates_per="class")
    return _detect(
        scores, coder, offsets, anchors, image_sizes, settings, clip, selection, (), BACKGROUND
    )


def rpn_proposals(
    logits: Matrix,
    offsets: Sequence[Matrix],
    anchors: Sequence[Box],
    anchors_per_level: Sequence[int],
    image_sizes: Sequence[Sequence[int]],
    score_threshold: Real,
    iou_threshold: Real,
    max_candidates: int,
    max_detections: int,
    *,
    coder: Coder = UNIT_CODER,
    clip: Clip = True,
    selection: Selection = RPN_SELECTION,
) -> list[tuple[list[Box], list[Real]]]:
    """RetinaNet's stages for one class, objectness (B, N), with NMS on each level alone."""
    found = retinanet_postprocess(
        [[[logit] for logit in image] for image in exact(logits)],
        offsets,
        anchors,
        anchors_per_level,
        image_sizes,
        score_threshold,
        iou_threshold,
        max_candidates,
        max_detections,
        coder=coder,
        clip=clip,
        selection=replace(selection, class_mode="per_level"),
    )
    return [(image.boxes, image.scores) for image in found]


def fast_rcnn_postprocess(
    logits: Matrix,
    offsets: Matrix,
    proposals: Sequence[Sequence[Box]],
    image_sizes: Sequence[Sequence[int]],
    score_threshold: Real,
    iou_threshold: Real,
    max_detections: int,
    *,
    coder: Coder = SCALED_CODER,
    clip: Clip = True,
    selection: Selection = FAST_RCNN_SELECTION,
) -> list[Detections]:
    """Logits (R, C) and offsets (R, 4 C), for the proposals of one image after another.

    A softmax whose class 0 is the background. Each class corrects the proposal in its own way.
    """

    def image(start: int, boxes: Sequence[Box], size: Sequence[int]) -> Detections:
        def box(row: int, label: int) -> Box:
            own = offsets[start + row][4 * label : 4 * label + 4]
            return coder(exact(own), exact(boxes[row]))

        stages = partial(
            select,
            scores=[softmax(row) for row in exact(logits[start : start + len(boxes)])],
            score_threshold=exact(score_threshold),
            iou_threshold=exact(iou_threshold),
            max_detections=max_detections,
            selection=replace(selection, multi_label=True),
            background=BACKGROUND,
        )
        return _clipping(box, size, clip, stages)

    starts = [sum(map(len, proposals[:number])) for number in range(len(proposals))]
    return [image(*one) for one in zip(starts, proposals, image_sizes, strict=True)]
