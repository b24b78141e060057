"""Values as JSON and as Python source, without losing a bit."""

import math
from collections.abc import Callable, Iterator
from fractions import Fraction
from typing import Any

import numpy as np

from detspec.spec.core.dtypes import Array


def map_arrays(function: Callable[[Array], Any], value: Any) -> Any:
    """A copy of nested lists, tuples and dicts, with `function` applied to each array."""
    if isinstance(value, np.ndarray):
        return function(value)
    if isinstance(value, dict):
        return {key: map_arrays(function, item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(map_arrays(function, item) for item in value)
    return value


def arrays_in(value: Any) -> Iterator[Any]:
    """Every array or tensor inside nested lists, tuples and dicts."""
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from arrays_in(item)
    elif hasattr(value, "shape"):
        yield value


def plain(value: Any, number: Callable[[Any], Any]) -> Any:
    """Nested lists and dicts of what `number` makes of each Python number."""
    if isinstance(value, np.ndarray | np.generic):
        value = (value if value.dtype.kind in "iub" else value.astype(np.float64)).tolist()
    if isinstance(value, dict):
        return {key: plain(item, number) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item, number) for item in value]
    return number(value) if isinstance(value, float | Fraction) else value


def short(number: float | Fraction) -> float | int:
    """Whole numbers without their point. Negative zero keeps its sign."""
    value = float(number)
    whole = value.is_integer() and abs(value) < 2**53 and repr(value) != "-0.0"
    return int(value) if whole else value


def to_json(value: Any) -> Any:
    """An array becomes its dtype, shape and data; a non-finite number becomes a string."""
    described = map_arrays(
        lambda array: {"dtype": array.dtype.name, "shape": array.shape, "data": array}, value
    )
    return plain(described, lambda number: number if math.isfinite(number) else str(number))


def to_text(value: Any) -> str:
    return str(plain(value, short))


class _Source(str):
    __repr__ = str.__str__


def to_source(value: Any, arrays: str = "numpy", device: str = "cpu") -> str:
    """An expression that rebuilds `value`, given `np` or `torch`."""

    def constructor(array: Array) -> _Source:
        name, data = array.dtype.name, to_text(array)
        if arrays == "torch":
            place = "" if device == "cpu" else f", device={device!r}"
            text = f"torch.tensor({data}, dtype=torch.{name}{place})"
        else:
            home = "ml_dtypes" if name == "bfloat16" else "np"
            text = f"np.array({data}, dtype={home}.{name})"
        return _Source(text if array.size else f"{text}.reshape({array.shape})")

    return repr(map_arrays(constructor, value))
