"""Judging a mean of class scores, or the scores themselves."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from detspec.spec.core.axes import Conventions
from detspec.spec.core.bounded import Bounded, Interval
from detspec.spec.core.domain import count_limits
from detspec.spec.core.dtypes import FLOAT32, Array
from detspec.spec.core.verdicts import Failure, Rule, Verdict, judge_values

LIMITS = (
    *count_limits("images", lambda case: [len(case["targets"])], 1, 16, narrower=(1,)),
    *count_limits("side", lambda case: case["targets"].shape[1:3], 1, 512, narrower=(15,)),
)
MOST_CLASSES_SHOWN = 4


@dataclass(frozen=True)
class Terms:
    """Each output is the sum, over the last axis, of `weights` times `scores`."""

    scores: Array
    weights: Array
    """An output whose weights are all 0 has no score."""
    divisors: Array
    """The least count that a score is divided by, where smoothing has its effect."""
    roundings: Array | int = 4
    """How often computing a score may round."""

    def total(self, scores: Array) -> Bounded:
        terms = scores * self.weights
        return Bounded(terms, self.roundings * FLOAT32.unit * terms, FLOAT32).total()[..., 0]

    def legal(self, smoothing: float) -> Interval:
        low = self.scores * self.divisors / (self.divisors + smoothing)
        high = low + smoothing / (self.divisors + smoothing)
        return self.total(low).interval() | self.total(high).interval()


def judge_terms(
    rule: Rule,
    actual: Array,
    terms: Terms,
    conventions: Conventions,
    name: Callable[..., str],
    reached: frozenset[str],
) -> Verdict:
    """Libraries mark a class that has no score with NaN, -1 or 0. A mean of nothing is open."""
    unscored = ~terms.weights.any(-1)
    if actual.ndim:
        for index in np.flatnonzero(unscored & (actual > 0))[:1]:
            message = f"{name(index)} is undefined, but the function returned {actual[index]}."
            return Verdict(Failure(rule, message, f"not actual[{index}] > 0"))
    expected, legal = terms.total(terms.scores), terms.legal(conventions["smoothing"])
    actual = np.where(unscored, 0, actual)
    return replace(judge_values(rule, actual, expected, name, legal=legal), reached=reached)


def shares(scored: Array, axis: int | None) -> Array:
    """Equal weights for the scored entries, which add up to 1 along `axis`."""
    return np.asarray(scored / np.maximum(scored.sum(axis, keepdims=True), 1))
