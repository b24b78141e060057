"""Average precision: match predictions to objects, rank them, and integrate the curve."""

import math
import struct
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from itertools import accumulate
from typing import Any, Literal, NamedTuple

from detspec.reference.boxes import Box, area, intersection_area, iou
from detspec.reference.masks import foreground
from detspec.reference.numbers import Real, exact
from detspec.reference.suppression import Comparison, by_falling_score, passes

__all__ = [
    "Matching",
    "average_precision",
    "match_detections",
    "precision_envelope",
    "precision_recall_curve",
    "ranked_average_precision",
]

type Image = Mapping[str, Any]
"""`boxes`, `labels` and, for predictions, `scores`. Both may have `masks`, and targets may have
`iscrowd`, `difficult` and `area`."""
type Integration = Literal["all_points", "11_points", "101_points"]
type Grid = Literal["exact", "float64", "float32"]
type Kind = Literal["counted", "difficult", "ignored", "crowd"]
"""Only a counted object can be found or missed. A difficult one competes with those for
predictions, and the last two get what is left. Difficult objects and crowds are never used up."""
type Outcome = bool | None
"""A hit, a miss, or neither."""

STEPS = {"11_points": 10, "101_points": 100}


def overlap(shared: Real, predicted: Real, target: Real, is_crowd: bool) -> Real:
    """From three areas: the IoU or, with a crowd, the share of the prediction that lies in it."""
    return shared and Fraction(shared, predicted if is_crowd else predicted + target - shared)


@dataclass(frozen=True)
class Matching:
    """Which predictions are hits. The defaults are COCO's, without its cap."""

    match: Literal["best_unmatched", "best_then_check"] = "best_unmatched"
    iou_cmp: Comparison = ">="
    pixel_offset: int = 0
    gt_tie: Literal["last", "first"] = "last"

    def outcomes(
        self, ious: Sequence[Sequence[Real]], kinds: Sequence[Kind], iou_threshold: Real
    ) -> Iterator[Outcome]:
        """`ious` has a row for each prediction of one class in one image, from the best down."""
        taken: set[int] = set()

        def choose(row: Sequence[Real], *among: Kind) -> int | None:
            pool = [index for index, kind in enumerate(kinds) if kind in among]
            if self.match == "best_unmatched":
                pool = [index for index in pool if index not in taken]
            order = pool[::-1] if self.gt_tie == "last" else pool
            best = max(order, key=row.__getitem__, default=None)
            if best is None or best in taken or not passes(row[best], self.iou_cmp, iou_threshold):
                return None
            return best

        for row in ious:
            best = choose(row, "counted", "difficult")
            if best is None:
                best = choose(row, "ignored", "crowd")
            if best is None:
                yield False
            else:
                yield True if kinds[best] == "counted" else None
                if kinds[best] in ("counted", "ignored"):
                    taken.add(best)

    def hits(self, boxes: Sequence[Box], objects: Sequence[Box], iou_threshold: Real) -> list[bool]:
        """For the predictions of one class in one image, given from the best score down."""
        ious = [[iou(box, target, self.pixel_offset) for target in objects] for box in boxes]
        return [*map(bool, self.outcomes(ious, ["counted"] * len(objects), iou_threshold))]


COCO_MATCHING = Matching()


def match_detections(
    boxes: Sequence[Box],
    scores: Sequence[Real],
    labels: Sequence[int],
    target_boxes: Sequence[Box],
    target_labels: Sequence[int],
    iou_threshold: Real,
    *,
    matching: Matching = COCO_MATCHING,
) -> list[bool]:
    """Whether each prediction of one image is a hit. Of equal scores, the lower index is first."""
    boxes, labels, target_boxes, target_labels = exact([boxes, labels, target_boxes, target_labels])
    hits: dict[int, bool] = {}
    for label in set(labels):
        order = [index for index in by_falling_score(exact(scores)) if labels[index] == label]
        objects = [
            box for box, own in zip(target_boxes, target_labels, strict=True) if own == label
        ]
        found = matching.hits([boxes[index] for index in order], objects, exact(iou_threshold))
        hits.update(zip(order, found, strict=True))
    return [hits[index] for index in range(len(boxes))]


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


def float32(value: float) -> float:
    return float(struct.unpack("f", struct.pack("f", value))[0])


@cache
def spaced(start: Real, end: Real, steps: int, grid: Grid) -> Sequence[Fraction]:
    """From `start` to `end` in equal steps: exactly, or as NumPy's or torch's `linspace` rounds."""
    rounded = float32 if grid == "float32" else float
    first, last = rounded(float(start)), rounded(float(end))
    step = rounded(rounded(last - first) / steps)
    points = []
    for i in range(steps + 1):
        meant = start + Fraction(i, steps) * (end - start)
        from_the_end = 2 * i >= steps if grid == "float32" else i == steps
        point = rounded(last - (steps - i) * step if from_the_end else first + i * step)
        # Libraries round what they compare with it too, so the nearest float counts as the point.
        points.append(meant if grid == "exact" or point == float(meant) else Fraction(point))
    return tuple(points)


def recall_points(steps: int, grid: Grid) -> Sequence[Fraction]:
    return spaced(0, 1, steps, grid)


