"""Values as JSON and as Python source, without losing a bit."""

import math
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from detspec.spec.core.dtypes import Array
from detspec.spec.core.errors import UsageError

MOST_NUMBERS = 2**28
"""In one array that is read."""
MOST_EMPTY_ROWS = 2**20
"""They take no room in a file, but each becomes a list when the array is judged or shown."""
DEEPEST = 32
"""Lists and dicts within each other, and the dimensions of an array."""

NON_FINITE = ("nan", "inf", "-inf")
_FLOATS = ("float16", "bfloat16", "float32", "float64")
_WHOLE = ("bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64")
DTYPE_NAMES = _FLOATS + _WHOLE


def map_arrays(function: Callable[[Array], Any], value: Any) -> Any:
    """A copy of nested lists, tuples and dicts, with `function` applied to each array."""
    if isinstance(value, np.ndarray):
        return function(value)
    if isinstance(value, dict):
        return {key: map_arrays(function, item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        items = [map_arrays(function, item) for item in value]
        return items if isinstance(value, list) else getattr(value, "_make", tuple)(items)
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
        if value.dtype.kind in "iub":
            return value.tolist()
        value = value.astype(np.float64).tolist()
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
    if isinstance(value, np.ndarray):
        data = value if value.dtype.kind in "iub" else value.astype(np.float64)
        if not (finite := np.isfinite(data)).all():
            data = np.where(finite, data.astype(object), data.astype(str).astype(object))
        return {"dtype": value.dtype.name, "shape": list(value.shape), "data": data.tolist()}
    if isinstance(value, dict):
        return {key: to_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_json(item) for item in value]
    return plain(value, lambda number: number if math.isfinite(number) else str(number))


def from_json(value: Any, where: str = "the value") -> Any:
    """The inverse of `to_json`, but tuples come back as lists. Raises UsageError."""
    try:
        return decoded(value, where)
    except ValueError as error:
        raise UsageError(f"{error}.") from None


def decoded(value: Any, where: str, depth: int = 0) -> Any:
    """As `from_json`, with ValueError."""
    if depth > DEEPEST:
        raise ValueError(f"{where[:80]} is nested more than {DEEPEST} deep")
    if isinstance(value, dict):
        if "data" in value and ("dtype" in value or "shape" in value):
            return _decoded_array(value, where)
        return {key: decoded(item, f"{where}.{key}", depth + 1) for key, item in value.items()}
    if isinstance(value, list):
        if set(map(type, value)) <= {int, float}:
            return value
        return [decoded(item, f"{where}[{i}]", depth + 1) for i, item in enumerate(value)]
    return float(value) if value in NON_FINITE else value


def check_size(shape: Sequence[int], where: str) -> None:
    """Raises ValueError for an array that is too large to read."""
    if len(shape) > DEEPEST or math.prod(max(size, 1) for size in shape) > MOST_NUMBERS:
        raise ValueError(f"{where} has over {MOST_NUMBERS} numbers or {DEEPEST} dimensions")
    if 0 in shape and math.prod(shape[: shape.index(0)]) > MOST_EMPTY_ROWS:
        raise ValueError(f"{where} has over {MOST_EMPTY_ROWS} empty rows")


def _decoded_array(value: dict[str, Any], where: str) -> Any:
    name, shape = value.get("dtype"), value.get("shape")
    if name not in DTYPE_NAMES:
        raise ValueError(f"{where} has the dtype {name!r:.40}, not one of {DTYPE_NAMES}")
    if not isinstance(shape, list) or not all(type(size) is int and size >= 0 for size in shape):
        raise ValueError(f"{where} has the shape {shape!r:.40}, which is no list of sizes")
    check_size(shape, where)
    items = np.array(value["data"], object)
    nested = shape[: shape.index(0) + 1] if 0 in shape else shape
    if list(items.shape) not in (nested, [math.prod(shape)]):
        raise ValueError(f"{where} has the shape {shape}, but data of shape {list(items.shape)}")
    items = items.reshape(shape)
    if not set(map(type, items.flat)) <= {int, float}:
        for item in items.flat:
            special = type(item) is bool if name == "bool" else item in NON_FINITE
            if type(item) not in (int, float) and not special:
                raise ValueError(f"{where} holds {item!r:.40}, which is not a number")
    if name == "bfloat16":
        import ml_dtypes  # noqa: F401  (it teaches NumPy the name)
    try:
        with np.errstate(over="raise", invalid="raise"):
            array = (items.astype(np.float64) if name in _FLOATS else items).astype(name)
        if name in _FLOATS or (array == items).all():
            return array
    except (ArithmeticError, ValueError):
        pass
    raise ValueError(f"{where} holds a number that {name} cannot")


def to_text(value: Any) -> str:
    return str(plain(value, short))


class _Source(str):
    __repr__ = str.__str__


def to_source(value: Any, arrays: str = "numpy", device: str = "cpu", through: str = "") -> str:
    """An expression that rebuilds `value`, given `np` or `torch`, and the function `through`."""

    def constructor(array: Array) -> _Source:
        name, data = array.dtype.name, to_text(array)
        if arrays == "torch":
            place = "" if device == "cpu" else f", device={device!r}"
            text = f"torch.tensor({data}, dtype=torch.{name}{place})"
        else:
            home = "ml_dtypes" if name == "bfloat16" else "np"
            text = f"np.array({data}, dtype={home}.{name})"
        text = text if array.size else f"{text}.reshape({array.shape})"
        return _Source(f"{through}({text})" if through else text)

    return repr(map_arrays(constructor, value))
