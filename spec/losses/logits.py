"""Logits: their part of a domain, hard values, and the bounds of the losses on them."""

import math
from collections.abc import Callable

import numpy as np

from detspec.reference import losses as reference
from detspec.spec.core.bounded import Bounded
from detspec.spec.core.domain import Case, Limit, Space, count_limits
from detspec.spec.core.dtypes import Array, Dtype
from detspec.spec.core.source import RandomSource, Source
from detspec.spec.core.verdicts import tags
from detspec.spec.losses.gradients import widened

# Just past where, in float16, float32 or float64, a sigmoid rounds to 1 or an exponential
# overflows or vanishes.
_SATURATING = (17, 9, 12, 20, 40, 90, 105)
SATURATION = ("a saturated right answer", "a saturated wrong answer")

MAX_LOGIT = Limit(
    "max_logit",
    120.0,
    "the largest |logit|",
    lambda case: abs(case["logits"]).max(initial=0),
    narrower=(80, 16, 8),
    widest=700,
)


def size_limits(name: str, field: str, axis: int, low: int, high: int) -> tuple[Limit, Limit]:
    return count_limits(name, lambda case: [case[field].shape[axis]], low, high)


def is_hard(targets: Array) -> bool:
    return bool(((targets == 0) | (targets == 1)).all())


def has_every_class(case: Case, axis: int = -1) -> bool:
    return bool((case["labels"] < case["logits"].shape[axis]).all())


def in_range(logits: object, space: Space) -> Array:
    return np.clip(np.asarray(logits, np.float64), -space["max_logit"], space["max_logit"])


def logit(source: Source, space: Space, saturated: float = 0.25) -> float:
    if source.chance(saturated):
        size = source.choice((*_SATURATING, space["max_logit"], None)) or source.real(6, 120)
    else:
        size = source.real(0, 6) if source.chance(0.6) else source.integer(0, 3)
    return float(source.choice((1, -1)) * min(size, space["max_logit"]))


def some_logits(source: Source, space: Space, *shape: int, saturated: float = 0.25) -> Array:
    return np.reshape([logit(source, space, saturated) for _ in range(math.prod(shape))], shape)


def some_bits(source: Source, *shape: int) -> Array:
    return np.reshape([source.below(2) for _ in range(math.prod(shape))], shape)


def many_logits(source: RandomSource, space: Space, *shape: int) -> Array:
    """As a trained detector gives them: mostly negative, and a few saturated."""
    rng = source.bulk()
    logits = np.where(rng.random(shape) < 0.02, rng.uniform(-120, 120, shape), 0)
    return in_range(logits + rng.normal(-2, 3, shape), space)


def few[T](source: Source, space: Space, name: str, build: Callable[[Source], T]) -> list[T]:
    """The entries of the dimension `name`: a handful, and now and then none."""
    low = space.count(name, 0 if source.chance(0.05) else 1)
    return source.several(build, low, max(low, space.count(name, 4)), more=0.5)


def one_hot(labels: Array, classes: int) -> Array:
    return np.asarray(labels[..., None] == np.arange(classes), np.float64)


def saturation(logits: Array, targets: Array) -> frozenset[str]:
    towards = (2 * targets - 1) * logits
    return tags(
        a_saturated_right_answer=(towards >= _SATURATING[0]).any(),
        a_saturated_wrong_answer=(towards <= -_SATURATING[0]).any(),
    )


def rounding_of(logits: Array, dtype: Dtype) -> Array:
    """Stable forms of a log-probability add the logit and take it away again, and lose this."""
    return np.asarray(dtype.unit * np.maximum(abs(logits), 1))


def binary_entropy(logits: Array, targets: Array, dtype: Dtype) -> Bounded:
    loss = reference.binary_entropy(Bounded.exactly(logits, dtype), targets)
    return widened(loss, rounding_of(logits, dtype))


def binary_entropy_slope(logits: Array, targets: Array, dtype: Dtype) -> Bounded:
    slope = reference.binary_entropy_slope(Bounded.exactly(logits, dtype), targets)
    return widened(slope, dtype.unit)


def centred(logits: Array, dtype: Dtype) -> tuple[Bounded, Array]:
    """Less each row's largest, which changes no softmax, and what leaving that out may lose."""
    largest = logits.max(axis=-1, keepdims=True)
    return Bounded.exactly(logits, dtype) - largest, rounding_of(largest, dtype)


def entropy(logits: Array, targets: Array, dtype: Dtype) -> Bounded:
    """Of each row, with the last axis kept."""
    shifted, lost = centred(logits, dtype)
    return widened(reference.entropy(shifted, targets), lost)


def entropy_slopes(logits: Array, targets: Array, dtype: Dtype) -> Bounded:
    shifted, lost = centred(logits, dtype)
    slopes = reference.entropy_slopes(shifted, targets)
    return widened(slopes, dtype.unit + lost * (slopes.value + targets))
