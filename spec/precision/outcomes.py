"""Every way in which a scene's predictions can legally turn into hits and misses.

A decided scene has one. Tied scores, tied objects and IoUs within rounding give several. They
are followed one by one, since a hit that is lost early can become two hits later. Sets of rows
are held as bits.
"""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

from detspec.reference.precision import float32
from detspec.reference.precision.coco import iou_thresholds
from detspec.spec.core.axes import UNSPECIFIED, Conventions
from detspec.spec.precision.candidates import Candidate, Scene

_MOST_STATES = 256
# Beyond this, a float32 divisor is too large for any legal eps to change it.
_ABSORBS_EPS = 2**22

type Ranks = tuple[bool, ...]
"""Hits and misses, from the best score down."""
type Passes = tuple[bool | None, ...]
"""Whether each candidate of a class reaches a threshold; None if it is too close to call."""
type _Pool = Sequence[tuple[Candidate, bool | None]]


class Matched(NamedTuple):
    hits: int = 0
    excused: int = 0
    """Predictions that fell on an object that does not count."""


class TooOpenError(Exception):
    """The scene has too many legal outcomes to follow."""


class Outcomes:
    def __init__(self, scene: Scene, conventions: Conventions, first_object: int = 0) -> None:
        """`first_object` is given where the operation has the axis of that name."""
        self.scene, self._conventions, self._first_object = scene, conventions, first_object
        self.by_rounding = False
        """Whether rounding has left some choice open."""
        self.contested = self.tied_objects = self.tied_scores = False
        self.on_threshold = self.excused = False
        self._candidates = scene.candidates(conventions)
        self._matchings, self.ranks = cache(self._find_matchings), cache(self._find_ranks)
        self._counted = cache(self._best_of_each_image)

    def passes(self, label: int, threshold: float) -> Passes:
        return tuple(
            self._on_threshold(one, threshold)
            if one.low <= threshold <= one.high
            else one.low > threshold
            for one in self._candidates[label]
        )

    def _on_threshold(self, one: Candidate, threshold: float) -> bool | None:
        shared, divisor = (0, 1) if one.high == 0 else one.exact or (math.nan, 1)
        if shared != threshold * divisor or math.frexp(divisor)[0] != 0.5:
            return None
        self.on_threshold = True
        if self._conventions["iou_cmp"] == ">":
            return False
        return True if threshold > 0 and not self._feels_eps(divisor) else None

    def passes_on_grid(self, label: int, index: int) -> Passes:
        """At one of COCO's thresholds, which are twentieths that a float grid only comes near."""
        threshold = (10 + index) / 20
        return tuple(
            self._on_grid(one, index) if one.low <= threshold <= one.high else one.low > threshold
            for one in self._candidates[label]
        )

    def _on_grid(self, one: Candidate, index: int) -> bool | None:
        if not one.exact or 20 * one.exact[0] != (10 + index) * one.exact[1]:
            return None
        self.on_threshold = True
        grid: Any = self._conventions["iou_grid"] if index else "float64"
        if grid == UNSPECIFIED:
            return None
        iou, point = (10 + index) / 20, float(iou_thresholds(grid)[index])
        margins = [iou - point]
        if grid == "float64":  # the IoU, and with it the comparison, may well be in float32
            margins += [float32(iou) - point, float32(iou) - float32(point)]
        strict = 0 in margins and self._conventions["iou_cmp"] == ">"
        reached = [margin > 0 if strict else margin >= 0 for margin in margins]
        if not any(reached):
            return False
        return True if all(reached) and not self._feels_eps(one.exact[1]) else None

    def _feels_eps(self, divisor: float) -> bool:
        return bool(self._conventions["eps"] > 0 and divisor < _ABSORBS_EPS)

    def _best_of_each_image(self, label: int, cap: int | None) -> list[int]:
        scene, kept = self.scene, []
        for _, of_image in itertools.groupby(scene.predictions[label], scene.image.__getitem__):
            rows = [*of_image]
            if cap and cap < len(rows) and scene.scores[rows[cap - 1]] == scene.scores[rows[cap]]:
                raise TooOpenError
            kept += rows[:cap]
        return kept

    def _beats(self, one: Candidate, other: Candidate) -> bool:
        if one.low > other.high or other.low > one.high or one is other:
            return one.low > other.high
        if one.exact and one.exact == other.exact:
            self.tied_objects = True
            tie = self._conventions["gt_tie"]
            return bool(tie == ("last" if one.row > other.row else "first"))
        self.by_rounding = True
        return False

    def _picks(self, pool: _Pool, taken: int) -> Iterator[int]:
        """The bit of each object of `pool` that a prediction may get, and 0 if it may get none."""
        free = [pair for pair in pool if not taken >> pair[0].row & 1]
        if not free:
            yield 0
            return
        if len(free) < len(pool):
            self.contested = True
            pool = free if self._conventions["match"] == "best_unmatched" else pool
        if not any(sure for _, sure in pool):
            self.by_rounding = True
            yield 0
        for one, _ in pool:
            if not any(self._beats(rival, one) for rival, _ in pool):
                yield 1 << one.row & ~taken

    def _steps(
        self, row: int, pool: _Pool, ignored: int, taken: int, so_far: Matched
    ) -> Iterator[tuple[int, Matched]]:
        """What one more prediction may make of the objects taken and the outcome so far."""
        scene = self.scene
        last, lasting = ignored | scene.crowds, scene.crowds
        if any(scene.difficult >> one.row & 1 for one, _ in pool):
            if self._conventions["difficult"] == "competes":
                lasting |= scene.difficult
            else:
                last |= scene.difficult
        tiers = [[pair for pair in pool if last >> pair[0].row & 1 == tier] for tier in (0, 1)]
        for first in self._picks(tiers[0], taken):
            for bit in (first,) if first else self._picks(tiers[1], taken):
                if bit & (last | lasting):
                    self.excused = True
                    outcome = Matched(so_far.hits, so_far.excused | 1 << row)
                elif not bit or (
                    bit == self._first_object and self._conventions["first_object"] == "id_0"
                ):
                    outcome = so_far
                else:
                    outcome = Matched(so_far.hits | 1 << row, so_far.excused)
                yield taken | bit & ~lasting, outcome

    def matchings(
        self, label: int, passes: Passes, ignored: int = 0, cap: int | None = None
    ) -> set[Matched]:
        """`ignored` objects do not count, and excuse one prediction that finds no other."""
        if cap is not None and cap >= len(self.scene.predictions[label]):
            cap = None
        return self._matchings(label, passes, ignored & self.scene.objects[label], cap)

    def _find_matchings(
        self, label: int, passes: Passes, ignored: int, cap: int | None
    ) -> set[Matched]:
        scene, pools = self.scene, defaultdict(list)
        for one, sure in zip(self._candidates[label], passes, strict=True):
            if sure is not False:
                pools[one.prediction].append((one, sure))
        hopeful = [row for row in self._counted(label, cap) if row in pools]
        states = {(0, Matched())}
        for _, of_image in itertools.groupby(hopeful, scene.image.__getitem__):
            for _, tie in itertools.groupby(of_image, scene.scores.__getitem__):
                # Equally scored predictions may come in any order.
                rows = frozenset(tie)
                pending = {(rows, state) for state in states}
                for _ in rows:
                    pending = {
                        (left - {row}, after)
                        for left, state in pending
                        for row in left
                        for after in self._steps(row, pools[row], ignored, *state)
                    }
                    if len(pending) > _MOST_STATES:
                        raise TooOpenError
                states = {state for _, state in pending}
            states = {(0, matched) for _, matched in states}
        return {matched for _, matched in states}

    def _find_ranks(self, label: int, passes: Passes, outside: int, cap: int | None) -> set[Ranks]:
        """The rankings of a class that bound its AP: within a tie, all hits first or all last.

        Objects and misses `outside` an area range are left out. A function may sort once to match
        and again to rank, so the two orders are independent.
        """
        rows, scores = self._counted(label, cap), self.scene.scores
        tied = len({scores[row] for row in rows}) < len(rows)
        self.tied_scores |= tied
        found = set()
        for hits, excused in self.matchings(label, passes, outside, cap):
            left_out = excused | outside & ~hits
            listed = [(-scores[r], bool(hits >> r & 1)) for r in rows if not left_out >> r & 1]
            found.add(tuple(hit for _, hit in sorted(listed)))
            if tied:
                found.add(tuple(hit for _, hit in sorted(listed, key=lambda p: (p[0], not p[1]))))
        return found
