"""The smooth L1 loss of box offsets."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from detspec.reference import losses as reference
from detspec.spec.core.axes import Conventions
from detspec.spec.core.bounded import Bounded
from detspec.spec.core.domain import Case, Limit, Space
from detspec.spec.core.dtypes import Array, Dtype
from detspec.spec.core.fields import Field
from detspec.spec.core.source import RandomSource, Source
from detspec.spec.core.verdicts import Rule, tags
from detspec.spec.losses.gradients import (
    REDUCTION,
    TARGET_GRADIENT,
    Expected,
    loss_operation,
    widened,
)
from detspec.spec.losses.logits import few, size_limits

_BETAS = (1.0, 1 / 9, 0.5, 0.0, 0.1, 2.0)


def max_offset(*fields: str) -> Limit:
    return Limit(
        "max_offset",
        1000.0,
        "the largest |offset|",
        lambda case: max(abs(case[field]).max(initial=0) for field in fields),
        narrower=(100, 4),
    )


def offset_pairs(source: Source, space: Space, beta: float) -> Array:
    """Four predictions and their targets: equal, at the joint of the two pieces, or far apart."""

    def pair(source: Source) -> list[float]:
        target = source.real(-2, 2) if source.chance(0.5) else source.integer(0, 2)
        scale = space["max_offset"] if source.chance(0.05) else source.choice((beta or 1, 1))
        error = scale * (source.real(0, 2) if source.chance(0.4) else source.choice((1, 0, 0.5, 2)))
        return [target + source.choice((1, -1)) * error, target]

    return within([pair(source) for _ in range(4)], space).T


def within(offsets: object, space: Space) -> Array:
    return np.clip(np.asarray(offsets, np.float64), -space["max_offset"], space["max_offset"])


def smooth_l1(predictions: Array, targets: Array, beta: float, dtype: Dtype) -> Expected:
    errors = Bounded.exactly(predictions, dtype) - targets
    joint = Bounded.rounded(np.array(beta), dtype) if beta else 0

    def slope() -> Bounded:
        if not beta:  # at the kink of |e|, any slope from -1 to 1 is legal
            return Bounded(np.sign(errors.value), np.where(errors.value, dtype.unit, 0.25), dtype)
        return widened(reference.smooth_l1_slope(errors, joint), dtype.unit)

    # The loss is also written as a difference of two terms of about beta / 2.
    value = widened(reference.smooth_l1(errors, joint), dtype.unit * beta)
    reached = tags(
        an_error_below_beta=((errors.value != 0) & (abs(errors.value) < beta)).any(),
        an_error_of_exactly_beta=(abs(errors.value) == beta).any(),
        a_beta_of_zero=beta == 0,
    )
    return Expected(value, slope, reached)


def _expect(case: Case, dtype: Dtype, conventions: Conventions) -> Expected:
    return smooth_l1(case["predictions"], case["targets"], case["beta"], dtype)


def _probes(space: Space) -> Iterator[Case]:
    shape = space.count("boxes", 2), 4
    predictions = within(np.resize([0.25, -3, 1, 0, 2, -0.5, 1.5], shape), space)
    yield {"predictions": predictions, "targets": predictions[::-1] / 2, "beta": 1.0}


def _build(source: Source, space: Space) -> Case:
    beta = source.choice(_BETAS)
    rows = few(source, space, "boxes", lambda source: offset_pairs(source, space, beta))
    predictions, targets = np.reshape(rows, (-1, 2, 4)).swapaxes(0, 1)
    return {"predictions": predictions, "targets": targets, "beta": beta}


def _build_large(source: RandomSource, space: Space) -> Iterator[Case]:
    for count in space.large_counts("boxes"):
        predictions, targets = within(source.bulk().normal(size=(2, count, 4)), space)
        yield {"predictions": predictions, "targets": targets, "beta": source.choice(_BETAS)}


def _answer(case: Case, conventions: Conventions) -> tuple[Any, Any]:
    return reference.smooth_l1_loss(**case), reference.smooth_l1_loss_gradient(**case)


SMOOTH_L1_LOSS = loss_operation(
    name="smooth_l1_loss",
    summary="The smooth L1 loss of each box offset.",
    formula="L = e^2 / (2 beta) if |e| < beta, else |e| - beta / 2, with e = prediction - target",
    fields=(
        Field("predictions", ("boxes", 4)),
        Field("targets", ("boxes", 4)),
        Field("beta", type="real", plain=True, least=0, simplest=(1.0, 0.5, 0.0)),
    ),
    returns="an (N, 4) array of losses",
    shapes=lambda case: (case["targets"].shape, case["targets"].shape),
    rule=Rule("is-smooth-l1", "Each loss is quadratic up to beta, and has slope 1 beyond."),
    limits=(*size_limits("boxes", "targets", 0, 0, 3000), max_offset("predictions", "targets")),
    probes=_probes,
    build=_build,
    build_large=_build_large,
    expect=_expect,
    answer=_answer,
    hard_cases=("an error below beta", "an error of exactly beta", "a beta of zero"),
    options=(REDUCTION, TARGET_GRADIENT),
)

OPERATIONS = (SMOOTH_L1_LOSS,)
