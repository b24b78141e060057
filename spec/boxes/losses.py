"""1 - GIoU, 1 - DIoU and 1 - CIoU of each predicted box with its own target."""

from collections.abc import Iterator
from functools import cache, partial
from typing import Any

import numpy as np

from detspec.reference import box_variants as reference
from detspec.reference.derivatives import Dual
from detspec.spec.boxes import motifs, scenes
from detspec.spec.boxes.limits import box_count_limits, geometry_limits, inside, sides
from detspec.spec.boxes.motifs import Corners
from detspec.spec.boxes.variants import (
    CIOU,
    DIOU,
    EPS,
    GIOU,
    HARD_CASES,
    Variant,
    arrangements,
    coordinates,
    probe_pairs,
    up_to,
    within_one,
)
from detspec.spec.core.axes import Axis, Conventions
from detspec.spec.core.bounded import SAFETY, Bounded
from detspec.spec.core.domain import Case, Space
from detspec.spec.core.dtypes import NUMBERS, Array, Dtype
from detspec.spec.core.fields import Field
from detspec.spec.core.operation import Operation
from detspec.spec.core.source import RandomSource, Source
from detspec.spec.core.verdicts import Rule
from detspec.spec.losses.gradients import (
    REDUCTION,
    TARGET_GRADIENT,
    Expected,
    loss_operation,
    widened,
)

CIOU_ALPHA = Axis(
    "ciou_alpha",
    {
        "constant": "no gradient flows through alpha",
        "differentiated": "the gradient flows through alpha too",
    },
)


class _BoundedDual(Dual):
    @staticmethod
    def share(lead: Bounded) -> Bounded:
        """Where two edges meet, the loss has a kink, and the slope of either side is legal."""
        tied = abs(lead.value) <= SAFETY * lead.error
        return Bounded(np.where(tied, 0.5, lead.value > 0), tied / 2, lead.dtype)


def _constant_alpha(alpha: Dual) -> Dual:
    return _BoundedDual(within_one(alpha.value))


def _with_slopes(
    variant: Variant, a: Array, b: Array, dtype: Dtype, conventions: Conventions
) -> tuple[Bounded | None, Bounded]:
    """The similarity, unless a differentiated alpha leaves it vague, and the loss's gradient."""
    # The four coordinates are varied side by side, along the last axis.
    first, second = (coordinates(boxes[:, None], dtype, conventions["eps"]) for boxes in (a, b))
    prediction = [*map(_BoundedDual, first, Bounded.rounded(np.eye(4), dtype).columns())]
    target = [*map(_BoundedDual, second)]
    eps = _BoundedDual(up_to(conventions["eps"], dtype))
    constant = variant is not CIOU or conventions["ciou_alpha"] == "constant"
    if variant is CIOU:
        treat = _constant_alpha if constant else lambda alpha: alpha
        dual = reference.ciou(prediction, target, eps, treat)
        no_slope = (sides(a) == 0).any(axis=-1)  # width / height is 0 or infinite
    else:
        dual, no_slope = variant.bounded(prediction, target, eps), False
    # Terms that cancel exactly here may each be rounded in a backward pass.
    extent = sides(np.hstack([np.minimum(a, b)[:, :2], np.maximum(a, b)[:, 2:]])).max(axis=-1)
    floor = np.where(variant.undefined(a, b) | no_slope, np.inf, dtype.unit / extent)
    return dual.value[:, 0] if constant else None, widened(-dual.slope, floor[:, None])


def _expect(
    variant: Variant, at_once: bool, case: Case, dtype: Dtype, conventions: Conventions
) -> Expected:
    a, b = case["boxes1"], case["boxes2"]
    with_slopes = cache(lambda: _with_slopes(variant, a, b, dtype, conventions))
    similarity = (at_once and with_slopes()[0]) or variant.of(a, b, dtype, conventions["eps"])
    undefined = variant.undefined(a, b)
    return Expected(
        widened(1 - similarity, np.where(undefined, np.inf, dtype.unit)),
        lambda: with_slopes()[1],
        arrangements(a, b),
        undefined,
    )


def _answer(variant: Variant, case: Case, conventions: Conventions) -> tuple[Any, Any]:
    similarity, boxes = variant.exact, (case["boxes1"], case["boxes2"])
    if variant is CIOU and conventions["ciou_alpha"] == "differentiated":
        similarity = partial(reference.ciou, treat=lambda alpha: alpha)
    return reference.losses(similarity, *boxes), reference.loss_gradients(similarity, *boxes)


def _paired(first: Array, second: Array, space: Space) -> Case:
    both = inside(first, space) & inside(second, space)
    count = space.count("boxes", int(both.sum()))
    return {
        "boxes1": scenes.repeated(first[both], count, space),
        "boxes2": scenes.repeated(second[both], count, space),
    }


def _probes(space: Space) -> Iterator[Case]:
    for first, second in probe_pairs(space):
        yield _paired(scenes.as_corners(first), scenes.as_corners(second), space)


def _build(source: Source, space: Space) -> Case:
    shared = scenes.placement(source, space)

    def pair(source: Source) -> list[Corners]:
        if source.chance(0.5):
            boxes = scenes.placed_motif(source, space, 0.5, shared)
            return [boxes[0], boxes[-1]][:: source.choice((1, -1))]
        # Half a unit off the lattice, no two edges meet: the gradient has only one right value.
        first, second = motifs.lattice_box(source), motifs.lattice_box(source)
        return [shared.of(first), shared.of(motifs.moved(second, 0.5, 0.5))]

    pairs = source.several(pair, 0 if source.chance(0.05) else 1, 5, more=0.6)
    first, second = (scenes.as_corners([both[side] for both in pairs]) for side in (0, 1))
    return _paired(first, second, space)


def _build_large(source: RandomSource, space: Space) -> Iterator[Case]:
    for count in space.large_counts("boxes"):
        boxes = scenes.clustered(source, space, count, 0.5)
        boxes = boxes[np.argsort(boxes[:, 0])]  # so that neighbours often overlap
        yield {"boxes1": boxes, "boxes2": np.roll(boxes, 1, axis=0)}


def _operation(variant: Variant) -> Operation:
    return loss_operation(
        name=f"{variant.operation}_loss",
        summary=f"The {variant.name} loss of each predicted box with its own target.",
        formula=f"L = 1 - {variant.name}, with {variant.name} = {variant.formula}",
        fields=(Field("boxes1", ("boxes", 4), "corners"), Field("boxes2", ("boxes", 4), "corners")),
        returns="a vector of N losses",
        shapes=lambda case: (case["boxes1"].shape[:1], case["boxes1"].shape),
        axes=(EPS, CIOU_ALPHA) if variant is CIOU else (EPS,),
        rule=Rule("is-one-less-the-similarity", f"Each loss is 1 - the {variant.name} of its row."),
        limits=(
            *box_count_limits("boxes1"),
            *geometry_limits(lambda case: np.concatenate([case["boxes1"], case["boxes2"]])),
        ),
        probes=_probes,
        build=_build,
        build_large=_build_large,
        expect=partial(_expect, variant, False),
        expect_both=partial(_expect, variant, True),
        answer=partial(_answer, variant),
        hard_cases=HARD_CASES,
        dtypes=NUMBERS,
        options=(REDUCTION, TARGET_GRADIENT),
    )


OPERATIONS = tuple(map(_operation, (GIOU, DIOU, CIOU)))
