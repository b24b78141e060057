"""Panoptic quality, with things, stuff, void and crowd."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from detspec.implementations._arrays import Array, ArrayOrTensor
from detspec.implementations._checks import check_count, check_shapes
from detspec.implementations.masks._panoptic_cpu import count_pairs
from detspec.implementations.masks._reading import labels_on_host
from detspec.implementations.masks.semantic import mean_of_scored

__all__ = [
    "PanopticStatistics",
    "panoptic_batch_statistics",
    "panoptic_quality",
    "panoptic_statistics",
]

type _Segment = tuple[int, int | None]
"""A class and an instance. The instance None stands for all the crowd of the class."""
_VOID: _Segment = (-1, None)


@dataclass(frozen=True, eq=False)
class PanopticStatistics:
    """For each class, the summed IoU of its matches and three counts. Images add up with +."""

    iou: Array
    true_positives: Array
    false_positives: Array
    false_negatives: Array

    @classmethod
    def zeros(cls, num_classes: int) -> "PanopticStatistics":
        return cls(np.zeros(num_classes), *np.zeros((3, num_classes), np.int64))

    def __add__(self, other: "PanopticStatistics") -> "PanopticStatistics":
        check_shapes(self=(self.iou, ("K",)), other=(other.iou, ("K",)))
        return PanopticStatistics(*map(np.add, vars(self).values(), vars(other).values()))

    def per_class(self) -> dict[str, Array]:
        """PQ, SQ and RQ: NaN where nothing was counted. SQ is 0 for a class with no match."""
        weight = self.true_positives + (self.false_positives + self.false_negatives) / 2
        weight[weight == 0] = np.nan
        matches = np.where(weight > 0, self.true_positives.clip(1), np.nan)
        return {
            "PQ": self.iou / weight,
            "SQ": self.iou / matches,
            "RQ": self.true_positives / weight,
        }

    def summary(self, classes: Any = slice(None)) -> dict[str, float]:
        """The means of `per_class` over all classes, or over those that `classes` indexes."""
        return {name: mean_of_scored(one[classes]) for name, one in self.per_class().items()}


def panoptic_statistics(
    prediction: ArrayOrTensor,
    target: ArrayOrTensor,
    prediction_classes: Mapping[int, int],
    target_classes: Mapping[int, int],
    num_classes: int,
    *,
    crowd: Collection[int] = (),
) -> PanopticStatistics:
    """The statistics of one image in COCO's form: two (H, W) maps of segment ids, with 0 for void.

    The mappings give each id's class, from 0 to `num_classes` - 1. `crowd` lists true ids. An id
    that is in a map or in its mapping, but not in both, is a ValueError.
    """
    check_shapes(target=(target, ("H", "W")), prediction=(prediction, ("H", "W")))
    statistics = PanopticStatistics.zeros(check_count("num_classes", num_classes))
    maps = labels_on_host("prediction", prediction), labels_on_host("target", target)
    rows = count_pairs(*(ids[..., None] for ids in maps))
    if unknown := set(crowd) - target_classes.keys():
        raise ValueError(f"the crowd segment {min(unknown)} is not listed for the target")
    found = _segments("prediction", {row[0] for row in rows}, prediction_classes, num_classes, ())
    true = _segments("target", {row[1] for row in rows}, target_classes, num_classes, crowd)
    _add_image(statistics, [(found[p], true[t], pixels) for p, t, pixels in rows])
    return statistics


def _segments(
    name: str, ids: set[int], classes: Mapping[int, int], num_classes: int, crowd: Collection[int]
) -> dict[int, _Segment]:
    if 0 in classes:
        raise ValueError(f"the {name} lists a segment with the id 0, which marks void")
    if unlisted := ids - classes.keys() - {0}:
        raise ValueError(f"the {name} has pixels of segment {min(unlisted)}, which is not listed")
    if unused := classes.keys() - ids:
        raise ValueError(f"the {name} lists segment {min(unused)}, which has no pixel")
    for one, label in classes.items():
        if not 0 <= label < num_classes:
            raise ValueError(
                f"segment {one} of the {name} has class {label}, not 0 to {num_classes - 1}"
            )
    segments = {one: (label, None if one in crowd else one) for one, label in classes.items()}
    return segments | {0: _VOID}


def panoptic_quality(
    predictions: ArrayOrTensor,
    targets: ArrayOrTensor,
    things: Collection[int],
    stuffs: Collection[int],
    *,
    crowd_ids: Collection[int] = (),
) -> float:
    """The mean PQ of `panoptic_batch_statistics`, or NaN if there is nothing to count."""
    statistics = panoptic_batch_statistics(
        predictions, targets, things, stuffs, crowd_ids=crowd_ids
    )
    return statistics.summary()["PQ"]


def panoptic_batch_statistics(
    predictions: ArrayOrTensor,
    targets: ArrayOrTensor,
    things: Collection[int],
    stuffs: Collection[int],
    *,
    crowd_ids: Collection[int] = (),
) -> PanopticStatistics:
    """The statistics of (B, H, W, 2) maps that hold a category and an instance id for each pixel.

    The classes are `things`, then `stuffs`, each in rising order. Any other category is void. The
    instance ids of stuff mean nothing. A true thing whose instance id is in `crowd_ids` is a crowd.
    """
    shape = ("B", "H", "W", 2)
    check_shapes(targets=(targets, shape), predictions=(predictions, shape))
    things, stuffs, crowd_ids = (set(map(int, ids)) for ids in (things, stuffs, crowd_ids))
    if both := things & stuffs:
        raise ValueError(f"category {min(both)} is in both things and stuffs")
    classes = {category: index for index, category in enumerate(sorted(things) + sorted(stuffs))}

    def segment(category: int, instance: int, crowd: Collection[int] = ()) -> _Segment:
        if category in things:
            return classes[category], None if instance in crowd else instance
        return (classes[category], 0) if category in stuffs else _VOID

    statistics = PanopticStatistics.zeros(len(classes))
    maps = labels_on_host("predictions", predictions), labels_on_host("targets", targets)
    for prediction, target in zip(*maps, strict=True):
        rows = count_pairs(prediction, target)
        _add_image(
            statistics, [(segment(a, b), segment(c, d, crowd_ids), n) for a, b, c, d, n in rows]
        )
    return statistics


def _add_image(
    statistics: PanopticStatistics, overlaps: Iterable[tuple[_Segment, _Segment, int]]
) -> None:
    """`overlaps` holds a predicted segment, a true one and some pixels that they share."""
    found: dict[_Segment, int] = {}
    true: dict[_Segment, int] = {}
    on_void: dict[_Segment, int] = {}
    on_crowd: dict[_Segment, int] = {}
    shared: dict[tuple[_Segment, _Segment], int] = {}
    for prediction, target, pixels in overlaps:
        found[prediction] = found.get(prediction, 0) + pixels
        if target is _VOID:
            on_void[prediction] = on_void.get(prediction, 0) + pixels
        elif target[1] is not None:
            true[target] = true.get(target, 0) + pixels
            if prediction[0] == target[0]:
                shared[prediction, target] = shared.get((prediction, target), 0) + pixels
        elif prediction[0] == target[0]:
            on_crowd[prediction] = on_crowd.get(prediction, 0) + pixels
    found.pop(_VOID, None)
    # A segment can match only once, so it is struck off when it does.
    for (prediction, target), pixels in shared.items():
        if prediction in found and target in true:
            union = found[prediction] + true[target] - pixels - on_void.get(prediction, 0)
            if 2 * pixels > union:
                statistics.iou[target[0]] += pixels / union
                statistics.true_positives[target[0]] += 1
                del found[prediction], true[target]
    for label, _ in true:
        statistics.false_negatives[label] += 1
    for prediction, area in found.items():
        if 2 * (on_void.get(prediction, 0) + on_crowd.get(prediction, 0)) <= area:
            statistics.false_positives[prediction[0]] += 1
