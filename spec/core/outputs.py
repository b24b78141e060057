"""Reading what a subject returned.

Standalone tests embed the source of these functions, so they use nothing but NumPy and each other.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from detspec.spec.core.domain import Case
from detspec.spec.core.dtypes import Array


@dataclass(frozen=True)
class Returns:
    description: str
    read: Callable[..., Any]
    """Takes the subject's output. Raises ValueError or TypeError if it is malformed."""
    options: Callable[[Case], Mapping[str, Any]]
    """The keyword arguments of `read` for a case."""
    role: Literal["values", "corners"] = "values"
    """Corners are drawn as boxes."""


def as_array(value: Any) -> Array:
    if hasattr(value, "detach"):
        value = value.detach().cpu()
        value = value.float() if "bfloat" in str(value.dtype) else value
    elif isinstance(value, list | tuple):
        value = [as_array(item) for item in value]
    array = np.asarray(value)
    return array.astype(np.float64) if array.dtype == object and value is not None else array


def read_array(output: Any, shape: tuple[int, ...]) -> Array:
    array = as_array(output)
    if array.size == 0 and 0 in shape:
        return np.zeros(shape)
    if array.shape != shape or not np.can_cast(array.dtype, np.float64):
        raise ValueError(f"expected numbers of shape {shape}, got {array.dtype} {array.shape}")
    return array if array.dtype == np.float32 else array.astype(np.float64)


def read_indices(output: Any) -> list[int]:
    array = as_array(output)
    if array.ndim == 1 and array.dtype.kind in "iu":
        return [*array.tolist()]
    if array.size and (array.ndim != 1 or array.dtype.kind != "f" or (array % 1).any()):
        raise ValueError(f"expected a vector of indices, got {array.dtype} {array.shape}")
    return [int(index) for index in array.ravel()]


def array_of(
    description: str,
    shape: Callable[[Case], tuple[int, ...]],
    role: Literal["values", "corners"] = "values",
) -> Returns:
    return Returns(description, read_array, lambda case: {"shape": shape(case)}, role)


INDICES = Returns("the indices of the kept boxes", read_indices, lambda case: {})
