"""Numbers that carry a rounding bound. Every tolerance in detspec comes from here.

A reference formula run on `Bounded` arrays gives each value together with how far a sensible
implementation in the dtype can stray from it: a running error analysis, one operation at a time.

In the 16-bit formats that bound would leave most cases undecided. There, numbers with bits to
spare start without error, and a sum or product that the format holds exactly adds none.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from detspec.reference.numbers import Real, Tracked
from detspec.spec.core.dtypes import FLOAT64, Array, Dtype

SAFETY = 4
"""Equivalent algebra rounds differently, so this many times the bound is accepted."""

_INCREASING: dict[str, Callable[[Array], Array]] = {
    "exp": np.exp,
    "log": np.log,
    "sqrt": np.sqrt,
    "atan": np.arctan,
}


@dataclass(frozen=True)
class Interval:
    """The values, element by element, that a right answer may take."""

    low: Array
    high: Array

    def __or__(self, other: "Interval") -> "Interval":
        return Interval(np.minimum(self.low, other.low), np.maximum(self.high, other.high))

    def __getitem__(self, index: Any) -> "Interval":
        return Interval(self.low[index], self.high[index])

    def holds(self, values: Array) -> Array:
        """Whether each value is legal. Where nothing is known, NaN is legal too."""
        unknown = np.isinf(self.low) & np.isinf(self.high)
        return np.asarray(((self.low <= values) & (values <= self.high)) | unknown)


class Bounded(Tracked):
    """An array of values, each with a bound on the rounding error gathered so far."""

    __array_ufunc__ = None  # so that `array * bounded` comes here

    def __init__(self, value: ArrayLike, error: ArrayLike, dtype: Dtype) -> None:
        self.value: Array = np.asarray(value, np.float64)
        self.error: Array = np.asarray(error, np.float64)
        self.dtype = dtype.real

    @staticmethod
    def exactly(values: ArrayLike, dtype: Dtype) -> "Bounded":
        return Bounded(values, np.zeros(np.shape(values)), dtype)

    @staticmethod
    def rounded(values: Array, dtype: Dtype) -> "Bounded":
        """Each entry starts with one rounding of itself."""
        return Bounded(values, dtype.unit * np.abs(values), dtype)

    @staticmethod
    def rows(values: Array, dtype: Dtype) -> "Bounded":
        """Each entry starts with one rounding of the largest along the last axis.

        That leaves room for going through another form, such as a box's centre and size.
        """
        largest = np.abs(values).max(axis=-1, keepdims=True, initial=0)
        error = dtype.unit * largest
        if dtype.is_coarse:
            step = np.ldexp(4 * dtype.unit, np.frexp(largest)[1])
            error *= (values % step != 0).any(axis=-1, keepdims=True)
        return Bounded(values, np.broadcast_to(error, values.shape), dtype)

    def columns(self) -> list["Bounded"]:
        """Split the last axis, which is how a reference formula wants a box."""
        return [self[..., index] for index in range(self.value.shape[-1])]

    @staticmethod
    def stack(columns: Any) -> "Bounded":
        """Join along a new last axis."""
        values = np.stack([column.value for column in columns], axis=-1)
        errors = np.stack([column.error for column in columns], axis=-1)
        return Bounded(values, errors, columns[0].dtype)

    def interval(self, floor: ArrayLike | None = None) -> Interval:
        """What to accept. No error counts as less than `floor`: by default, one rounding of 1."""
        slack = SAFETY * np.maximum(self.error, self.dtype.unit if floor is None else floor)
        unknown = ~(np.abs(self.value) + slack <= self.dtype.highest)
        return Interval(
            np.where(unknown, -np.inf, self.value - slack),
            np.where(unknown, np.inf, self.value + slack),
        )

    def _lift(self, other: Real) -> "Bounded":
        return other if isinstance(other, Bounded) else Bounded(other, 0, self.dtype)

    def _rounded(self, value: Array, error: Array) -> "Bounded":
        # The judge computes in float64, so its own rounding is part of the bound.
        unit = self.dtype.unit + FLOAT64.unit
        rounding = unit * np.abs(value)
        if self.dtype.is_coarse:
            rounding = rounding * ((error != 0) | (self.dtype.round(value) != value))
        return Bounded(value, error + rounding, self.dtype)

    def _underflow(self, value: Array) -> Array:
        if not self.dtype.is_coarse:  # where it does not apply, the next rounding dwarfs it
            return np.asarray(self.dtype.tiniest * (value != 0))
        subnormal = (value != 0) & (np.abs(value) < self.dtype.tiniest / self.dtype.unit)
        return np.asarray(self.dtype.tiniest * subnormal)

    def __getitem__(self, index: Any) -> "Bounded":
        return Bounded(self.value[index], self.error[index], self.dtype)

    def __neg__(self) -> "Bounded":
        return Bounded(-self.value, self.error, self.dtype)

    def __add__(self, other: Real) -> "Bounded":
        if isinstance(other, int | float) and other == 0:
            return self
        other = self._lift(other)
        return self._rounded(self.value + other.value, self.error + other.error)

    __radd__ = __add__

    def __sub__(self, other: Real) -> "Bounded":
        if isinstance(other, Bounded):
            return self._rounded(self.value - other.value, self.error + other.error)
        return self.__add__(-other)

    def __rsub__(self, other: Real) -> "Bounded":
        return (-self).__add__(other)

    def __mul__(self, other: Real) -> "Bounded":
        other = self._lift(other)
        value = self.value * other.value
        error = (np.abs(self.value) + self.error) * other.error + np.abs(other.value) * self.error
        return self._rounded(value, error + self._underflow(value))

    __rmul__ = __mul__

    def __truediv__(self, other: Real) -> "Bounded":
        if isinstance(other, int) and other == 2:
            return Bounded(self.value / 2, self.error / 2 + self._underflow(self.value), self.dtype)
        other = self._lift(other)
        size = np.abs(other.value)
        known = size > SAFETY * other.error  # otherwise the divisor may be zero
        value = self.value / np.where(size > 0, other.value, 1)
        error = (self.error + np.abs(value) * other.error) / np.where(known, size - other.error, 1)
        # A quotient is often taken through the reciprocal, which rounds once more.
        error = error + self.dtype.unit * np.abs(value) + self._underflow(value)
        return self._rounded(value, np.where(known, error, np.inf))

    def __rtruediv__(self, other: Real) -> "Bounded":
        return self._lift(other) / self

    def total(self) -> "Bounded":
        """The sum over the last axis, which stays as an axis of length 1, added in any order."""
        count = self.value.shape[-1]
        # Libraries add 16-bit numbers in a wider format, or at worst pairwise.
        roundings = count.bit_length() if self.dtype.is_coarse else count
        error = self.error + roundings * self.dtype.unit * np.abs(self.value)
        return self._rounded(self.value.sum(-1, keepdims=True), error.sum(-1, keepdims=True))

    def maximum(self, other: Real) -> "Bounded":
        other = self._lift(other)
        value = np.maximum(self.value, other.value)
        # The smaller operand's error matters only as far as it can close the gap.
        error = np.maximum(
            self.error - (value - self.value) / SAFETY,
            other.error - (value - other.value) / SAFETY,
        )
        return Bounded(value, error, self.dtype)

    def apply(self, function: str) -> "Bounded":
        increasing = _INCREASING[function]
        value = increasing(self.value)
        error = np.maximum(
            increasing(self.value + self.error) - value, value - increasing(self.value - self.error)
        )
        # Library versions of these functions are good to a unit in the last place, not to half.
        error += self.dtype.unit * np.abs(value) + self._underflow(value)
        return self._rounded(value, np.where(np.isnan(error), np.inf, error))
