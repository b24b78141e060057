"""Numbers that carry their derivative, so that a formula is also its own gradient."""

from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Self

from detspec.reference.numbers import Real, Tracked, atan, exact, exp, log, maximum

# Each function, and what it divides a slope by.
_FUNCTIONS: dict[str, tuple[Callable[[Real], Real], Callable[[Real], Real]]] = {
    "exp": (exp, lambda x: exp(-x)),
    "log": (log, lambda x: x),
    "atan": (atan, lambda x: 1 + x * x),
}


def _times(slope: Real, factor: Real) -> Real:
    return 0 if slope == 0 else slope * factor


def _over(slope: Real, divisor: Real) -> Real:
    return 0 if slope == 0 else slope / divisor


class Dual(Tracked):
    """A value and its slope. Either may itself carry a rounding bound."""

    def __init__(self, value: Real, slope: Real = 0) -> None:
        self.value, self.slope = value, slope

    @staticmethod
    def share(lead: Real) -> Real:
        """How much of a maximum's slope comes from the operand that is ahead by `lead`."""
        return Fraction(1, 2) if lead == 0 else Fraction(lead > 0)

    def _lift(self, other: Real) -> "Dual":
        return other if isinstance(other, Dual) else Dual(other)

    def __eq__(self, other: object) -> bool:
        return bool(self.value == self._lift(other).value)

    def __neg__(self) -> Self:
        return type(self)(-self.value, -self.slope)

    def __add__(self, other: Real) -> Self:
        other = self._lift(other)
        return type(self)(self.value + other.value, self.slope + other.slope)

    __radd__ = __add__

    def __sub__(self, other: Real) -> Self:
        return self.__add__(-other)

    def __rsub__(self, other: Real) -> Self:
        return (-self).__add__(other)

    def __mul__(self, other: Real) -> Self:
        other = self._lift(other)
        slope = _times(self.slope, other.value) + _times(other.slope, self.value)
        return type(self)(self.value * other.value, slope)

    __rmul__ = __mul__

    def __truediv__(self, other: Real) -> Self:
        other = self._lift(other)
        value = self.value / other.value
        return type(self)(value, _over(self.slope - _times(other.slope, value), other.value))

    def maximum(self, other: Real) -> Self:
        other = self._lift(other)
        slope = other.slope + _times(self.slope - other.slope, self.share(self.value - other.value))
        return type(self)(maximum(self.value, other.value), slope)

    def apply(self, function: str) -> Self:
        itself, divisor = _FUNCTIONS[function]
        return type(self)(itself(self.value), _over(self.slope, divisor(self.value)))


def constant(x: Real) -> Real:
    """The same value, through which no gradient flows."""
    return type(x)(x.value) if isinstance(x, Dual) else x


def gradient(formula: Callable[[list[Real]], Real], point: Sequence[Real]) -> list[Real]:
    """The derivative of `formula` by each of its inputs. A tied maximum splits it evenly."""
    values = exact(point)
    slopes = []
    for varied in range(len(values)):
        result = formula([Dual(x, Fraction(i == varied)) for i, x in enumerate(values)])
        slopes.append(result.slope if isinstance(result, Dual) else 0)
    return slopes
