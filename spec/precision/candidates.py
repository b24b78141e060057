"""What a scene is under any convention, and the objects that each prediction may hit."""

import pickle
from collections import defaultdict
from collections.abc import Mapping
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from detspec.reference import boxes as reference
from detspec.spec.core.axes import Conventions
from detspec.spec.core.bounded import SAFETY, Bounded
from detspec.spec.core.domain import Case
from detspec.spec.core.dtypes import Array, Dtype
from detspec.spec.precision import table
from detspec.spec.suppression.overlaps import every_formula_is_exact


class Candidate(NamedTuple):
    prediction: int
    row: int
    """The object's."""
    low: float
    high: float
    """The range of the IoU."""
    exact: tuple[float, float] | None
    """The intersection and the divisor, if no sensible formula rounds them and the divisor is
    2^n or 5 x 2^n. Then how a function rounds their quotient does not depend on n."""


class _Areas(NamedTuple):
    """Of pairs of a prediction and an object."""

    shared: Bounded
    divisor: Bounded
    exact: Array


def bits(chosen: Array) -> int:
    """A set of rows, with one bit for each."""
    return int.from_bytes(np.packbits(chosen, bitorder="little").tobytes(), "little")


def _where(chosen: Array, a: Bounded, b: Bounded) -> Bounded:
    return Bounded(np.where(chosen, a.value, b.value), np.where(chosen, a.error, b.error), a.dtype)


def _without_a_fifth(divisor: Array, dtype: Dtype) -> Array:
    """5 x 2^n becomes 4 x 2^n. A 16-bit format rounds fifths too coarsely to judge them."""
    return np.where(
        (np.frexp(divisor)[0] == 5 / 8) & (not dtype.is_coarse), divisor / 5 * 4, divisor
    )


class Scene:
    def __init__(self, case: Case, dtype: Dtype) -> None:
        self.case, self.dtype = case, dtype
        self.scores: list[float] = case["scores"].tolist()
        self.image: list[int] = case["image"].tolist()
        self._labels: list[int] = case["labels"].tolist()
        self._is_object, self._is_crowd = case["is_object"] == 1, table.flagged(case, "iscrowd")
        self.crowds, self.difficult = bits(self._is_crowd), bits(table.flagged(case, "difficult"))
        self.first_object = 0
        self.objects: dict[int, int] = defaultdict(int)
        """By label, as bits."""
        self.predictions: dict[int, list[int]] = defaultdict(list)
        """By label, image by image, from the best score down."""
        scores = np.where(self._is_object, 0, case["scores"])
        for row in np.lexsort((-scores, case["image"])).tolist():
            if self._is_object[row]:
                self.objects[self._labels[row]] |= 1 << row
                self.first_object = self.first_object or 1 << row
            else:
                self.predictions[self._labels[row]].append(row)
        self._candidates = cache(self._find_candidates)

    @staticmethod
    def of(case: Case, dtype: Dtype) -> "Scene":
        return _shared_scene(pickle.dumps(case), table.working_dtype(dtype))

    def counts(self, ignored: int = 0) -> dict[int, int]:
        """How many objects count, for each class that has any."""
        counted = ~(ignored | self.crowds | self.difficult)
        counts = {label: (rows & counted).bit_count() for label, rows in self.objects.items()}
        return {label: count for label, count in counts.items() if count}

    def candidates(self, conventions: Conventions) -> Mapping[int, list[Candidate]]:
        """By label. No other pair can reach a threshold."""
        offset = 0 if "masks" in self.case else conventions["pixel_offset"]
        return self._candidates(offset, conventions["eps"])

    def _find_candidates(self, offset: int, eps: float) -> Mapping[int, list[Candidate]]:
        lowest = self.case.get("iou_threshold", 0.5)
        group = self.case["labels"] * self.case["images"] + self.case["image"]
        objects = np.flatnonzero(self._is_object)
        predictions, index = np.nonzero(
            (group[:, None] == group[objects]) & ~self._is_object[:, None]
        )
        objects = objects[index]
        if "masks" not in self.case and lowest > 0:
            near = self._may_meet(predictions, objects, offset)
            predictions, objects = predictions[near], objects[near]
        found: dict[int, list[Candidate]] = defaultdict(list)
        if len(objects) == 0:
            return found

        if "masks" in self.case:
            shared, divisor, exact = self._mask_areas(predictions, objects)
        else:
            shared, divisor, exact = self._box_areas(predictions, objects, offset)
        iou = shared / divisor
        # The threshold is rounded too; boxes that are surely apart have an IoU of exactly 0.
        floor = self.dtype.unit * (iou.error > 0)
        legal = iou.interval(floor)
        if eps:
            legal |= (shared / (divisor + eps)).interval(floor)
        for i in np.flatnonzero(legal.high >= lowest).tolist():
            areas = (float(shared.value[i]), float(divisor.value[i])) if exact[i] else None
            row, low, high = int(predictions[i]), float(legal.low[i]), float(legal.high[i])
            found[self._labels[row]].append(Candidate(row, int(objects[i]), low, high, areas))
        return found

    def _may_meet(self, predictions: Array, objects: Array, offset: int) -> Array:
        """A prediction without area may give 0/0 at any distance, which some count as a hit."""
        boxes = Bounded.rows(self.case["boxes"], self.dtype)
        slack = SAFETY * boxes.error[:, :2]
        low, high = boxes.value[:, :2] - slack, boxes.value[:, 2:] + slack + offset
        close = (low[predictions] <= high[objects]) & (low[objects] <= high[predictions])
        thin = np.maximum(high - low - 4 * slack, 0).prod(axis=1) <= self.dtype.tiniest
        return np.asarray(close.all(axis=1) | thin[predictions] & (thin | self._is_crowd)[objects])

    def _box_areas(self, predictions: Array, objects: Array, offset: int) -> _Areas:
        boxes = Bounded.rows(self.case["boxes"], self.dtype)
        a, b = boxes[predictions].columns(), boxes[objects].columns()
        shared, own = reference.intersection_area(a, b, offset), reference.area(a, offset)
        divisor = _where(self._is_crowd[objects], own, own + reference.area(b, offset) - shared)
        exact = every_formula_is_exact(a, b, _without_a_fifth(divisor.value, self.dtype), offset)
        return _Areas(shared, divisor, exact & (divisor.value > 0))

    def _mask_areas(self, predictions: Array, objects: Array) -> _Areas:
        cells = self.case["masks"].reshape(len(self.scores), -1)
        counts, pixels = cells.sum(axis=1), self.case["zoom"] ** 2
        shared = (cells @ cells.T)[predictions, objects]
        divisor = counts[predictions] + (counts[objects] - shared) * ~self._is_crowd[objects]
        exact = np.frexp(_without_a_fifth(divisor * pixels, self.dtype))[0] == 0.5
        return _Areas(
            Bounded.rounded(shared * pixels, self.dtype),
            Bounded.rounded(divisor * pixels, self.dtype),
            exact,
        )


# A scene is judged under many conventions that differ only in what comes after the overlaps.
@lru_cache(maxsize=2)
def _shared_scene(case: bytes, dtype: Dtype) -> Scene:
    return Scene(pickle.loads(case), dtype)
