"""Average precision: match predictions to objects, rank them, and integrate the curve."""

import struct
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from itertools import accumulate
from typing import Any, Literal, TypeAlias

from detspec.reference.boxes import Box, iou
from detspec.reference.numbers import Real, exact
from detspec.reference.suppression import Comparison, by_falling_score, passes

__all__ = [
    "Matching",
    "average_precision",
    "precision_envelope",
    "precision_recall_curve",
    "ranked_average_precision",
]

Image: TypeAlias = Mapping[str, Any]
"""`boxes`, `labels` and, for predictions, `scores`."""
Integration: TypeAlias = Literal["all_points", "11_points", "101_points"]
RecallGrid: TypeAlias = Literal["exact", "float64", "float32"]

STEPS = {"11_points": 10, "101_points": 100}


@dataclass(frozen=True)
class Matching:
    """Which predictions are hits. The defaults are COCO's, without its cap."""

    match: Literal["best_unmatched", "best_then_check"] = "best_unmatched"
    iou_cmp: Comparison = ">="
    pixel_offset: int = 0
    gt_tie: Literal["last", "first"] = "last"

    def hits(self, boxes: Sequence[Box], objects: Sequence[Box], iou_threshold: Real) -> list[bool]:
        """For the predictions of one class in one image, given from the best score down."""
        taken: set[int] = set()
        hits = []
        for box in boxes:
            ious = {
                index: iou(box, target, self.pixel_offset)
                for index, target in enumerate(objects)
                if self.match == "best_then_check" or index not in taken
            }
            order = reversed(ious) if self.gt_tie == "last" else iter(ious)
            best = max(order, key=ious.__getitem__, default=None)
            if best is None or best in taken or not passes(ious[best], self.iou_cmp, iou_threshold):
                hits.append(False)
            else:
                hits.append(True)
                taken.add(best)
        return hits


COCO_MATCHING = Matching()


def precision_recall_curve(
    hits: Sequence[bool], objects: int
) -> tuple[list[Fraction], list[Fraction]]:
    """After each prediction: precision = hits / predictions, and recall = hits / objects."""
    found = list(accumulate(map(int, hits)))
    precisions = [Fraction(count, rank) for rank, count in enumerate(found, start=1)]
    return precisions, [Fraction(count, objects) for count in found]


def precision_envelope(precisions: Sequence[Fraction]) -> list[Fraction]:
    """At each rank, the best precision at that rank or a later one."""
    return list(accumulate(reversed(precisions), max))[::-1]


def _float32(value: float) -> float:
    return float(struct.unpack("f", struct.pack("f", value))[0])


@cache
def recall_points(steps: int, grid: RecallGrid) -> Sequence[Fraction]:
    """0, 1/steps, ..., 1: exactly, or as NumPy's or torch's `linspace` rounds them."""
    points = []
    for i in range(steps + 1):
        point = nearest = i / steps
        if grid == "float64":
            point = i * (1 / steps)
        elif grid == "float32":  # torch counts from the nearer end
            step = _float32(1 / steps)
            point = _float32(i * step if 2 * i < steps else 1 - (steps - i) * step)
        # Libraries round the recall too, so the nearest float counts as the point itself.
        points.append(Fraction(i, steps) if point == nearest else Fraction(point))
    return tuple(points)


def sampled_precision(hits: Sequence[bool], objects: int, points: Sequence[Fraction]) -> Fraction:
    """The mean over `points` of the best precision at that recall or higher, or else 0."""
    precisions, recalls = precision_recall_curve(hits, objects)
    envelope = [*precision_envelope(precisions), Fraction(0)]
    return Fraction(sum(envelope[bisect_left(recalls, point)] for point in points), len(points))


def ranked_average_precision(
    hits: Sequence[bool],
    objects: int,
    integration: Integration = "all_points",
    recall_grid: RecallGrid = "exact",
) -> Fraction:
    """The AP of one class, from its hits and misses in the order of falling score."""
    if integration != "all_points":
        return sampled_precision(hits, objects, recall_points(STEPS[integration], recall_grid))
    envelope = precision_envelope(precision_recall_curve(hits, objects)[0])
    return Fraction(sum(p for p, hit in zip(envelope, hits, strict=True) if hit), objects)


def _of_class(image: Image, key: str, label: Real) -> list[Any]:
    pairs = zip(exact(image[key]), exact(image["labels"]), strict=True)
    return [value for value, own in pairs if own == label]


def average_precision(
    predictions: Sequence[Image],
    targets: Sequence[Image],
    iou_threshold: Real,
    *,
    integration: Integration = "all_points",
    recall_grid: RecallGrid = "exact",
    matching: Matching = COCO_MATCHING,
    max_dets: int | None = None,
) -> Fraction:
    """The mean AP of the classes that have an object.

    `max_dets` keeps only that many predictions of each class in each image. Of equal scores, the
    earlier image ranks first, and then the lower index.
    """
    per_class = []
    for label in {label for target in targets for label in exact(target["labels"])}:
        scores, hits, objects = [], [], 0
        for prediction, target in zip(predictions, targets, strict=True):
            own_scores, boxes = (_of_class(prediction, key, label) for key in ("scores", "boxes"))
            truth = _of_class(target, "boxes", label)
            order = by_falling_score(own_scores)[:max_dets]
            scores += [own_scores[index] for index in order]
            hits += matching.hits([boxes[index] for index in order], truth, exact(iou_threshold))
            objects += len(truth)
        ranked = [hits[index] for index in by_falling_score(scores)]
        per_class.append(ranked_average_precision(ranked, objects, integration, recall_grid))
    if not per_class:
        raise ValueError("targets must hold at least one object")
    return Fraction(sum(per_class), len(per_class))
