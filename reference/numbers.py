"""The numbers that the formulas run on.

A formula is written once and runs on two kinds of number. Fractions give the exact value. A
`Tracked` number carries a rounding bound along, so the same text also gives the tolerance.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from fractions import Fraction
from functools import lru_cache
from typing import Any

import mpmath

type Real = Any
"""A Fraction, an int or a `Tracked` number: Python has no one type for all three."""

# Transcendental functions have no exact value. 200 bits is far beyond any machine float.
_precise = mpmath.mp.clone()
_precise.prec = 200
# Beyond this, an exponential has too many digits to compute with.
_LARGEST_EXPONENT = 2**17


class Tracked(ABC):
    """A number with the four arithmetic operators that also accounts for rounding."""

    @abstractmethod
    def maximum(self, other: Real) -> Real: ...

    @abstractmethod
    def apply(self, function: str) -> Real:
        """Apply one of the increasing functions of this module, given by name."""


def exact(value: Any) -> Any:
    """Turn a number, an array or nested sequences into Fractions, losing no bit."""
    if isinstance(value, Tracked):
        return value
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Sequence):
        return [exact(item) for item in value]
    return Fraction(value)


def maximum(a: Real, b: Real) -> Real:
    if isinstance(a, Tracked):
        return a.maximum(b)
    if isinstance(b, Tracked):
        return b.maximum(a)
    return max(a, b)


def minimum(a: Real, b: Real) -> Real:
    return -maximum(-a, -b)


def absolute(x: Real) -> Real:
    return maximum(x, -x)


def clamp(x: Real, low: Real, high: Real) -> Real:
    return minimum(maximum(x, low), high)


def exp(x: Real) -> Real:
    return _apply("exp", x)


def log(x: Real) -> Real:
    return _apply("log", x)


def atan(x: Real) -> Real:
    return _apply("atan", x)


def sqrt(x: Real) -> Real:
    return _apply("sqrt", x)


def _apply(function: str, x: Real) -> Real:
    if isinstance(x, Tracked):
        return x.apply(function)
    return _precisely(function, Fraction(x))


@lru_cache(maxsize=4096)  # a head's logits repeat
def _precisely(function: str, x: Fraction) -> Fraction:
    if function == "exp" and abs(x) > _LARGEST_EXPONENT:
        raise OverflowError(f"exp({float(x):g}) has too many digits for a fraction")
    result = getattr(_precise, function)(_precise.mpf(x.numerator) / x.denominator)
    return Fraction(*map(int, mpmath.libmp.to_rational(result._mpf_)))
