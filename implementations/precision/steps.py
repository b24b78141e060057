"""The steps of average precision, one by one. They take NumPy arrays or tensors."""

import numpy as np

from detspec.implementations._arrays import ArrayOrTensor, like
from detspec.implementations._checks import check_choice, check_count, check_range, check_shapes
from detspec.implementations.precision.columns import Side
from detspec.implementations.precision.engine import Match, Rules, find_hits

__all__ = ["match_detections", "precision_envelope", "precision_recall_curve"]


def rules_at(iou_threshold: float, match: Match) -> Rules:
    """Of objects with equal IoU, COCO takes the last and VOC the first."""
    check_range("iou_threshold", iou_threshold, 0, 1)
    check_choice("match", match, ("best_unmatched", "best_then_check"))
    return Rules(
        (iou_threshold,), match=match, gt_tie="last" if match == "best_unmatched" else "first"
    )


def match_detections(
    boxes: ArrayOrTensor,
    scores: ArrayOrTensor,
    labels: ArrayOrTensor,
    target_boxes: ArrayOrTensor,
    target_labels: ArrayOrTensor,
    iou_threshold: float,
    *,
    match: Match = "best_unmatched",
) -> ArrayOrTensor:
    """Whether each prediction of one image is a hit, as (N,) bool in the order of `boxes`.

    `best_unmatched` is COCO's rule and `best_then_check` is VOC's. Of equal scores, the lower
    index goes first. A box that is not finite misses, and a NaN score is an error.
    """
    check_shapes(
        boxes=(boxes, ("N", 4)),
        scores=(scores, ("N",)),
        labels=(labels, ("N",)),
        target_boxes=(target_boxes, ("M", 4)),
        target_labels=(target_labels, ("M",)),
    )
    rules = rules_at(iou_threshold, match)
    found, objects = (
        Side(name, tuple(image), any_boxes=True).table([image])
        for name, image in (
            ("predictions", {"boxes": boxes, "scores": scores, "labels": labels}),
            ("targets", {"boxes": target_boxes, "labels": target_labels}),
        )
    )
    hits = find_hits(found, objects, rules)

    order = np.lexsort((-found["scores"], found["labels"]))
    firsts = found["labels"][order].searchsorted(hits.labels)
    is_hit = np.zeros(len(order), bool)
    for first, start, count in zip(firsts, hits.starts, hits.found[-1, :, 0, 0], strict=False):
        is_hit[order[first + hits.ranks[0, 0, start : start + count] - 1]] = True
    return like(is_hit, boxes)


def precision_recall_curve(
    hits: ArrayOrTensor, objects: int
) -> tuple[ArrayOrTensor, ArrayOrTensor]:
    """Precision and recall in float64 after each entry of `hits`, which falls by score."""
    check_shapes(hits=(hits, ("N",)))
    found = np.cumsum(hits != 0 if isinstance(hits, np.ndarray) else (hits != 0).cpu().numpy())
    check_range("objects", check_count("objects", objects), int(found.max(initial=1)))
    return like(found / np.arange(1, len(found) + 1), hits), like(found / objects, hits)


def precision_envelope(precisions: ArrayOrTensor) -> ArrayOrTensor:
    """At each rank, the best precision at that rank or a later one. A NaN spreads to the front."""
    check_shapes(precisions=(precisions, ("N",)))
    if isinstance(precisions, np.ndarray):
        return np.maximum.accumulate(precisions[::-1])[::-1].copy()
    return precisions.flip(0).cummax(0).values.flip(0)
