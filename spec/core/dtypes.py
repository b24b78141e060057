"""Number formats: what each can hold, and how finely."""

import importlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

type Array = NDArray[Any]


@dataclass(frozen=True)
class Dtype:
    name: str
    lowest: float
    highest: float
    bits: int = 0
    """Bits of the significand; 0 for integers and bool."""
    tiniest: float = 1.0
    """The smallest positive value."""

    @cached_property
    def is_float(self) -> bool:
        return self.bits > 0

    @cached_property
    def is_coarse(self) -> bool:
        return 0 < self.bits < 16

    @cached_property
    def real(self) -> "Dtype":
        """The format of the fractions that go with this one: scores, quotients."""
        return self if self.is_float else FLOAT32

    @cached_property
    def unit(self) -> float:
        """The largest relative error of one rounded operation."""
        return 2.0**-self.real.bits

    @cached_property
    def numpy(self) -> np.dtype[Any]:
        if self.name == "bfloat16":
            importlib.import_module("ml_dtypes")  # which teaches NumPy the name
        return np.dtype(self.name)

    def round(self, values: ArrayLike) -> Array:
        """The nearest values that this format holds, as float64."""
        inside = np.minimum(np.maximum(np.asarray(values, np.float64), self.lowest), self.highest)
        return (inside if self.is_float else np.rint(inside)).astype(self.numpy).astype(np.float64)


def _float(name: str) -> Dtype:
    info = np.finfo(name)
    return Dtype(
        name, float(info.min), float(info.max), info.nmant + 1, float(info.smallest_subnormal)
    )


def _integer(name: str) -> Dtype:
    # Cases are held as float64, which is exact up to 2^53.
    info = np.iinfo(name)
    return Dtype(name, max(info.min, -(2**53)), min(info.max, 2**53))


FLOAT32 = _float("float32")
FLOAT64 = _float("float64")
INT64 = _integer("int64")
_BFLOAT16_MAX = (2 - 2**-7) * 2.0**127

DTYPES = {
    dtype.name: dtype
    for dtype in (
        FLOAT32,
        FLOAT64,
        _float("float16"),
        Dtype("bfloat16", -_BFLOAT16_MAX, _BFLOAT16_MAX, bits=8, tiniest=2.0**-133),
        INT64,
        *map(_integer, ("int32", "int16", "int8", "uint8")),
        Dtype("bool", 0, 1),
    )
}
FLOATS = tuple(name for name, dtype in DTYPES.items() if dtype.is_float)
NUMBERS = tuple(name for name in DTYPES if name != "bool")
