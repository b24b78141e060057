"""A one-stage detector's whole loss: box, objectness and class terms, weighted and summed."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from detspec.reference import losses as reference
from detspec.reference.losses import BACKGROUND
from detspec.spec.core.axes import Axis, Conventions
from detspec.spec.core.bounded import Bounded
from detspec.spec.core.domain import Case, Space, count_limits
from detspec.spec.core.dtypes import Array, Dtype
from detspec.spec.core.fields import Field, Layout
from detspec.spec.core.source import RandomSource, Source
from detspec.spec.core.verdicts import Rule, tags
from detspec.spec.losses import logits as on
from detspec.spec.losses.classification import PREDICTION_LIMITS, large_shapes
from detspec.spec.losses.gradients import Expected, grand_total, loss_operation
from detspec.spec.losses.regression import max_offset, offset_pairs, smooth_l1, within

NORMALISER = Axis(
    "normaliser",
    {
        "none": "the loss is a plain sum",
        "positives": "the sum is divided by the number of positives, or by 1",
        "predictions": "the sum is divided by the number of predictions, or by 1",
    },
)

_REST = ("labels", "target_offsets", "lambda_coord", "lambda_noobj")


def _pack(case: Case) -> tuple[Any, ...]:
    """The first of the logits is the objectness."""
    return np.hstack([case["offsets"], case["logits"]]), *(case[name] for name in _REST)


def _unpack(predictions: Any, **rest: Any) -> Case:
    rows = np.asarray(predictions)
    return {"offsets": rows[:, :4], "logits": rows[:, 4:], **rest}


def _side_by_side(terms: list[Bounded], weights: tuple[Bounded, ...]) -> Bounded:
    weighted = [term * weight for term, weight in zip(terms, weights, strict=True)]
    values, errors = zip(*((part.value, part.error) for part in weighted), strict=True)
    return Bounded(np.hstack(values), np.hstack(errors), terms[0].dtype)


def _expect(case: Case, dtype: Dtype, conventions: Conventions) -> Expected:
    labels, objectness, classes = case["labels"], case["logits"][:, :1], case["logits"][:, 1:]
    targets = on.one_hot(labels, classes.shape[1])
    positive = targets.sum(axis=1, keepdims=True)
    lambdas = (Bounded.rounded(case[name], dtype) for name in _REST[2:])
    weights = reference.term_weights(Bounded.exactly(positive, dtype), *lambdas)
    divisor = reference.detection_divisor(labels.tolist(), conventions["normaliser"])
    box = smooth_l1(case["offsets"], case["target_offsets"], 1, dtype)

    def gradient() -> Bounded:
        slopes = [
            box.gradient(),
            on.binary_entropy_slope(objectness, positive, dtype),
            on.entropy_slopes(classes, targets, dtype),
        ]
        return _side_by_side(slopes, weights) / divisor

    terms = [
        box.value,
        on.binary_entropy(objectness, positive, dtype),
        on.entropy(classes, targets, dtype),
    ]
    return Expected(
        grand_total(_side_by_side(terms, weights)) / divisor,
        gradient,
        on.saturation(objectness, positive) | tags(no_positives=not positive.any()),
    )


def _case(offsets: Array, logits: Array, labels: Any, lambdas: tuple[float, float]) -> Case:
    """`offsets` holds the predicted ones, then their targets."""
    return dict(zip(_REST, (labels, offsets[1], *lambdas), strict=True)) | {
        "offsets": offsets[0],
        "logits": logits,
    }


def _probes(space: Space) -> Iterator[Case]:
    count, classes = space.count("predictions", 3), space.count("classes", 2)
    yield _case(
        within(np.resize([0.25, -2, 1, 0, 0.5], (2, count, 4)), space),
        on.in_range(np.resize([2, -1, 0, 0.5], (count, 1 + classes)), space),
        np.resize([classes - 1, BACKGROUND, 0], count),
        (5.0, 0.5),
    )


def _build(source: Source, space: Space) -> Case:
    classes = space.count("classes", source.choice((2, 1, 3)))

    def row(source: Source) -> list[float]:
        label = BACKGROUND if source.chance(0.4) else source.below(classes)
        logits = on.some_logits(source, space, 1 + classes, saturated=0.1)
        return [label, *offset_pairs(source, space, 1).flat, *logits]

    rows = np.reshape(on.few(source, space, "predictions", row), (-1, 10 + classes))
    lambdas = source.choice((5.0, 1.0, 0.05, 0.0)), source.choice((0.5, 1.0, 0.1, 0.0))
    return _case(np.array([rows[:, 1:5], rows[:, 5:9]]), rows[:, 9:], rows[:, 0], lambdas)


def _build_large(source: RandomSource, space: Space) -> Iterator[Case]:
    rng = source.bulk()
    for count, classes in large_shapes(space):
        yield _case(
            within(rng.normal(size=(2, count, 4)), space),
            on.many_logits(source, space, count, 1 + classes),
            np.where(rng.random(count) < 0.8, BACKGROUND, rng.integers(classes, size=count)),
            (5.0, 0.5),
        )


def _answer(case: Case, conventions: Conventions) -> tuple[Any, Any]:
    normaliser = conventions["normaliser"]
    return (
        reference.detection_loss(*_pack(case), normaliser=normaliser),
        reference.detection_loss_gradient(*_pack(case), normaliser=normaliser),
    )


def _classes(case: Case) -> int:
    return int(case["logits"].shape[1]) - 1


DETECTION_LOSS = loss_operation(
    name="detection_loss",
    summary="A detector's whole loss. A prediction is four box offsets, the objectness logit and "
    "a logit for each class. Its label is its class, or -1 for background.",
    formula="L = sum over positives of (lambda_coord smooth_L1 + BCE(objectness, 1) + CE) "
    "+ lambda_noobj sum over background of BCE(objectness, 0), with beta = 1",
    fields=(
        Field("offsets", ("predictions", 4)),
        Field("logits", ("predictions", "logits")),
        Field("labels", ("predictions",), type="integer", least=BACKGROUND),
        Field("target_offsets", ("predictions", 4)),
        Field("lambda_coord", type="real", plain=True, least=0, simplest=(5.0, 1.0)),
        Field("lambda_noobj", type="real", plain=True, least=0, simplest=(0.5, 1.0)),
    ),
    layout=Layout(("predictions", *_REST), _pack, _unpack),
    precondition=lambda case: _classes(case) > case["labels"].max(initial=0),
    returns="one number",
    shapes=lambda case: ((), (len(case["labels"]), 5 + _classes(case))),
    axes=(NORMALISER,),
    rule=Rule(
        "is-the-weighted-sum",
        "Positives pay for their box, objectness and class, and background for objectness alone.",
    ),
    limits=(
        *PREDICTION_LIMITS,
        *count_limits("classes", lambda case: [_classes(case)], 1, 91),
        max_offset("offsets", "target_offsets"),
    ),
    probes=_probes,
    build=_build,
    build_large=_build_large,
    expect=_expect,
    answer=_answer,
    hard_cases=(*on.SATURATION, "no positives"),
)

OPERATIONS = (DETECTION_LOSS,)
