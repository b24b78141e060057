"""Post-processing of a whole batch, with outputs whose shapes do not depend on the data."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from detspec.implementations import _arrays
from detspec.implementations._checks import check_count, check_range, check_shapes
from detspec.implementations._dtypes import widened
from detspec.implementations.heads.selection import Detections, postprocess
from detspec.implementations.suppression.padded import padded_nms

__all__ = ["PaddedDetections", "padded_postprocess"]


class PaddedDetections(NamedTuple):
    """Boxes (B, D, 4), scores (B, D), labels (B, D) and counts (B,). The padding is 0, 0 and -1."""

    boxes: Tensor
    scores: Tensor
    labels: Tensor
    counts: Tensor


def padded_postprocess(
    boxes: Tensor,
    scores: Tensor,
    score_threshold: float,
    iou_threshold: float,
    max_detections: int,
    *,
    multi_label: bool = False,
    class_agnostic: bool = False,
    max_candidates: int | None = None,
) -> PaddedDetections:
    """The detections of `postprocess`, padded to `max_detections` for each image.

    On CUDA the host never waits for the device. The number of launches follows the number of
    possible candidates, so with `multi_label` set `max_candidates`.
    """
    check_shapes(boxes=(boxes, ("B", "N", 4)), scores=(scores, ("B", "N", "C")))
    check_range("scores' number of classes", scores.shape[2], 1)
    width = check_count("max_detections", max_detections)
    most = None if max_candidates is None else check_count("max_candidates", max_candidates)
    (scores,) = widened(scores)
    if not (_arrays.on_cuda(boxes) or _arrays.compiling()) or scores.numel() == 0 or most == 0:
        images = postprocess(
            boxes, scores, score_threshold, iou_threshold, width,
            multi_label=multi_label, class_agnostic=class_agnostic, max_candidates=most,
        )  # fmt: skip
        return _padded(images, boxes, scores, width)

    boxes, scores, labels = _candidates(boxes, scores, multi_label, most)
    classes = None if class_agnostic else labels
    kept, counts = padded_nms(
        boxes.detach(),
        scores.detach(),
        iou_threshold,
        width,
        idxs=classes,
        score_threshold=score_threshold,
    )
    filled, kept = kept >= 0, kept.clamp(min=0)
    return PaddedDetections(
        _take_boxes(boxes, kept).where(filled[..., None], 0),
        scores.gather(1, kept).where(filled, 0),
        labels.gather(1, kept).where(filled, -1),
        counts,
    )


def _padded(
    images: list[Detections], boxes: Tensor, scores: Tensor, width: int
) -> PaddedDetections:
    shape = len(images), width
    padded = PaddedDetections(
        boxes.new_zeros(*shape, 4),
        scores.new_zeros(shape),
        scores.new_full(shape, -1, dtype=torch.int64),
        scores.new_tensor([len(image.scores) for image in images], dtype=torch.int64),
    )
    filled = torch.arange(width, device=boxes.device) < padded.counts[:, None]
    for column, parts in zip(padded, zip(*images, strict=True), strict=False):
        column[filled] = torch.cat(parts)
    return padded


def _candidates(
    boxes: Tensor, scores: Tensor, multi_label: bool, most: int | None
) -> tuple[Tensor, Tensor, Tensor]:
    """Each image's `most` best boxes, scores and labels, whether or not they pass the filter."""
    if multi_label:
        pairs = _best(scores.flatten(1), most)
        anchors, labels = pairs // scores.shape[2], pairs % scores.shape[2]
        return _take_boxes(boxes, anchors), scores.flatten(1).gather(1, pairs), labels
    scores, labels = scores.max(2)
    if most is None or most >= scores.shape[1]:
        return boxes, scores, labels
    anchors = _best(scores, most)
    return _take_boxes(boxes, anchors), scores.gather(1, anchors), labels.gather(1, anchors)


def _best(scores: Tensor, most: int | None) -> Tensor:
    """Unlike `topk`, this defines ties. A radix sort goes by bits: adding 0 leaves one zero."""
    numbers = scores.detach().nan_to_num(-math.inf, math.inf, -math.inf) + 0.0
    return numbers.argsort(dim=1, descending=True, stable=True)[:, :most]


def _take_boxes(boxes: Tensor, anchors: Tensor) -> Tensor:
    return boxes.gather(1, anchors[..., None].expand(-1, -1, 4))
