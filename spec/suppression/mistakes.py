"""Recognised ways to get NMS wrong."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from detspec.spec.core.axes import Conventions
from detspec.spec.core.domain import Case
from detspec.spec.core.dtypes import Array
from detspec.spec.core.operation import Mistake
from detspec.spec.core.verdicts import Failure, Trial, Verdict
from detspec.spec.suppression.cases import has_ties
from detspec.spec.suppression.selection import DROPPED_FOR_A_REASON

Judge = Callable[[Trial, Conventions], Verdict]
Overlap = Callable[[Array, Array, Array], Array]
"""From the sides of the intersection, which may be negative, and the two areas."""

_CAPS = (100, 200, 256, 300, 500, 512, 1000, 1024, 2000, 2048)
_STRIDES = (640, 1000, 1024, 2048, 4096, 7680)
_CLOSE_CALL = 1e-3


def _shared(sides: Array) -> Array:
    return np.asarray(np.maximum(sides, 0).prod(axis=-1))


def _iou(sides: Array, a: Array, b: Array) -> Array:
    return np.asarray(_shared(sides) / (a + b - _shared(sides)))


def _unclamped(sides: Array, a: Array, b: Array, multiplied: bool = False) -> Array:
    """Where `shared > t * union` stands for the division, a negative union always suppresses."""
    shared = sides.prod(axis=-1)
    return np.where(multiplied & (shared > a + b), 2, shared / (a + b - shared))


def _either(first: Judge, second: Judge) -> Judge:
    def judge(trial: Trial, conventions: Conventions) -> Verdict:
        verdicts = first(trial, conventions), second(trial, conventions)
        return min(verdicts, key=lambda verdict: (bool(verdict.failure), verdict.undecided))

    return judge


def _greedy(overlap: Overlap = _iou, rivals: slice = slice(None), rising: bool = False) -> Judge:
    """Accepts the boxes that a greedy pass keeps if it compares each with the kept `rivals`."""

    def judge(trial: Trial, conventions: Conventions) -> Verdict:
        boxes, scores, limit = (trial.case[name] for name in ("boxes", "scores", "iou_threshold"))
        labels, offset = trial.case.get("labels", 0 * scores), conventions["pixel_offset"]
        areas = (boxes[:, 2:] - boxes[:, :2] + offset).prod(axis=1)
        kept = np.zeros(0, np.int64)
        unclear = has_ties(scores)
        for index in np.argsort(scores if rising else -scores):
            others = kept[labels[kept] == labels[index]][rivals]
            low = np.maximum(boxes[index, :2], boxes[others, :2])
            sides = np.minimum(boxes[index, 2:], boxes[others, 2:]) - low + offset
            values = overlap(sides, areas[index], areas[others])
            unclear |= not (np.isfinite(values) & (abs(values - limit) > _CLOSE_CALL)).all()
            kept = kept if (values > limit).any() else np.append(kept, index)
        if sorted(kept) == sorted(trial.output):
            return Verdict()
        return Verdict(undecided=True) if unclear else Verdict(Failure(DROPPED_FOR_A_REASON, ""))

    return judge


def mistakes() -> Iterator[Mistake]:
    yield Mistake(
        "The intersection is not clamped, so boxes that lie diagonally apart overlap.",
        "Clamp its width and its height to 0 before multiplying them.",
        judge=_either(_greedy(_unclamped), _greedy(partial(_unclamped, multiplied=True))),
    )
    yield Mistake(
        "The union counts the intersection twice.",
        "The union is area1 + area2 - intersection.",
        judge=_greedy(lambda sides, a, b: _shared(sides) / (a + b)),
    )
    divisions: dict[str, Overlap] = {
        "smaller": lambda sides, own, kept: _shared(sides) / np.minimum(own, kept),
        "lower-scored": lambda sides, own, kept: _shared(sides) / own,
        "higher-scored": lambda sides, own, kept: _shared(sides) / kept,
    }
    for which, overlap in divisions.items():
        words = f"The intersection is divided by the area of the {which} box."
        yield Mistake(words, "Divide by the union.", judge=_greedy(overlap))
    for which, rivals in (("last", slice(-1, None)), ("first", slice(1))):
        words = f"Only the {which} kept box suppresses."
        yield Mistake(words, "Compare each box with every kept box.", judge=_greedy(rivals=rivals))
    words, fix = "Boxes are taken from the lowest score up.", "Sort by falling score."
    yield Mistake(words, fix, judge=_greedy(rising=True))
    for cap in _CAPS:
        yield _only_the_first(cap)


def _only_the_first(cap: int) -> Mistake:
    def cut(case: Case) -> Case:
        return {name: case[name][:cap] for name in ("boxes", "scores", "labels") if name in case}

    fix = "Remove the limit, or restrict the domain with max_boxes."
    return Mistake(f"Only the first {cap} boxes are looked at.", fix, cut)


def class_mistakes() -> Iterator[Mistake]:
    fix = "Compare labels, or shift each class by more than the range of all coordinates."
    for stride in _STRIDES:
        words = f"Classes are shifted {stride} apart, which boxes can bridge."
        yield Mistake(words, fix, partial(_shifted, stride=stride))
    words = "Classes are shifted apart by the highest coordinate + 1, which negative ones bridge."
    yield Mistake(words, fix, lambda case: _shifted(case, case["boxes"].max(initial=-np.inf) + 1))


def _shifted(case: Case, stride: float) -> Case:
    return {"boxes": case["boxes"] + case["labels"][:, None] * stride, "labels": 0 * case["labels"]}
