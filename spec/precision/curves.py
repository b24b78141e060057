"""From one class's hits and misses to the values that its AP may take."""

import math
from collections.abc import Mapping, Sequence
from fractions import Fraction
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from detspec.reference import precision as reference
from detspec.spec.core.axes import UNSPECIFIED, Conventions
from detspec.spec.core.bounded import Bounded, Interval
from detspec.spec.core.dtypes import FLOAT32, Dtype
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

Classes: TypeAlias = Mapping[int, tuple[int, set[Ranks]]]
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
    if integration == "trapezoid":
        return (_trapezoids(ranks, objects),)
    if integration == "no_envelope":
        precisions, _ = reference.precision_recall_curve(ranks, objects)
        return (float(sum(p for p, hit in zip(precisions, ranks, strict=True) if hit) / objects),)
    if grid != UNSPECIFIED:
        return (float(reference.ranked_average_precision(ranks, objects, integration, grid)),)
    points = reference.recall_points(reference.STEPS[integration], "exact")
    return tuple(
        float(reference.sampled_precision(ranks, objects, either))
        for either in (points, _just_above(points, objects))
    )


def _just_above(points: Sequence[Fraction], objects: int) -> list[Fraction]:
    """The inner points, raised by too little to pass any recall that was above them."""
    nudge = Fraction(1, len(points) * objects)
    return [point + nudge if 0 < point < 1 else point for point in points]


def _trapezoids(ranks: Ranks, objects: int) -> float:
    """The curve drops to 0 at the last recall reached, and is joined up by straight lines."""
    precisions, recalls = reference.precision_recall_curve(ranks, objects)
    heights = reference.precision_envelope([Fraction(1), *precisions, Fraction(0)])
    corners = np.array([0, *recalls, recalls[-1]], float), np.array(heights, float)
    points = reference.recall_points(100, "float64")
    samples = np.interp(np.array(points, float), *corners)
    return float(np.trapezoid(samples, dx=1 / 100))
