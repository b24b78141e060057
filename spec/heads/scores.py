"""Scores from logits. Logits of 0 give exactly one half, where strictness can be judged."""

from collections.abc import Callable

import numpy as np

from detspec.reference import heads as reference
from detspec.reference.heads.anchored import fcos_score
from detspec.reference.numbers import exp
from detspec.spec.core.bounded import SAFETY, Bounded
from detspec.spec.core.dtypes import Array, Dtype

LARGEST_COARSE_LOGIT = 6
"""In a 16-bit format, one rounding of a larger logit leaves little known of a softmax."""
_MOST_LOWERINGS = 4


def _exact_where(even: Array, scores: Bounded) -> Bounded:
    return Bounded(scores.value, np.where(even, 0, scores.error), scores.dtype)


def sigmoid(logits: Array, dtype: Dtype) -> Bounded:
    return _exact_where(logits == 0, reference.sigmoid(Bounded.rounded(logits, dtype)))


def softmax(logits: Array, dtype: Dtype) -> Bounded:
    """The reference's, on the whole last axis at once. Any shift cancels, so it has no error."""
    weights = exp(Bounded.rounded(logits, dtype) - logits.max(axis=-1, keepdims=True))
    even = (logits.shape[-1] == 2) & (logits == 0).all(axis=-1, keepdims=True)
    return _exact_where(even, weights / weights.total())


def with_centreness(logits: Array, centreness: Array, dtype: Dtype) -> Bounded:
    scores = fcos_score(Bounded.rounded(logits, dtype), Bounded.rounded(centreness, dtype))
    # A root has no bound where its argument underflows, but this argument is never negative.
    error = np.where(np.isinf(scores.error), np.sqrt(SAFETY * dtype.tiniest), scores.error)
    return _exact_where((logits == 0) & (centreness == 0), Bounded(scores.value, error, dtype))


def clear_of(
    threshold: float, logits: Array, dtype: Dtype, *scorings: Callable[[Array, Dtype], Bounded]
) -> Array:
    """`logits`, lowered wherever rounding would leave open whether the score passes."""
    for _ in range(_MOST_LOWERINGS):
        logits, in_doubt = dtype.round(logits), np.zeros(logits.shape, bool)
        for scores in (scoring(logits, dtype) for scoring in scorings):
            in_doubt |= scores.interval().holds(np.array(threshold)) & (scores.error > 0)
        if not in_doubt.any():
            break
        # Only the first of a row: to lower all of a softmax's logits changes nothing.
        logits = logits - 1.5 * (in_doubt & (in_doubt.cumsum(axis=-1) == 1))
    return logits
