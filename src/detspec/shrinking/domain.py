"""The shrinker that knows the domain: drop boxes, images and classes, then simplify numbers.

It works on the case itself, so it also serves cases that no builder made.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from detspec.shrinking import moves
from detspec.spec.core.domain import Case, Space
from detspec.spec.core.fields import Field
from detspec.spec.core.operation import Operation

LARGE = 300
"""A case with more numbers than this is dear to call and to judge."""

# The budget counts calls, weighted by size, and never seconds: a seed always gives one result.
_BUDGET = 4000
_NUMBERS_PER_UNIT = 50
_DEAREST_CALL = 25
_MOST_MISSES_AMONG_MANY = 40
_FEW_NUMBERS = 48
_FEW_ENTRIES = 3


class _Spent(Exception):
    pass


def size(case: Case) -> int:
    return sum(np.size(value) for value in case.values())


class Shrinker:
    """Holds the simplest failing case so far."""

    def __init__(
        self, record: Operation, space: Space, case: Case, fails: Callable[[Case], bool]
    ) -> None:
        self.case = case
        self._record, self._space, self._fails = record, space, fails
        self._key = self.simplicity(case)
        # A user's own case may lie outside the domain, but goes no further out.
        self._outside = space.broken_by(case)
        self._traits = space.traits(case)
        self._known: dict[int, bool] = {}
        self._budget: float = _BUDGET
        self._may_gain_traits = self._was_held_back = False

    def offer(self, built: Case) -> bool:
        """Whether this case fails in the same way. It is adopted if it is also simpler."""
        case = self._record.settle(built, self._space.dtype)
        fails = self._record.is_valid(case) and self._still_fails(case)
        if fails and (key := self.simplicity(case)) < self._key:
            self.case, self._key = case, key
        return fails

    def run(self) -> Case:
        self._descend()
        if self._was_held_back and max(self._record.sizes(self.case).values()) > _FEW_ENTRIES:
            # The way down may lead through a trait, as when images empty before they go.
            loose = Shrinker(self._record, self._space, self.case, self._fails)
            loose._may_gain_traits = True
            loose._descend()
            if self._space.traits(loose.case) <= self._traits:
                return loose.case
        return self.case

    def _descend(self) -> None:
        with suppress(_Spent):
            before = None
            while before != self._key:
                before = self._key
                self._traits = self._space.traits(self.case)
                for dimension in self._record.sizes(self.case):
                    self._drop(dimension)
                self._outside = self._space.broken_by(self.case)
                while any(map(self._attempt, moves.geometry_moves(self._record.fields, self.case))):
                    pass
                for field in self._record.fields:
                    self._simplify(field)

    def drop(self) -> Case:
        """Only remove entries."""
        with suppress(_Spent):
            for dimension in self._record.sizes(self.case):
                self._drop(dimension)
        return self.case

    def simplicity(self, case: Case) -> tuple[int, int, float]:
        numbers = sum(moves.complexity(field, case[field.name]) for field in self._record.fields)
        return size(case), len(self._space.traits(case)), round(numbers, 6)

    def _is_hollow(self, case: Case) -> bool:
        """Whether a dimension that the domain wants filled is empty. Nothing else can be asked
        of such a case."""
        sizes = self._record.sizes(case).items()
        return any(not count and self._space.bounds.get(f"min_{name}") for name, count in sizes)

    def _still_fails(self, case: Case) -> bool:
        if not self._space.broken_by(case) <= self._outside:
            return False
        # Gaining a trait, such as a box without area, could slip into another fault.
        if not self._may_gain_traits and not self._space.traits(case) <= self._traits:
            self._was_held_back |= size(case) < size(self.case)
            return False
        digest = hash(tuple((np.shape(v), np.asarray(v).tobytes()) for v in case.values()))
        if digest not in self._known:
            self._budget -= min(1 + size(case) / _NUMBERS_PER_UNIT, _DEAREST_CALL)
            self._known[digest] = self._fails(case)
        return self._known[digest]

    def _attempt(self, changes: Case) -> bool:
        if self._budget < 0:
            raise _Spent
        case = self._record.settle(self.case | changes, self._space.dtype)
        if self._is_hollow(case) or not self._record.is_valid(case):
            return False
        if (key := self.simplicity(case)) < self._key and self._still_fails(case):
            self.case, self._key = case, key
            return True
        return False

    def _drop(self, dimension: str) -> None:
        """Remove runs of entries, from long runs down to single ones."""

        def count() -> int:
            return self._record.sizes(self.case)[dimension]

        misses = 0
        for length in _halvings(count()):
            start = 0
            # Where many entries are all needed, their values deserve what is left of the budget.
            while start < count() and (misses < _MOST_MISSES_AMONG_MANY or count() <= _FEW_NUMBERS):
                if self._attempt(self._only(dimension, np.r_[:start, start + length : count()])):
                    misses, self._budget = 0, max(self._budget, _BUDGET / 2)
                else:
                    misses, start = misses + 1, start + length
            misses = min(misses, _MOST_MISSES_AMONG_MANY - 4)  # every length gets a few tries

    def _only(self, dimension: str, indices: Any) -> Case:
        return {
            field.name: np.take(self.case[field.name], indices, field.shape.index(dimension))
            for field in self._record.fields
            if dimension in field.shape
        }

    def _simplify(self, field: Field) -> None:
        def values() -> Any:
            return np.array(self.case[field.name], np.float64)

        def put(where: Any, number: float) -> bool:
            return self._attempt({field.name: np.where(where, number, values())})

        if field.simplest:
            any(self._attempt({field.name: value}) for value in field.simplest)
            return
        if values().size == 0:
            return
        any(self._attempt({field.name: new}) for new in moves.whole_array_moves(field, values()))
        places = np.arange(values().size).reshape(values().shape)
        if places.size > _FEW_NUMBERS and field.role in ("scores", "values"):
            for length in _halvings(places.size, until=places.size // 64):
                for start in range(0, places.size, length):
                    if values().flat[start : start + length].any():
                        put((start <= places) & (places < start + length), 0)
        if size(self.case) > LARGE and field.role in ("corners", "centres"):
            return  # moving single coordinates piles many boxes up, and helps no reader
        # Equal numbers are often equal for a reason, so they move together first.
        if len(distinct := np.unique(values())) <= _FEW_NUMBERS:
            for old in distinct[distinct != 0]:
                any(put(values() == old, new) for new in moves.simpler_numbers(old))
        if len(filled := np.flatnonzero(values())) <= _FEW_NUMBERS:
            for place in filled:
                any(
                    put(places == place, new) for new in moves.simpler_numbers(values().flat[place])
                )


def _halvings(count: int, until: int = 1) -> Iterator[int]:
    while count >= max(until, 1):
        yield count
        count = (count + 1) // 2 if count > 1 else 0
