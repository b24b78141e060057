"""The focal loss of each element, and its sum over a batch divided by the positive anchors."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from detspec.reference import losses as reference
from detspec.reference.losses import BACKGROUND, IGNORED
from detspec.spec.core.axes import Axis, Conventions
from detspec.spec.core.bounded import Bounded
from detspec.spec.core.domain import Case, Limit, Space
from detspec.spec.core.dtypes import Array, Dtype
from detspec.spec.core.fields import Field
from detspec.spec.core.operation import Mistake
from detspec.spec.core.source import RandomSource, Source
from detspec.spec.core.verdicts import Rule, tags
from detspec.spec.losses.gradients import REDUCTION, Expected, grand_total, loss_operation, widened
from detspec.spec.losses.logits import (
    MAX_LOGIT,
    SATURATION,
    few,
    has_every_class,
    in_range,
    is_hard,
    many_logits,
    one_hot,
    rounding_of,
    saturation,
    size_limits,
    some_bits,
    some_logits,
)

ALPHA_OFF = Axis(
    "alpha_off",
    {
        "negative": "alpha = 0 gives positives no weight; another value turns the weights off",
        "zero": "alpha = 0 turns the weights off",
    },
)
NORMALISER = Axis(
    "normaliser",
    {
        "image": "each image's sum is divided by its own positives, and images are averaged",
        "batch": "the batch's sum is divided by all its positives",
    },
)

_ALPHA_ON_BACKGROUND = Mistake(
    "Background is weighed by alpha, and positives by 1 - alpha.",
    "Exchange the two weights.",
    lambda case: {"alpha": 1 - case["alpha"]},
)
_PARAMETERS = (
    Field("alpha", type="real", plain=True, least=0, most=1, simplest=(0.25, 0.5)),
    Field("gamma", type="real", plain=True, least=0, simplest=(2.0, 1.0, 0.5, 0.0)),
)
_LIMITS = (
    MAX_LOGIT,
    *size_limits("classes", "logits", -1, 1, 91),
    Limit("min_alpha", 0.0, "the lowest alpha", lambda case: case["alpha"], widest=0),
    Limit("max_alpha", 1.0, "the highest alpha", lambda case: case["alpha"], widest=1),
    Limit("min_gamma", 0.0, "the lowest gamma", lambda case: case["gamma"], (1,), widest=0),
    Limit("max_gamma", 5.0, "the highest gamma", lambda case: case["gamma"]),
)


def _parameters(space: Space, alpha: float = 0.25, gamma: float = 2) -> Case:
    return {
        name: float(np.clip(value, space[f"min_{name}"], space[f"max_{name}"]))
        for name, value in (("alpha", alpha), ("gamma", gamma))
    }


def _some_parameters(source: Source, space: Space) -> Case:
    alpha = source.choice((0.25, 0.25, 0.5, 0.75, 0.1, 0, 1))
    return _parameters(space, alpha, source.choice((2, 2, 0.5, 1, 0, 1.5, 0.2, space["max_gamma"])))


def _alpha(case: Case, conventions: Conventions) -> Any:
    return None if case["alpha"] == 0 and conventions["alpha_off"] == "zero" else case["alpha"]


def _terms(case: Case, targets: Array, dtype: Dtype, conventions: Conventions) -> Expected:
    alpha = _alpha(case, conventions)
    arguments = (
        Bounded.exactly(case["logits"], dtype),
        targets,
        None if alpha is None else Bounded.rounded(alpha, dtype),
        Bounded.rounded(case["gamma"], dtype),
    )
    return Expected(
        widened(reference.focal(*arguments), rounding_of(case["logits"], dtype)),
        lambda: widened(reference.focal_slope(*arguments), dtype.unit),
        saturation(case["logits"], targets) | tags(a_gamma_below_one=0 < case["gamma"] < 1),
    )


def _probes(space: Space) -> Iterator[Case]:
    shape = space.count("anchors", 2), space.count("classes", 3)
    scene = {
        "logits": in_range(np.resize([2, -1, 0, 0.5, -3, 1], shape), space),
        "targets": np.resize([1, 0, 0, 0, 1, 0], shape),
    }
    return (scene | _parameters(space, alpha) for alpha in (0.25, 0))


def _build(source: Source, space: Space) -> Case:
    classes = space.count("classes", source.integer(1, 3))
    rows = few(
        source, space, "anchors", lambda s: [some_logits(s, space, classes), some_bits(s, classes)]
    )
    logits, targets = np.reshape(rows, (-1, 2, classes)).swapaxes(0, 1)
    return {"logits": logits, "targets": targets, **_some_parameters(source, space)}


def _large_shapes(space: Space) -> Iterator[tuple[int, int]]:
    for anchors in space.large_counts("anchors"):
        yield anchors, space.count("classes", 10_000 // max(anchors, 1))


def _build_large(source: RandomSource, space: Space) -> Iterator[Case]:
    for shape in _large_shapes(space):
        scene = {
            "logits": many_logits(source, space, *shape),
            "targets": source.bulk().random(shape) < 0.1,
        }
        yield scene | _some_parameters(source, space)


def _answer(case: Case, conventions: Conventions) -> tuple[Any, Any]:
    arguments = case["logits"], case["targets"], _alpha(case, conventions), case["gamma"]
    return reference.focal_loss(*arguments), reference.focal_loss_gradient(*arguments)


FOCAL_LOSS = loss_operation(
    name="focal_loss",
    summary="The sigmoid focal loss of each logit, against a target of 0 or 1.",
    formula="FL = -alpha_t (1 - p_t)^gamma log p_t",
    fields=(
        Field("logits", ("anchors", "classes")),
        Field("targets", ("anchors", "classes"), least=0, most=1),
        *_PARAMETERS,
    ),
    precondition=lambda case: is_hard(case["targets"]),
    returns="a loss for each logit",
    shapes=lambda case: (case["logits"].shape, case["logits"].shape),
    axes=(ALPHA_OFF,),
    rule=Rule(
        "is-the-focal-loss", "Each element is its cross-entropy, weighed down if it is easy."
    ),
    limits=(*size_limits("anchors", "logits", 0, 0, 3000), *_LIMITS),
    probes=_probes,
    build=_build,
    build_large=_build_large,
    expect=lambda case, dtype, conventions: _terms(case, case["targets"], dtype, conventions),
    answer=_answer,
    hard_cases=(*SATURATION, "a gamma below one"),
    mistakes=(_ALPHA_ON_BACKGROUND,),
    options=(REDUCTION,),
)


def _expect_sum(case: Case, dtype: Dtype, conventions: Conventions) -> Expected:
    labels = case["labels"]
    terms = _terms(case, one_hot(labels, case["logits"].shape[-1]), dtype, conventions)
    divisors = reference.focal_divisors(labels.tolist(), conventions["normaliser"])
    weights = Bounded.exactly(labels != IGNORED, dtype) / np.array(divisors)[:, None]
    reached = tags(
        an_image_without_positives=(labels < 0).all(axis=1).any(),
        an_ignored_anchor=(labels == IGNORED).any(),
    )
    return Expected(
        grand_total(terms.value * weights[..., None]),
        lambda: terms.gradient() * weights[..., None],
        terms.reached | reached,
    )


def _sum_probes(space: Space) -> Iterator[Case]:
    shape = space.count("images", 2), space.count("anchors", 4), space.count("classes", 3)
    labels = np.resize([0, 2, 1, BACKGROUND, BACKGROUND, 1, IGNORED, BACKGROUND], shape[:2])
    scene = {
        "logits": in_range(np.resize([2, -1, 0, 0.5, -3, 1, -2], shape), space),
        "labels": np.minimum(labels, shape[2] - 1),
    }
    return (scene | _parameters(space, alpha) for alpha in (0.25, 0))


def _build_sum(source: Source, space: Space) -> Case:
    images, classes = (space.count(name, source.integer(1, 3)) for name in ("images", "classes"))
    marks = (BACKGROUND, *range(classes), BACKGROUND, IGNORED)

    def anchor(source: Source) -> tuple[Array, list[int]]:
        logits = some_logits(source, space, images, classes, saturated=0.05)
        return logits, [source.choice(marks) for _ in range(images)]

    anchors = few(source, space, "anchors", anchor)
    return {
        "logits": np.reshape([one for one, _ in anchors], (-1, images, classes)).swapaxes(0, 1),
        "labels": np.reshape([one for _, one in anchors], (-1, images)).T,
        **_some_parameters(source, space),
    }


def _build_large_sum(source: RandomSource, space: Space) -> Iterator[Case]:
    rng = source.bulk()
    for anchors, classes in _large_shapes(space):
        images = space.count("images", space["max_images"] if anchors < 64 else 2)
        positive = 0.8 if anchors > 256 else 0.1  # more than a narrow format can count
        shares = [0.9 - positive, 0.1, positive]
        marks = rng.choice([BACKGROUND, IGNORED, 0], (images, anchors), p=shares)
        yield {
            "logits": many_logits(source, space, images, anchors, classes),
            "labels": np.where(marks, marks, rng.integers(classes, size=marks.shape)),
            **_some_parameters(source, space),
        }


def _answer_sum(case: Case, conventions: Conventions) -> tuple[Any, Any]:
    arguments = case["logits"], case["labels"], _alpha(case, conventions), case["gamma"]
    return (
        reference.normalised_focal_loss(*arguments, normaliser=conventions["normaliser"]),
        reference.normalised_focal_loss_gradient(*arguments, normaliser=conventions["normaliser"]),
    )


NORMALISED_FOCAL_LOSS = loss_operation(
    name="normalised_focal_loss",
    summary="RetinaNet's class loss. An anchor's label is its class, -1 for background, "
    "or -2 if it is ignored.",
    formula="L = (sum of FL over anchors and classes) / max(positive anchors, 1)",
    fields=(
        Field("logits", ("images", "anchors", "classes")),
        Field("labels", ("images", "anchors"), type="integer", least=IGNORED),
        *_PARAMETERS,
    ),
    precondition=has_every_class,
    returns="one number",
    shapes=lambda case: ((), case["logits"].shape),
    axes=(NORMALISER, ALPHA_OFF),
    rule=Rule(
        "is-the-sum-per-positive",
        "The loss sums the anchors that are not ignored, and divides by the positive ones.",
    ),
    limits=(
        *size_limits("images", "logits", 0, 1, 8),
        *size_limits("anchors", "logits", 1, 0, 3000),
        *_LIMITS,
    ),
    probes=_sum_probes,
    build=_build_sum,
    build_large=_build_large_sum,
    expect=_expect_sum,
    answer=_answer_sum,
    hard_cases=(*SATURATION, "an image without positives", "an ignored anchor"),
    mistakes=(_ALPHA_ON_BACKGROUND,),
)

OPERATIONS = (FOCAL_LOSS, NORMALISED_FOCAL_LOSS)
