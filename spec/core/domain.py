"""The domain: which inputs a subject is meant to handle."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from detspec.spec.core.dtypes import Dtype
from detspec.spec.core.errors import UsageError, pick

type Case = dict[str, Any]
"""One input, by field name: float64 and int64 arrays, Python numbers and tuples."""

type Restriction = tuple[str, float]


@dataclass(frozen=True)
class Limit:
    """A key of the domain. `min_` keys bound a measure from below, all others from above."""

    key: str
    default: float
    meaning: str
    measure: Callable[[Case], float]
    narrower: tuple[float, ...] = ()
    """Restrictions worth suggesting to a user, the mildest first."""
    widest: float | None = None

    @cached_property
    def is_lower(self) -> bool:
        return self.key.startswith("min_")

    def admits(self, measured: float, bound: float) -> bool:
        return measured >= bound if self.is_lower else measured <= bound

    def parse(self, given: object) -> float:
        text = str(given).lower()
        if isinstance(self.default, bool):
            return pick(f"value of {self.key}", text, {"true": True, "false": False})
        try:
            value = type(self.default)(text)
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            wanted = "an integer" if isinstance(self.default, int) else "a finite number"
            raise UsageError(f"The domain key {self.key} needs {wanted}, not {given!r}.")
        if self.widest is not None and not self.admits(value, self.widest):
            raise UsageError(f"The domain key {self.key} cannot go beyond {self.widest}.")
        return value


def count_limits(
    name: str,
    count: Callable[[Case], Sequence[int]],
    low: int,
    high: int,
    *,
    narrower: tuple[int, ...] = (),
) -> tuple[Limit, Limit]:
    """`min_<name>` and `max_<name>`, which hold for each number that `count` returns."""
    return (
        Limit(
            f"min_{name}",
            low,
            f"the fewest {name}",
            lambda case: min(count(case)),
            narrower=() if low else (1,),
            widest=low,
        ),
        Limit(
            f"max_{name}",
            high,
            f"the most {name}",
            lambda case: max(count(case)),
            narrower=narrower,
            widest=20 * high,
        ),
    )


class Space:
    """A dtype and a domain: everything that a builder needs to know."""

    def __init__(self, dtype: Dtype, limits: Sequence[Limit], given: Mapping[str, object]) -> None:
        known = {limit.key: limit for limit in limits}
        chosen = {key: pick("domain key", key, known).parse(value) for key, value in given.items()}
        self.dtype = dtype
        self.limits = limits
        self.bounds: dict[str, Any] = {limit.key: limit.default for limit in limits} | chosen
        for low in (limit.key for limit in limits if limit.is_lower):
            high = low.replace("min_", "max_", 1)
            if self.bounds[low] > self.bounds.get(high, math.inf):
                if high in chosen or not known[high].admits(
                    self.bounds[low], known[high].widest or math.inf
                ):
                    raise UsageError(
                        f"The domain is empty: {low} is {self.bounds[low]} "
                        f"and {high} is {self.bounds[high]}."
                    )
                self.bounds[high] = self.bounds[low]

    def __getitem__(self, key: str) -> Any:
        return self.bounds[key]

    def count(self, name: str, wanted: int) -> int:
        """The number nearest to `wanted` within `min_<name>` and `max_<name>`."""
        return int(min(max(wanted, self[f"min_{name}"]), self[f"max_{name}"]))

    def large_counts(self, name: str) -> Iterator[int]:
        """Counts just past those at which implementations change algorithm, then the most."""
        low, high = self[f"min_{name}"], self[f"max_{name}"]
        yield from (n for n in (33, 65, 129, 257, 1001, 1025) if low <= n < high)
        yield high

    def admits(self, case: Case) -> bool:
        return all(limit.admits(limit.measure(case), bound) for limit, bound in self._binding)

    def broken_by(self, case: Case) -> set[str]:
        """The keys of the limits that exclude `case`."""
        return {one.key for one, bound in self._binding if not one.admits(one.measure(case), bound)}

    @cached_property
    def _binding(self) -> list[tuple[Limit, Any]]:
        """A limit that permits every valid case need not be measured."""

        def is_idle(limit: Limit, bound: Any) -> bool:
            return bound == limit.widest == 0 if limit.is_lower else bound is True

        pairs = ((limit, self[limit.key]) for limit in self.limits)
        return [(limit, bound) for limit, bound in pairs if not is_idle(limit, bound)]

    def traits(self, case: Case) -> frozenset[Restriction]:
        """The restrictions of this domain that would exclude `case`."""
        measures = ((limit, limit.measure(case)) for limit in self.limits if limit.narrower)
        return frozenset(
            (limit.key, bound)
            for limit, measured in measures
            for bound in limit.narrower
            if not limit.admits(measured, bound)
        )
