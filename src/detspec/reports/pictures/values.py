"""Finding arrays in nested values, and where two answers differ."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from detspec.spec.core.dtypes import Array

# A picture gives no verdict. It marks the worst error and those of its order, to leave out noise.
_SHARE_OF_THE_WORST = 0.01


def as_floats(value: Any) -> Array:
    return np.asarray(value).astype(np.float64)


def is_indices(value: Any) -> bool:
    """`Returns.read` gives indices as lists of integers, and every other number in an array."""
    return isinstance(value, list) and all(type(item) is int for item in value)


def leaves(value: Any, path: str = "") -> Iterator[tuple[str, Array]]:
    """Each array and each number, with the path to it."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from leaves(item, f"{path}.{key}" if path else str(key))
    elif isinstance(value, np.ndarray | np.generic | int | float) or is_indices(value):
        yield path, as_floats(value)
    elif isinstance(value, list | tuple):
        for index, item in enumerate(value):
            yield from leaves(item, f"{path}[{index}]")


def errors(expected: Array, actual: Array) -> Array:
    """Relative above 1 and absolute below. An expected NaN stands for any answer."""
    relative = np.abs(actual - expected) / np.maximum(np.abs(expected), 1)
    agree = (actual == expected) | np.isnan(expected)
    return np.where(agree, 0, np.where(np.isnan(relative), np.inf, relative))


def notable(error: Array, worst: float) -> Array:
    return (error > 0) & (error >= _SHARE_OF_THE_WORST * worst)
