"""The part of a domain that is about boxes."""

import math
from collections.abc import Callable

import numpy as np

from detspec.spec.core.domain import Case, Limit, Space, count_limits
from detspec.spec.core.dtypes import Array


def sides(corners: Array) -> Array:
    return np.asarray(corners[..., 2:] - corners[..., :2])


def geometry_limits(corners: Callable[[Case], Array]) -> tuple[Limit, ...]:
    """`corners` gives all of a case's boxes, in any shape that ends in 4."""
    return (
        Limit(
            "min_coordinate",
            -32.0,
            "the lowest coordinate",
            lambda case: corners(case).min(initial=np.inf),
            narrower=(0,),
        ),
        Limit(
            "max_coordinate",
            8192.0,
            "the highest coordinate",
            lambda case: corners(case).max(initial=-np.inf),
            narrower=(4096, 1024),
        ),
        Limit(
            "min_side",
            0.0,
            "the shortest side; 1 leaves out normalised boxes",
            lambda case: sides(corners(case)).min(initial=np.inf),
            narrower=(1,),
            widest=0,
        ),
        Limit(
            "zero_area",
            True,
            "whether a box may have no area",
            lambda case: bool((sides(corners(case)) == 0).any()),
            narrower=(False,),
        ),
    )


def box_count_limits(*fields: str, axis: int = 0, most: int = 3000) -> tuple[Limit, ...]:
    return count_limits(
        "boxes", lambda case: [case[f].shape[axis] for f in fields], 0, most, narrower=(1000, 64)
    )


def coordinate_range(space: Space) -> tuple[float, float]:
    return (
        max(space["min_coordinate"], space.dtype.lowest),
        min(space["max_coordinate"], space.dtype.highest),
    )


def inside(corners: Array, space: Space) -> Array:
    """Which boxes lie in the domain once they are rounded."""
    rounded = space.dtype.round(corners)
    low, high = coordinate_range(space)
    shortest = sides(rounded).min(axis=-1)
    fits = ((low <= corners) & (np.maximum(rounded, corners) <= high)).all(axis=-1)
    least = max(space["min_side"], 0 if space["zero_area"] else math.ulp(0))
    return np.asarray(fits & (shortest >= least))
