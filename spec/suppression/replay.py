"""The judge of Soft-NMS: it replays the subject's own order of picks.

A near tie can fall either way and then moves later scores by far more than a rounding, so no one
answer can be expected. Given the order, though, each score has one right value.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from detspec.spec.boxes.iou import is_empty, legal_iou
from detspec.spec.core.axes import UNSPECIFIED, Conventions
from detspec.spec.core.bounded import Bounded, Interval
from detspec.spec.core.dtypes import Array
from detspec.spec.core.outputs import Returns, read_array, read_indices
from detspec.spec.core.verdicts import Failure, Rule, Trial, Verdict, tags
from detspec.spec.suppression.nms import VALID_INDICES
from detspec.spec.suppression.overlaps import find_overlaps
from detspec.spec.suppression.selection import IN_ORDER, passing

type Decay = Callable[[Bounded], Bounded]
"""The factor for an IoU. It never rises with the IoU."""

DECAYED = Rule(
    "scores-are-decayed",
    "Each score is the input's, times the decay for its overlap with each box picked before it.",
)
BEST_FIRST = Rule("the-best-is-picked", "Each pick has the best decayed score that is left.")
FILTERED = Rule(
    "decayed-scores-are-filtered",
    "A box is returned if, and only if, its decayed score passes the threshold.",
)
RULES = (VALID_INDICES, DECAYED, BEST_FIRST, FILTERED, IN_ORDER)

_VAGUE = 0.25


def read_picks(output: Any) -> tuple[list[int], Array]:
    indices, scores = output
    indices = read_indices(indices)
    return indices, read_array(scores, (len(indices),))


def picks(actual: tuple[list[int], Array]) -> list[int]:
    """The returned indices in the order they were picked, which is by falling score."""
    return [actual[0][position] for position in np.argsort(-actual[1], kind="stable")]


PICKS = Returns("(indices, decayed scores)", read_picks, lambda case: {})


def judge_replay(trial: Trial, conventions: Conventions, decay: Decay, gate: float) -> Verdict:
    """Only boxes whose IoU is beyond `gate` decay each other."""
    (indices, _), count = trial.output, len(trial.case["scores"])
    if len({index for index in indices if 0 <= index < count}) < len(indices):
        message = f"The output repeats an index, or has one that none of the {count} boxes has."
        check = f"len(set(actual[0]) & set(range({count}))) == len(actual[0])"
        return Verdict(Failure(VALID_INDICES, message, check))
    replay = _Replay(trial, conventions, decay, gate)
    failure = replay.wrong_score() or replay.wrong_pick() or replay.wrong_filter()
    return Verdict(failure or _disorder(trial, conventions), replay.undecided, replay.reached)


def _disorder(trial: Trial, conventions: Conventions) -> Failure | None:
    indices, scores = trial.output
    if len(indices) < 2 or (order := conventions["output_order"]) == UNSPECIFIED:
        return None
    keys, text = (-scores, "-actual[1]") if order == "score" else (indices, "actual[0]")
    for position in np.flatnonzero(np.diff(keys) < 0)[:1]:
        first, second = indices[position : position + 2]
        message = f"Box {first} comes before box {second}, which is not {order} order."
        return Failure(IN_ORDER, message, f"(np.diff({text}) >= 0).all()")
    return None


class _Replay:
    def __init__(self, trial: Trial, conventions: Conventions, decay: Decay, gate: float) -> None:
        (indices, returned), self.case = trial.output, trial.case
        self.conventions, self.dtype = conventions, trial.no_finer_than(returned).real
        count = len(self.case["scores"])
        self.order = np.array(picks(trial.output), np.int64)
        self.turn = np.full(count, len(indices))
        self.turn[self.order] = np.arange(len(indices))
        self.returned = np.zeros(count)
        self.returned[indices] = returned

        boxes = Bounded.rows(self.case["boxes"], self.dtype)
        pairs = find_overlaps(boxes, self.order, np.zeros(count), gate, conventions)
        # Each box's decays, in the order in which they reach it.
        events = np.lexsort((self.turn[pairs.first], pairs.second))
        events = events[(self.turn[pairs.first] < self.turn[pairs.second])[events]]
        self.picked, self.decayed = pairs.first[events], pairs.second[events]
        factors = self._factors(boxes, decay, pairs.sure[events])
        self.before, self.legal, self.final = self._scores(factors)
        self.undecided = bool((self.final.high - self.final.low > _VAGUE).any())
        self.reached = tags(
            several_decays_of_one_box=(np.diff(self.decayed) == 0).any(),
            picks_out_of_the_first_order=(np.diff(self.case["scores"][self.order]) > 0).any(),
            IoU_on_the_threshold=pairs.on_threshold,
        )

    def _factors(self, boxes: Bounded, decay: Decay, sure: Array) -> Interval:
        if len(sure) == 0:
            return Interval(np.zeros(0), np.zeros(0))
        a, b = boxes[self.picked].columns(), boxes[self.decayed].columns()
        highest, lowest = legal_iou(a, b, self.conventions)
        overlap = highest.interval() | lowest.interval()
        empty = is_empty(boxes.value, self.conventions)
        least = np.where(sure & empty[self.picked] & empty[self.decayed], 1, overlap.low)

        def factor(values: Array) -> Interval:
            return decay(Bounded.exactly(values.clip(0, 1), self.dtype)).interval()

        weakest = np.where(sure, factor(least).high, 1)
        return Interval(factor(overlap.high).low.clip(0), weakest)

    def _scores(self, factors: Interval) -> tuple[Interval, Interval, Interval]:
        """The score that each decay meets; what may be returned; what meets the threshold."""
        scores = self.case["scores"]
        step = np.arange(len(self.decayed)) - np.searchsorted(self.decayed, self.decayed)

        def running(values: Array) -> Array:
            table = np.ones((step.max(initial=-1) + 2, len(scores)))
            table[0], table[step + 1, self.decayed] = scores, values
            return np.cumprod(table, axis=0)

        def legal(where: Any, floor: Any = None) -> Interval:
            lowest, highest = (Bounded.exactly(end[where], self.dtype) for end in ends)
            return lowest.interval(floor) | highest.interval(floor)

        ends = running(factors.low), running(factors.high)
        # A score that nothing has touched is exact, which is where strictness can be judged.
        touched = np.bincount(self.decayed, minlength=len(scores)) > 0
        touched |= self.dtype.round(scores) != scores
        return legal((step, self.decayed)), legal(-1), legal(-1, self.dtype.unit * touched)

    def wrong_score(self) -> Failure | None:
        for index in self.order[~self.legal.holds(self.returned)[self.order]][:1]:
            low, high = float(self.legal.low[index]), float(self.legal.high[index])
            rivals = self.picked[self.decayed == index].tolist()
            cause = f"is decayed by the boxes {rivals}" if rivals else "is decayed by no box"
            message = f"Box {index} starts at {self.case['scores'][index]:.9g} and {cause}, "
            message += f"which leaves {low:.9g} to {high:.9g}, but the function returned "
            message += f"{float(self.returned[index])!r}."
            right = f"{low!r} <= actual[1][actual[0].index({index})] <= {high!r}"
            return self._failure(DECAYED, message, self.turn[index] + 1, right)
        return None

    def wrong_pick(self) -> Failure | None:
        # Scores only fall, so a box that was passed over was also passed over at its next decay.
        passed_over = np.flatnonzero(self.before.low > self.legal.high[self.picked])
        if len(passed_over) == 0:
            return None
        event = passed_over[np.argmin(self.turn[self.picked[passed_over]])]
        pick, better = self.picked[event], self.decayed[event]
        message = f"Box {pick} is picked at {self.returned[pick]:.9g} and decays box {better}, "
        message += f"which then still scores at least {self.before.low[event]:.9g}."
        return self._failure(BEST_FIRST, message, self.turn[pick] + 1)

    def wrong_filter(self) -> Failure | None:
        limit, kept = self.case["score_threshold"], self.turn < len(self.order)
        sure, possible, equal = passing(self.final, limit, self.dtype, self.conventions)
        self.undecided |= bool((possible & ~sure).any())
        self.reached |= tags(a_score_on_the_threshold=equal.any())
        if len(self.order) and not possible[self.order[0]]:
            possible[self.order[0]] = self.conventions["first_pick"] == "unfiltered"
        for index in self.order[~possible[self.order]][:1]:
            message = f"Box {index} is returned at {self.returned[index]:.9g}, "
            message += f"which does not pass the threshold {limit!r}."
            return self._failure(FILTERED, message, self.turn[index] + 1)
        for index in np.flatnonzero(sure & ~kept)[:1]:
            message = f"Box {index} is dropped, but its decayed score is at least "
            message += f"{self.final.low[index]:.9g} and the threshold is {limit!r}."
            check = f"picks(actual) != {self.order.tolist()}"
            return Failure(FILTERED, message, check, (picks,))
        return None

    def _failure(self, rule: Rule, message: str, turns: int, unless: str = "") -> Failure:
        """An answer is wrong if its first `turns` picks are these, `unless` that holds."""
        check = f"picks(actual)[:{turns}] != {self.order[:turns].tolist()}"
        return Failure(rule, message, f"{check} or {unless}" if unless else check, (picks,))
