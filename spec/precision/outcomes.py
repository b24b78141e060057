"""Every way in which a scene's predictions can legally turn into hits and misses.

A decided scene has one. Tied scores, tied objects and IoUs within rounding give several. They
are followed one by one, since a hit that is lost early can become two hits later.
"""

import itertools
from collections.abc import Iterator
from typing import TypeAlias

import numpy as np

from detspec.spec.core.axes import Conventions
from detspec.spec.core.domain import Case
from detspec.spec.core.dtypes import Array, Dtype
from detspec.spec.precision.candidates import Candidate, find_candidates
from detspec.spec.precision.table import groups

_MOST_STATES = 64

Ranks: TypeAlias = tuple[bool, ...]
"""Hits and misses, from the best score down."""
_State: TypeAlias = tuple[int, tuple[int, ...]]
"""The objects taken, as bits, and the number of hits at each score so far."""


class TooOpenError(Exception):
    """The scene has too many legal outcomes to follow."""


class Outcomes:
    def __init__(self, case: Case, dtype: Dtype, conventions: Conventions) -> None:
        self._case, self._conventions = case, conventions
        self.by_rounding = False
        """Whether rounding has left some choice open."""
        self.contested = self.tied_objects = self.tied_scores = False
        self._groups = groups(case)
        self._rows = self._counted_predictions()
        self._candidates, self.on_threshold = find_candidates(case, dtype, conventions)

    def _counted_predictions(self) -> Array:
        """From the best score down."""
        scores = self._case["scores"]
        order = np.lexsort((self._case["image"], -scores))
        order = order[self._case["is_object"][order] == 0]
        if (cap := self._conventions["max_dets"]) == "all":
            return np.asarray(order)
        present, counts = np.unique(self._groups[order], return_counts=True)
        for group in present[counts > cap]:
            rows = order[self._groups[order] == group]
            if cap and scores[rows[cap - 1]] == scores[rows[cap]]:
                raise TooOpenError
            order = order[~np.isin(order, rows[cap:])]
        return np.asarray(order)

    def _beats(self, one: Candidate, other: Candidate) -> bool:
        if one.low > other.high or other.low > one.high or one is other:
            return one.low > other.high
        if one.exact and one.exact == other.exact:
            self.tied_objects = True
            tie = self._conventions["gt_tie"]
            return bool(tie == ("last" if one.row > other.row else "first"))
        self.by_rounding = True
        return False

    def _choices(self, row: int, taken: int) -> Iterator[int]:
        """The bit of each object that this prediction may take, and 0 if it may miss."""
        pool = self._candidates[row]
        free = [one for one in pool if not taken >> one.row & 1]
        if not free:
            yield 0
            return
        if len(free) < len(pool):
            self.contested = True
            pool = free if self._conventions["match"] == "best_unmatched" else pool
        if not any(one.sure for one in pool):
            self.by_rounding = True
            yield 0
        for one in pool:
            if not any(self._beats(rival, one) for rival in pool):
                yield 1 << one.row & ~taken

    def _in_any_order(self, rows: list[int], states: set[_State]) -> set[_State]:
        """Match equally scored predictions of one image."""
        pending = {(frozenset(rows), taken, hits) for taken, hits in states}
        for _ in rows:
            pending = {
                (left - {row}, taken | bit, (*hits[:-1], hits[-1] + bool(bit)))
                for left, taken, hits in pending
                for row in left
                for bit in self._choices(row, taken)
            }
            if len(pending) > _MOST_STATES:
                raise TooOpenError
        return {(taken, hits) for _, taken, hits in pending}

    def ranks(self, label: int) -> set[Ranks]:
        """The rankings of a class that bound its AP: within a tie, all hits first or all last.

        A function may sort once to match and again to rank, so the two orders are independent.
        """
        case = self._case
        rows = self._rows[case["labels"][self._rows] == label].tolist()
        ties = [[*tie] for _, tie in itertools.groupby(rows, case["scores"].__getitem__)]
        self.tied_scores |= any(len(tie) > 1 for tie in ties)
        states: set[_State] = {(0, ())}
        for tie in ties:
            states = {(taken, (*hits, 0)) for taken, hits in states}
            hopeful = filter(self._candidates.get, tie)
            for _, of_image in itertools.groupby(hopeful, case["image"].__getitem__):
                states = self._in_any_order([*of_image], states)
        return {
            tuple(
                place < count
                for tie, count in zip(ties, hits, strict=True)
                for place in range(len(tie))[::direction]
            )
            for _, hits in states
            for direction in (1, -1)
        }
