"""From boxes and class scores to each image's detections: score filter, top-k, NMS, cap."""

from collections.abc import Sequence
from typing import Literal

import torch
from torch import Tensor

from detspec.implementations._arrays import untraced
from detspec.implementations._checks import check_choice, check_range, check_shapes
from detspec.implementations._dtypes import widened
from detspec.implementations.heads._candidates import Detections, above, ranked, suppressed

__all__ = ["Detections", "detr_postprocess", "postprocess", "yolo_postprocess"]


def _corners(centres: Tensor) -> Tensor:
    centre, size = widened(centres)[0].chunk(2, dim=-1)
    return torch.cat([centre - size / 2, centre + size / 2], dim=-1)


@untraced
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
    classes: Sequence[int] | None = None,
) -> list[Detections]:
    """Each image's detections, from corner boxes (B, N, 4) and class scores (B, N, C).

    A box competes in its best class, or with `multi_label` in every class that scores above
    `score_threshold`, and is dropped if that class is not among `classes`. The `max_candidates`
    best enter NMS, which works class by class unless `class_agnostic`, and its `max_detections`
    best are returned by falling score. Ties go to the lower anchor, then the lower class. Boxes are
    treated as in `nms`. A NaN score never passes, and without `multi_label` it counts as its
    anchor's best. Scores return as float32 or float64.
    """
    check_shapes(boxes=(boxes, ("B", "N", 4)), scores=(scores, ("B", "N", "C")))
    found = above(scores, score_threshold, multi_label, max_candidates, classes)
    limits = len(boxes), iou_threshold, max_detections
    return suppressed(found, found.gather(boxes), *limits, class_agnostic=class_agnostic)


@untraced
def yolo_postprocess(
    prediction: Tensor,
    score_threshold: float,
    iou_threshold: float,
    max_detections: int | None,
    *,
    multi_label: bool = False,
    class_agnostic: bool = False,
    max_candidates: int | None = None,
    classes: Sequence[int] | None = None,
) -> list[Detections]:
    """`postprocess` for YOLOv8's (B, 4 + C, N): a centre box and C scores for each anchor."""
    check_shapes(prediction=(prediction, ("B", "4 + C", "N")))
    check_range("prediction's number of channels", prediction.shape[1], 5)
    centres, scores = prediction.transpose(1, 2).tensor_split([4], dim=2)
    found = above(scores, score_threshold, multi_label, max_candidates, classes)
    boxes, limits = _corners(found.gather(centres)), (len(scores), iou_threshold, max_detections)
    return suppressed(found, boxes, *limits, class_agnostic=class_agnostic)


@untraced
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
    found = above(
        logits.softmax(2)[..., :-1] if scoring == "softmax" else logits.sigmoid(),
        score_threshold,
        multi_label=multi_label,
        max_candidates=logits.shape[1] if max_candidates is None else max_candidates,
    )
    corners = _corners(found.gather(boxes))
    corners = corners.clamp(0, 1) if clip else corners
    return ranked(found, corners * sizes.flip(1).repeat(1, 2)[found.images], len(boxes))
