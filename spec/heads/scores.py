"""Scores from logits. Logits of 0 give exactly one half, where strictness can be judged."""

import numpy as np

from detspec.reference import heads as reference
from detspec.reference.numbers import exp
from detspec.spec.core.bounded import Bounded
from detspec.spec.core.dtypes import Array, Dtype


def exact_where(even: Array, scores: Bounded) -> Bounded:
    return Bounded(scores.value, np.where(even, 0, scores.error), scores.dtype)


def sigmoid(logits: Array, dtype: Dtype) -> Bounded:
    return exact_where(logits == 0, reference.sigmoid(Bounded.rounded(logits, dtype)))


def softmax(logits: Array, dtype: Dtype) -> Bounded:
    """The reference's, on the whole last axis at once. Any shift cancels, so it has no error."""
    weights = exp(Bounded.rows(logits, dtype) - logits.max(axis=-1, keepdims=True))
    even = (logits.shape[-1] == 2) & (logits == 0).all(axis=-1, keepdims=True)
    return exact_where(even, weights / weights.total())
