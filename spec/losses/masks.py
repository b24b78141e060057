"""Losses on masks: soft Dice, and Mask R-CNN's cross-entropy on the mask of the true class."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from detspec.reference import losses as reference
from detspec.reference.heads import sigmoid
from detspec.spec.core.axes import Axis, Conventions
from detspec.spec.core.bounded import SAFETY, Bounded
from detspec.spec.core.domain import Case, Space, count_limits
from detspec.spec.core.dtypes import FLOAT32, Array, Dtype
from detspec.spec.core.fields import Field
from detspec.spec.core.options import axis_keyword
from detspec.spec.core.source import RandomSource, Source
from detspec.spec.core.verdicts import Rule, tags
from detspec.spec.losses import logits as on
from detspec.spec.losses.gradients import (
    REDUCTION,
    Expected,
    grand_total,
    loss_operation,
    reshaped,
    widened,
)

SMOOTHING = Axis(
    "smoothing",
    {0: "at most 1e-5 is added above or below the line", 1: "1 is added above and below the line"},
    deviations=(1,),
    number=(float, "this much is added above and below the line"),
)
SQUARED = Axis(
    "squared",
    {False: "the divisor sums the probabilities", True: "the divisor sums their squares"},
)

_LARGEST_EPS = 1e-5


def _side_limits(most: int) -> Any:
    return count_limits("side", lambda case: case["targets"].shape[1:], 1, most)


def _target(source: Source, height: int, width: int) -> Array:
    fill = source.choice((None, None, None, 0, 1))
    return on.some_bits(source, height, width) if fill is None else np.full((height, width), fill)


def _blobs(source: RandomSource, *shape: int) -> Array:
    """A disc in each mask, anywhere and of any size."""
    x, y, radius = source.bulk().random((3, shape[0], 1, 1))
    rows, columns = (np.linspace(0, 1, side) for side in shape[1:])
    return np.asarray(np.hypot(columns - x, rows[:, None] - y) < radius, np.float64)


def _expect_dice(case: Case, dtype: Dtype, conventions: Conventions) -> Expected:
    masks, height, width = case["logits"].shape
    logits, targets = (case[name].reshape(masks, height * width) for name in ("logits", "targets"))
    # A sigmoid may come from tanh, which cannot tell the smallest probabilities from 0.
    p = widened(sigmoid(Bounded.exactly(logits, dtype)), min(dtype.unit, FLOAT32.unit))
    # On an empty target the eps is all of the gradient, so it needs room for its own rounding.
    smoothing = Bounded(conventions["smoothing"], 2 * _LARGEST_EPS / SAFETY, dtype)
    arguments = p, targets, smoothing, conventions["squared"]
    empty = ~targets.any(axis=1)
    return Expected(
        widened(1 - reference.soft_dice(*arguments)[:, 0], dtype.unit),
        lambda: reshaped(reference.dice_loss_slopes(*arguments), case["logits"].shape),
        on.saturation(logits, targets) | tags(an_empty_target=empty.any()),
        unspecified=empty,  # if nothing is predicted either, the eps decides
    )


def _dice_probes(space: Space) -> Iterator[Case]:
    shape = space.count("masks", 2), space.count("side", 3), space.count("side", 4)
    logits = on.in_range(np.resize([2, -1, 0, 0.5, -3], shape), space)
    yield {"logits": logits, "targets": np.resize([1, 0, 0, 1, 0, 0, 1], shape)}


def _build_dice(source: Source, space: Space) -> Case:
    size = [space.count("side", source.integer(1, 3)) for _ in range(2)]

    def mask(source: Source) -> list[Array]:
        target, logits = _target(source, *size), on.some_logits(source, space, *size)
        right = source.chance(0.2)
        return [abs(logits) * (2 * target - 1) if right else logits, target]

    masks = np.reshape(on.few(source, space, "masks", mask), (-1, 2, *size))
    return {"logits": masks[:, 0], "targets": masks[:, 1]}


def _build_large_dice(source: RandomSource, space: Space) -> Iterator[Case]:
    for masks, height, width in (
        (space["max_masks"], 7, 9),
        (3, 65, 33),
        (1, *[space["max_side"]] * 2),
    ):
        shape = space.count("masks", masks), space.count("side", height), space.count("side", width)
        targets = _blobs(source, *shape)
        yield {
            "logits": on.many_logits(source, space, *shape) * (1 - 2 * targets),
            "targets": targets,
        }
    # An area that is large and odd, which no narrow format holds.
    side = space.count("side", (space["max_side"] - 1) | 1)
    full = np.ones((space.count("masks", 1), side, side))
    yield {"logits": on.in_range(2 * full, space), "targets": full}


def _answer_dice(case: Case, conventions: Conventions) -> tuple[Any, Any]:
    arguments = case | {name: conventions[name] for name in ("smoothing", "squared")}
    return reference.dice_loss(**arguments), reference.dice_loss_gradient(**arguments)


_TARGETS = Field("targets", ("masks", "height", "width"), least=0, most=1)

DICE_LOSS = loss_operation(
    name="dice_loss",
    summary="The soft Dice loss of each mask of logits, against a target of 0 and 1.",
    formula="L = 1 - (2 sum(p t) + s) / (sum(p) + sum(t) + s), with p = sigmoid(logit)",
    fields=(Field("logits", ("masks", "height", "width")), _TARGETS),
    precondition=lambda case: on.is_hard(case["targets"]),
    returns="a vector of N losses",
    shapes=lambda case: (case["logits"].shape[:1], case["logits"].shape),
    axes=(SMOOTHING, SQUARED),
    rule=Rule(
        "is-one-less-soft-dice", "Each loss is 1 - the Dice of its own mask's probabilities."
    ),
    limits=(*on.size_limits("masks", "targets", 0, 0, 300), *_side_limits(512), on.MAX_LOGIT),
    probes=_dice_probes,
    build=_build_dice,
    build_large=_build_large_dice,
    expect=_expect_dice,
    answer=_answer_dice,
    hard_cases=(*on.SATURATION, "an empty target"),
    options=(
        REDUCTION,
        axis_keyword(
            "smoothing",
            "What is added above and below the line.",
            SMOOTHING.name,
            {amount: amount for amount in (1.0, 0.0, 0.125)},
        ),
        axis_keyword(
            "squared", "Whether the divisor sums squares.", SQUARED.name, {False: False, True: True}
        ),
    ),
)


def _expect_mask(case: Case, dtype: Dtype, conventions: Conventions) -> Expected:
    logits, labels, targets = case["logits"], case["labels"], case["targets"]
    own, pixels = logits[np.arange(len(labels)), labels], max(targets.size, 1)

    def gradient() -> Bounded:
        slopes = (on.binary_entropy_slope(own, targets, dtype) / pixels)[:, None]
        chosen = on.one_hot(labels, logits.shape[1])[..., None, None]
        return Bounded(slopes.value * chosen, slopes.error * chosen, dtype)

    return Expected(
        grand_total(on.binary_entropy(own, targets, dtype)) / pixels,
        gradient,
        on.saturation(own, targets) | tags(no_masks=len(labels) == 0),
    )


def _mask_probes(space: Space) -> Iterator[Case]:
    masks, classes, side = map(space.count, ("masks", "classes", "side"), (2, 3, 4))
    yield {
        "logits": on.in_range(np.resize([2, -1, 0, 0.5, -3], (masks, classes, side, side)), space),
        "labels": np.resize([2, 0], masks) % classes,
        "targets": np.resize([1, 0, 0, 1, 0, 0, 1], (masks, side, side)),
    }


def _build_mask(source: Source, space: Space) -> Case:
    classes = space.count("classes", source.integer(1, 3))
    side = space.count("side", source.integer(1, 2))

    def region(source: Source) -> tuple[Any, ...]:
        logits = on.some_logits(source, space, classes, side, side, saturated=0.1)
        return logits, source.below(classes), _target(source, side, side)

    regions = on.few(source, space, "masks", region)
    shapes = {"logits": (-1, classes, side, side), "labels": (-1,), "targets": (-1, side, side)}
    return {
        name: np.reshape([parts[index] for parts in regions], shape)
        for index, (name, shape) in enumerate(shapes.items())
    }


def _build_large_mask(source: RandomSource, space: Space) -> Iterator[Case]:
    most_masks, most_classes = space["max_masks"], space["max_classes"]
    for wanted in ((most_masks, 3, 7), (2, most_classes, 28), (5, 4, space["max_side"])):
        masks, classes, side = map(space.count, ("masks", "classes", "side"), wanted)
        yield {
            "logits": on.many_logits(source, space, masks, classes, side, side),
            "labels": source.bulk().integers(classes, size=masks),
            "targets": _blobs(source, masks, side, side),
        }


def _fits_together(case: Case) -> bool:
    _, height, width = case["targets"].shape
    return height == width and on.is_hard(case["targets"]) and on.has_every_class(case, axis=1)


MASK_LOSS = loss_operation(
    name="mask_loss",
    summary="Mask R-CNN's mask loss. Each region has a square mask of logits for every class.",
    formula="L = the mean over regions and pixels of BCE(logits[region, label], target)",
    fields=(
        Field("logits", ("masks", "classes", "height", "width")),
        Field("labels", ("masks",), "labels", "integer", least=0),
        _TARGETS,
    ),
    precondition=_fits_together,
    returns="one number",
    shapes=lambda case: ((), case["logits"].shape),
    rule=Rule(
        "is-the-mean-over-own-classes",
        "Only the mask of each region's own class counts. Without regions the loss is 0.",
    ),
    limits=(
        *on.size_limits("masks", "targets", 0, 0, 300),
        *on.size_limits("classes", "logits", 1, 1, 91),
        *_side_limits(56),
        on.MAX_LOGIT,
    ),
    probes=_mask_probes,
    build=_build_mask,
    build_large=_build_large_mask,
    expect=_expect_mask,
    answer=lambda case, _: (reference.mask_loss(**case), reference.mask_loss_gradient(**case)),
    hard_cases=(*on.SATURATION, "no masks"),
)

OPERATIONS = (DICE_LOSS, MASK_LOSS)