def sampled_precision(hits: Sequence[bool], objects: int, points: Sequence[Fraction]) -> Fraction:
    """The mean over `points` of the best precision at that recall or higher, or else 0."""
    precisions, recalls = precision_recall_curve(hits, objects)
    envelope = [*precision_envelope(precisions), Fraction(0)]
    return Fraction(sum(envelope[bisect_left(recalls, point)] for point in points), len(points))


def ranked_average_precision(
    hits: Sequence[bool],
    objects: int,
    integration: Integration = "all_points",
    recall_grid: Grid = "exact",
) -> Fraction:
    """The AP of one class, from its hits and misses in the order of falling score."""
    if integration != "all_points":
        return sampled_precision(hits, objects, recall_points(STEPS[integration], recall_grid))
    envelope = precision_envelope(precision_recall_curve(hits, objects)[0])
    return Fraction(sum(p for p, hit in zip(envelope, hits, strict=True) if hit), objects)


class Group(NamedTuple):
    """One class in one image, with its predictions from the best score down."""

    scores: Sequence[Real]
    areas: Sequence[Real]
    box_areas: Sequence[Real]
    ious: Sequence[Sequence[Real]]
    kinds: Sequence[Kind]
    object_areas: Sequence[Real]


def _rows(image: Image, label: Real) -> list[dict[str, Any]]:
    """What an image says of each of its boxes of one class."""
    keys = image.keys() & {"boxes", "scores", "iscrowd", "difficult", "area"}
    indices = (index for index, own in enumerate(exact(image["labels"])) if own == label)
    return [{"index": i} | {key: exact(image[key][i]) for key in keys} for i in indices]


def _group(
    prediction: Image, target: Image, label: Real, offset: int, masks: bool, difficult: Kind
) -> Group:
    found, objects = _rows(prediction, label), _rows(target, label)
    found.sort(key=lambda row: -row["scores"])
    for image, rows in ((prediction, found), (target, objects)):
        for row in rows:
            row["pixels"] = foreground(image["masks"][row["index"]]) if masks else None
            row["size"] = len(row["pixels"]) if masks else area(row["boxes"], offset)

    def shared(a: Image, b: Image) -> Real:
        if masks:
            return len(a["pixels"] & b["pixels"])
        return intersection_area(a["boxes"], b["boxes"], offset)

    return Group(
        [a["scores"] for a in found],
        [a["size"] for a in found],
        [area(a["boxes"], offset) for a in found],
        [
            [overlap(shared(a, b), a["size"], b["size"], bool(b.get("iscrowd"))) for b in objects]
            for a in found
        ],
        [
            "crowd" if b.get("iscrowd") else difficult if b.get("difficult") else "counted"
            for b in objects
        ],
        [b.get("area", b["size"]) for b in objects],
    )


def groups_by_class(
    predictions: Sequence[Image],
    targets: Sequence[Image],
    pixel_offset: int = 0,
    *,
    masks: bool = False,
    difficult: Kind = "difficult",
) -> dict[Real, list[Group]]:
    """For each label of the targets, its group in each image."""
    images = list(zip(predictions, targets, strict=True))
    labels = sorted({label for target in targets for label in exact(target["labels"])})
    return {
        label: [_group(*image, label, pixel_offset, masks, difficult) for image in images]
        for label in labels
    }


def ranking(
    groups: Sequence[Group],
    iou_threshold: Real,
    matching: Matching = COCO_MATCHING,
    max_dets: int | None = None,
    area_range: tuple[Real, Real] = (0, math.inf),
) -> tuple[list[bool], int]:
    """One class's hits and misses by falling score, and its number of objects.

    `max_dets` keeps only that many predictions in each image. Objects outside the closed
    `area_range` are ignored, and so are misses outside it. Of equal scores, the earlier image
    ranks first, and then the lower index.
    """
    least, most = area_range
    scores, hits, objects = [], [], 0
    for group in groups:
        kinds: list[Kind] = [
            "ignored" if kind == "counted" and not least <= size <= most else kind
            for kind, size in zip(group.kinds, group.object_areas, strict=True)
        ]
        objects += kinds.count("counted")
        for index, hit in enumerate(matching.outcomes(group.ious[:max_dets], kinds, iou_threshold)):
            if hit or (hit is not None and least <= group.areas[index] <= most):
                scores.append(group.scores[index])
                hits.append(hit)
    return [hits[index] for index in by_falling_score(scores)], objects


def average_precision(
    predictions: Sequence[Image],
    targets: Sequence[Image],
    iou_threshold: Real,
    *,
    integration: Integration = "all_points",
    recall_grid: Grid = "exact",
    matching: Matching = COCO_MATCHING,
    max_dets: int | None = None,
    difficult: Literal["difficult", "ignored"] = "difficult",
) -> Fraction:
    """The mean AP of the classes that have a counted object.

    `difficult` is the `Kind` of the objects that have that flag. See `ranking` for the rest.
    """
    classes = groups_by_class(predictions, targets, matching.pixel_offset, difficult=difficult)
    rankings = (ranking(own, exact(iou_threshold), matching, max_dets) for own in classes.values())
    per_class = [
        ranked_average_precision(hits, objects, integration, recall_grid)
        for hits, objects in rankings
        if objects
    ]
    if not per_class:
        raise ValueError("targets must hold at least one object")
    return Fraction(sum(per_class), len(per_class))
