"""From one class's hits and misses to the values that its AP may take."""

from collections.abc import Sequence
from fractions import Fraction
from functools import lru_cache
from typing import Any

import numpy as np

from detspec.reference import precision as reference
from detspec.spec.core.axes import UNSPECIFIED, Conventions
from detspec.spec.precision.outcomes import Ranks


def legal_areas(ranks: Ranks, objects: int, conventions: Conventions) -> tuple[float, ...]:
    """The AP, or both ends of its range."""
    if not any(ranks):
        return (0.0,)
    integration = conventions["integration"]
    # A recall can land on an inner point only if the number of objects shares a factor with 10.
    lands = integration in reference.STEPS and np.gcd(objects, 10) > 1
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
