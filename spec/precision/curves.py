"""From one class's hits and misses to the values that its AP may take."""

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from detspec.reference import precision as reference
from detspec.spec.core.axes import UNSPECIFIED, Conventions
from detspec.spec.core.bounded import Bounded, Interval
from detspec.spec.core.dtypes import FLOAT32, Array, Dtype
from detspec.spec.core.verdicts import Rule, tags
from detspec.spec.precision import table
from detspec.spec.precision.outcomes import Outcomes, Ranks

FOLLOWS_THE_CURVE = Rule(
    "follows-the-precision-recall-curve",
    "AP is the area under each class's precision envelope, "
    "averaged over the classes that have an object.",
)
HARD_CASES = (
    "a perfect detector",
    "an empty image",
    "an absent class",
    "a contested object",
    "tied objects",
    "tied scores",
    "an IoU on the threshold",
)

_MOST_CLASSES_SHOWN, _MOST_RANKS_SHOWN = 3, 12

type Classes = Mapping[int, tuple[int, set[Ranks]]]
"""By label: the number of objects, and the legal rankings."""


def reached(outcomes: Outcomes, perfect: bool) -> frozenset[str]:
    return tags(
        a_perfect_detector=perfect,
        an_empty_image=table.has_empty_image(outcomes.scene.case),
        an_absent_class=table.has_absent_class(outcomes.scene.case),
        a_contested_object=outcomes.contested,
        tied_objects=outcomes.tied_objects,
        tied_scores=outcomes.tied_scores,
        an_IoU_on_the_threshold=outcomes.on_threshold,
        an_excused_prediction=outcomes.excused,
    )


def around(ends: ArrayLike, terms: int, dtype: Dtype) -> Interval:
    """The range of means whose lowest and highest exact values are `ends[0]` and `ends[1]`.

    They are ratios of counts, summed in float32 and perhaps rounded to a coarser dtype.
    """
    values = np.asarray(ends, np.float64)
    parts = np.repeat(values[..., None] / terms, terms, axis=-1)
    summed = Bounded.rounded(parts, FLOAT32).total()[..., 0]
    legal = summed.interval() | Bounded.rounded(values, dtype).interval(0)
    return legal[0] | legal[1]


def describe(classes: Classes) -> str:
    def one(label: int, objects: int, rankings: set[Ranks]) -> str:
        ranks = max(rankings)
        words = ["hit" if hit else "miss" for hit in ranks[:_MOST_RANKS_SHOWN]]
        listed = ", ".join(words + ["..."] * (len(ranks) > len(words))) or "none"
        counted = f"{objects} object{'s' * (objects > 1)}"
        return f"Class {label} has {counted}, and its predictions by falling score are: {listed}."

    shown = sorted(classes.items())[:_MOST_CLASSES_SHOWN]
    return " ".join(one(label, *ranked) for label, ranked in shown)


def plotted(
    rankings: Mapping[Any, tuple[Sequence[bool], int]], where: str = ""
) -> dict[str, list[tuple[float, float]]]:
    """The curve of each class that has an object, from its ranking by the reference."""
    curves = {}
    for label, (hits, objects) in rankings.items():
        if objects:
            precisions, recalls = reference.precision_recall_curve(hits, objects)
            points = zip(map(float, recalls), map(float, precisions), strict=True)
            curves[f"Precision against recall{where}, class {label}"] = list(points)
    return curves


def reference_matching(conventions: Conventions) -> reference.Matching:
    tie = conventions["gt_tie"]
    return reference.Matching(
        conventions["match"],
        conventions["iou_cmp"],
        conventions.get("pixel_offset", 0),
        "last" if tie == UNSPECIFIED else tie,
    )


def legal_areas(ranks: Ranks, objects: int, conventions: Conventions) -> tuple[float, ...]:
    """The AP, or both ends of its range."""
    if not any(ranks):
        return (0.0,)
    integration = conventions["integration"]
    # A recall can land on an inner point only if the number of objects shares a factor with 10.
    lands = integration in reference.STEPS and math.gcd(objects, 10) > 1
    return _areas(ranks, objects, integration, conventions["recall_grid"] if lands else "exact")


@lru_cache(maxsize=4096)
def _areas(ranks: Ranks, objects: int, integration: Any, grid: Any) -> tuple[float, ...]:
    """As the reference has them, but in floats. Which points a recall reaches stays exact."""
    found = np.cumsum(ranks)
    precisions = found / np.arange(1, len(ranks) + 1)
    if integration == "no_envelope":
        return (float(precisions @ ranks / objects),)
    heights = envelope(np.append(precisions, 0))
    if integration == "all_points":
        return (float(heights[:-1] @ ranks / objects),)
    if integration == "trapezoid":
        # The curve drops to 0 at the last recall reached, and is joined up by straight lines.
        recalls = np.concatenate([[0], found, found[-1:]]) / objects
        samples = np.interp(np.linspace(0, 1, 101), recalls, np.append(1, heights))
        return (float(np.trapezoid(samples, dx=1 / 100)),)
    needed = _hits_needed(objects, reference.STEPS[integration], grid)
    return tuple(heights[np.searchsorted(found, needed)].mean(axis=1).tolist())


def envelope(precisions: Array) -> Array:
    return np.maximum.accumulate(precisions[::-1])[::-1]


@lru_cache(maxsize=1024)
def _hits_needed(objects: int, steps: int, grid: Any) -> Array:
    """To reach each point: one row, or the fewest and the most if the grid is unspecified."""
    points = reference.recall_points(steps, "exact" if grid == UNSPECIFIED else grid)
    rows = [[math.ceil(point * objects) for point in points]]
    if grid == UNSPECIFIED:
        rows.append([0, *(math.floor(point * objects) + 1 for point in points[1:-1]), objects])
    return np.array(rows)
