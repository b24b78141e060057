"""Feature maps to upsample."""

import math
from collections.abc import Callable

import numpy as np

from detspec.spec.core.domain import Case, Limit, count_limits
from detspec.spec.core.dtypes import Array
from detspec.spec.core.source import Source

_MOST_DRAWN = 7


def map_limits(channels: Callable[[Case], list[int]]) -> tuple[Limit, ...]:
    return (
        *count_limits("images", lambda case: [len(case["input"])], 1, 4, narrower=(1,)),
        *count_limits("channels", channels, 1, 64, narrower=(1,)),
    )


def counting(*shape: int) -> Array:
    """1, 2, 3, ..., starting again at 31, so that every dtype holds them and neighbours differ."""
    return np.arange(math.prod(shape)).reshape(shape) % 31 + 1.0


def values(source: Source, *shape: int) -> Array:
    """A pattern that tells cells apart, a constant, or a few drawn numbers repeated."""
    kind = source.choice(("counting", "integers", "reals", "constant"))
    if kind == "counting":
        return counting(*shape) / 8
    count = 1 if kind == "constant" else min(math.prod(shape), _MOST_DRAWN)
    drawn = [source.real(-2, 2) if kind == "reals" else source.integer(-3, 3) for _ in range(count)]
    return np.resize(np.array(drawn, np.float64), shape)


def cell_name(*index: int) -> str:
    return f"The output at {list(index)}"
