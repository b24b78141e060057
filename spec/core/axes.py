"""Conventions: the named ways in which correct libraries differ."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from detspec.spec.core.domain import Space
from detspec.spec.core.errors import UsageError

type Value = str | int | float | bool
type Conventions = Mapping[str, Any]
"""One value for each axis. A judge should read an axis only when the case depends on it."""

UNSPECIFIED = "unspecified"
"""As an axis' last value: every answer that an earlier value allows is legal, and maybe more."""


@dataclass(frozen=True)
class Axis:
    name: str
    values: Mapping[Value, str]
    """Each value and what it means, the most usual first."""
    deviations: tuple[Value, ...] = ()
    """Values that are recognised as wrong. They fail the run unless declared."""
    upper_bound: bool = False
    """The values are rising numbers, and each allows whatever the smaller ones do."""
    number: tuple[type[int] | type[float], str] | None = None
    """The type and meaning of any other positive number, which can only be declared."""
    effect: Callable[[Any, Space], str] | None = field(default=None, repr=False)
    """The worst that a value can do within a domain, in words."""

    def parse(self, given: object) -> Value:
        """The value that a user means by `given`, which may be its text."""
        for value in self.values:
            if value == given or str(value).lower() == str(given).lower():
                return value
        if self.number:
            try:
                if 0 <= (number := self.number[0](str(given))) < float("inf"):
                    return number
            except ValueError:
                pass
        legal = ", ".join(map(str, self.values)) + (", or a number" if self.number else "")
        raise UsageError(f"The axis {self.name} has no value {given!r}. Its values: {legal}.")

    def meaning(self, value: Value) -> str:
        return self.values[value] if value in self.values or not self.number else self.number[1]

    def choices(self) -> Iterator[tuple[Value, str]]:
        """What can be declared, each with its meaning."""
        for value, meaning in self.values.items():
            yield value, meaning + " (fails unless declared)" * (value in self.deviations)
        if self.number:
            yield "any number", f"{self.number[1]} (only if declared)"

    def allows_all_of(self, wide: Any, narrow: Any) -> bool:
        """Whether every answer that is legal under `narrow` is legal under `wide`."""
        return bool(wide >= narrow if self.upper_bound else wide in (narrow, UNSPECIFIED))
