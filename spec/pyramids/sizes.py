"""How large the levels of a feature pyramid are, and what an image pyramid costs instead."""

from collections.abc import Iterator

import numpy as np

from detspec.reference import pyramids as reference
from detspec.spec.core.axes import Axis, Conventions
from detspec.spec.core.bounded import Bounded, Interval
from detspec.spec.core.domain import Case, Space, count_limits
from detspec.spec.core.dtypes import FLOATS
from detspec.spec.core.fields import Field, size_field
from detspec.spec.core.operation import Operation
from detspec.spec.core.outputs import array_of
from detspec.spec.core.source import RandomSource, Source
from detspec.spec.core.verdicts import Rule, Trial, Verdict, judge_values, tags

IMAGE_SIZE = size_field("image_size")
IMAGE_LIMITS = count_limits("image_pixels", lambda case: case["image_size"], 1, 4096)

ROUNDING = Axis(
    "rounding",
    {
        "ceil": "an odd side is halved upwards, as by a padded convolution",
        "floor": "an odd side is halved downwards, as by 2x2 pooling",
    },
)

HALVES = Rule("each-level-halves-the-last", "P_l has stride 2^l; P_6 is every second cell of P_5.")
SUMS_AREAS = Rule("cost-follows-area", "Each scale costs its square.")


def image_size(source: Source, space: Space) -> list[int]:
    def side() -> int:
        if source.chance(0.3):
            return source.integer(1, space["max_image_pixels"])
        return 32 * source.integer(0, 42) + source.choice((0, 0, 1, -1, 16, 12))

    return [space.count("image_pixels", side()) for _ in range(2)]


def judge_sizes(trial: Trial, conventions: Conventions) -> Verdict:
    image = trial.case["image_size"]
    sizes = np.array(reference.pyramid_sizes(image, rounding=conventions["rounding"]))
    return judge_values(
        HALVES,
        trial.output,
        Bounded.exactly(sizes, trial.dtype),
        lambda row, column: f"The {('height', 'width')[column]} of P_{reference.FINEST + row}",
        legal=Interval(sizes, sizes),
        reached=tags(
            a_side_that_32_does_not_divide=any(side % 32 for side in image),
            an_odd_side_of_P5=(sizes[-2] % 2).any(),
        ),
    )


def _images(space: Space, *sizes: tuple[int, int]) -> Iterator[Case]:
    return ({"image_size": [space.count("image_pixels", side) for side in size]} for size in sizes)


def judge_cost(trial: Trial, conventions: Conventions) -> Verdict:
    scales = Bounded.rounded(trial.case["scales"], trial.no_finer_than(trial.output))
    cost = reference.image_pyramid_cost(scales.columns())
    return judge_values(
        SUMS_AREAS, trial.output, cost, lambda: "The cost", resolution=cost.value / 2
    )


def _scales(space: Space, scales: list[float]) -> Case:
    return {"scales": np.resize(scales, space.count("scales", len(scales)))}


def build_scales(source: Source, space: Space) -> Case:
    def scale(source: Source) -> float:
        return source.real(0.125, 4) if source.chance(0.5) else source.choice((1, 2, 0.5, 1.5))

    return _scales(space, source.several(scale, 1, 6, more=0.6))


def large_scales(source: RandomSource, space: Space) -> Iterator[Case]:
    yield {"scales": source.bulk().uniform(0.125, 4, space["max_scales"])}


PYRAMID_SIZES = Operation(
    name="pyramid_sizes",
    summary="The height and width of P_2 to P_6 for an image.",
    formula="side_l = ceil(side / 2^l)",
    fields=(IMAGE_SIZE,),
    returns=array_of("five (height, width) pairs", lambda case: (len(reference.STRIDES), 2)),
    axes=(ROUNDING,),
    rules=(HALVES,),
    limits=IMAGE_LIMITS,
    dtypes=("int64",),
    probes=lambda space: _images(space, (256, 512), (255, 333), (129, 64)),
    build=lambda source, space: {"image_size": image_size(source, space)},
    build_large=lambda source, space: _images(
        space, (space["max_image_pixels"], 800), (800, space["max_image_pixels"])
    ),
    judge=judge_sizes,
    answer=lambda case, conventions: reference.pyramid_sizes(**case, **conventions),
    hard_cases=("a side that 32 does not divide", "an odd side of P5"),
)

IMAGE_PYRAMID_COST = Operation(
    name="image_pyramid_cost",
    summary="The work of running a network at several scales, in runs at scale 1.",
    formula="cost = sum of s_i^2",
    fields=(Field("scales", ("scales",), least=2**-7),),
    returns=array_of("a number", lambda case: ()),
    rules=(SUMS_AREAS,),
    limits=count_limits("scales", lambda case: [len(case["scales"])], 1, 16),
    dtypes=FLOATS,
    probes=lambda space: [_scales(space, [0.5, 1, 2])],
    build=build_scales,
    build_large=large_scales,
    judge=judge_cost,
    answer=lambda case, conventions: reference.image_pyramid_cost(**case),
)

OPERATIONS = (PYRAMID_SIZES, IMAGE_PYRAMID_COST)
