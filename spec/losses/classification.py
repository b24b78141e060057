"""Cross-entropy over the classes, and the binary one of objectness."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from detspec.reference import losses as reference
from detspec.spec.core.axes import Axis, Conventions
from detspec.spec.core.domain import Case, Space
from detspec.spec.core.dtypes import Dtype
from detspec.spec.core.fields import Field
from detspec.spec.core.source import RandomSource, Source
from detspec.spec.core.verdicts import Rule, tags
from detspec.spec.losses import logits as on
from detspec.spec.losses.gradients import REDUCTION, Expected, loss_operation

OBJECTNESS_TARGET = Axis(
    "objectness_target",
    {"one": "a positive's target is 1", "iou": "a positive's target is the IoU of its box"},
)

PREDICTION_LIMITS = (*on.size_limits("predictions", "logits", 0, 0, 3000), on.MAX_LOGIT)


def large_shapes(space: Space) -> Iterator[tuple[int, int]]:
    """Counts of predictions and of classes."""
    for count in space.large_counts("predictions"):
        yield count, space.count("classes", 40_000 // max(count, 1))


def _expect_entropy(case: Case, dtype: Dtype, conventions: Conventions) -> Expected:
    logits = case["logits"]
    targets = on.one_hot(case["labels"], logits.shape[1])
    return Expected(
        on.entropy(logits, targets, dtype)[:, 0],
        lambda: on.entropy_slopes(logits, targets, dtype),
        on.saturation(logits, targets) | tags(a_single_class=logits.shape[1] == 1),
    )


def _entropy_probes(space: Space) -> Iterator[Case]:
    shape = space.count("predictions", 2), space.count("classes", 3)
    logits = on.in_range(np.resize([2, -1, 0, 0.5, -3, 1], shape), space)
    yield {"logits": logits, "labels": np.resize([2, 0], shape[0]) % shape[1]}


def _build_entropy(source: Source, space: Space) -> Case:
    classes = space.count("classes", source.choice((2, 3, 5, 1)))

    def row(source: Source) -> list[float]:
        # A softmax ignores what all its logits share. A careless exponential does not.
        shared = on.logit(source, space, saturated=1) if source.chance(0.2) else 0
        logits = on.some_logits(source, space, classes, saturated=0.15) + shared
        return [source.below(classes), *on.in_range(logits, space)]

    rows = np.reshape(on.few(source, space, "predictions", row), (-1, 1 + classes))
    return {"logits": rows[:, 1:], "labels": rows[:, 0]}


def _build_large_entropy(source: RandomSource, space: Space) -> Iterator[Case]:
    for count, classes in large_shapes(space):
        labels = source.bulk().integers(classes, size=count)
        yield {"logits": on.many_logits(source, space, count, classes), "labels": labels}
    # Labels that are taken for "ignore" or cut to a byte, each far above the rest of its row.
    classes = space["max_classes"]
    labels = np.resize(
        [0, 80, 91, 100, 127, 128, 254, 255, 256, -1], space.count("predictions", 10)
    )
    targets = on.one_hot(labels % classes, classes)
    yield {"logits": on.in_range(200 * targets - 100, space), "labels": labels % classes}
    yield {"logits": on.in_range(targets, space), "labels": labels % classes}


CROSS_ENTROPY = loss_operation(
    name="cross_entropy",
    summary="The softmax cross-entropy of each prediction with its class.",
    formula="L = -log(exp(x_label) / sum of exp(x_c))",
    fields=(
        Field("logits", ("predictions", "classes")),
        Field("labels", ("predictions",), "labels", "integer", least=0),
    ),
    precondition=on.has_every_class,
    returns="a vector of N losses",
    shapes=lambda case: (case["labels"].shape, case["logits"].shape),
    rule=Rule("is-cross-entropy", "Each loss is -log of the probability of the row's label."),
    limits=(*PREDICTION_LIMITS, *on.size_limits("classes", "logits", 1, 1, 1204)),
    probes=_entropy_probes,
    build=_build_entropy,
    build_large=_build_large_entropy,
    expect=_expect_entropy,
    answer=lambda case, _: (
        reference.cross_entropy(**case),
        reference.cross_entropy_gradient(**case),
    ),
    hard_cases=(*on.SATURATION, "a single class"),
    options=(REDUCTION,),
)


def _expect_objectness(case: Case, dtype: Dtype, conventions: Conventions) -> Expected:
    logits, positive = case["logits"], case["positive"]
    targets = positive * (case["ious"] if conventions["objectness_target"] == "iou" else 1.0)
    return Expected(
        on.binary_entropy(logits, targets, dtype),
        lambda: on.binary_entropy_slope(logits, targets, dtype),
        on.saturation(logits, positive)
        | tags(background_that_overlaps_an_object=(case["ious"] > positive).any()),
    )


def _predictions(rows: Any) -> Case:
    return dict(zip(("logits", "ious", "positive"), np.reshape(rows, (-1, 3)).T, strict=True))


def _objectness_probes(space: Space) -> Iterator[Case]:
    first, second = on.in_range([2, -1], space)
    rows = [(first, 0.75, 1), (second, 0.25, 0), (second, 0.5, 1)]
    yield _predictions(np.resize(rows, (space.count("predictions", 3), 3)))


def _build_objectness(source: Source, space: Space) -> Case:
    def row(source: Source) -> list[float]:
        iou = source.real(0, 1) if source.chance(0.5) else source.choice((0.5, 1, 0))
        return [on.logit(source, space), iou, source.below(2)]

    return _predictions(on.few(source, space, "predictions", row))


def _build_large_objectness(source: RandomSource, space: Space) -> Iterator[Case]:
    for count in space.large_counts("predictions"):
        ious = source.bulk().random(count)
        yield {"logits": on.many_logits(source, space, count), "ious": ious, "positive": ious > 0.7}


def _answer_objectness(case: Case, conventions: Conventions) -> tuple[Any, Any]:
    target = conventions["objectness_target"]
    return (
        reference.objectness_loss(**case, target=target),
        reference.objectness_loss_gradient(**case, target=target),
    )


OBJECTNESS_LOSS = loss_operation(
    name="objectness_loss",
    summary="The objectness loss of each prediction, given the IoU of its box with the nearest "
    "object, and whether it is responsible for that object (1) or not (0).",
    formula="L = -t log p - (1 - t) log(1 - p), with t = 0 on background, else 1 or the IoU",
    fields=(
        Field("logits", ("predictions",)),
        Field("ious", ("predictions",), least=0, most=1),
        Field("positive", ("predictions",), least=0, most=1),
    ),
    precondition=lambda case: on.is_hard(case["positive"]),
    returns="a vector of N losses",
    shapes=lambda case: (case["logits"].shape, case["logits"].shape),
    axes=(OBJECTNESS_TARGET,),
    rule=Rule("is-binary-cross-entropy", "Each loss is the cross-entropy with its target."),
    limits=PREDICTION_LIMITS,
    probes=_objectness_probes,
    build=_build_objectness,
    build_large=_build_large_objectness,
    expect=_expect_objectness,
    answer=_answer_objectness,
    hard_cases=(*on.SATURATION, "background that overlaps an object"),
    options=(REDUCTION,),
)

OPERATIONS = (CROSS_ENTROPY, OBJECTNESS_LOSS)
