"""Which level of a feature pyramid a region is pooled from."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from detspec.reference import pyramids as reference
from detspec.reference.boxes import area
from detspec.spec.boxes import scenes
from detspec.spec.boxes.iou import PIXEL_OFFSET
from detspec.spec.boxes.limits import box_count_limits, coordinate_range, geometry_limits, sides
from detspec.spec.boxes.motifs import Corners, lattice_box, moved
from detspec.spec.core.axes import Conventions
from detspec.spec.core.bounded import Bounded
from detspec.spec.core.domain import Case, Space
from detspec.spec.core.dtypes import Array
from detspec.spec.core.fields import Field
from detspec.spec.core.operation import Operation
from detspec.spec.core.outputs import array_of
from detspec.spec.core.source import RandomSource, Source
from detspec.spec.core.verdicts import Failure, Rule, Trial, Verdict, tags

STEPS = (112, 224, 448)
# Libraries add up to 1e-6 to sqrt(wh) / 224, which is 1/2 at the first step. In float32 that is
# too near to rounding to be identified, so it is always allowed.
_LIFT_BY_EPS = math.log2(1 + 2e-6)

FOLLOWS_SIZE = Rule(
    "level-follows-the-size",
    "The level is 2, plus one for each of 112, 224 and 448 that sqrt(wh) reaches.",
)


class Levels(NamedTuple):
    """Of each box: its level, and the lowest and the highest that rounding allows."""

    exact: Array
    lowest: Array
    highest: Array
    on_step: Array


def legal_levels(boxes: Array, areas: Bounded, canonical_size: int = STEPS[1]) -> Levels:
    steps = np.square(np.multiply(STEPS, canonical_size) / STEPS[1])
    level = reference.FINEST + np.searchsorted(steps, areas.value, side="right")
    unrounded = reference.unrounded_level(areas, canonical_size).interval()
    # On whole coordinates, the area of a step and its root are exact in every format.
    on_step = np.isin(areas.value, steps) & (boxes % 1 == 0).all(axis=1)
    lowest, highest = (
        np.where(on_step, level, np.clip(np.floor(end), reference.FINEST, reference.COARSEST))
        for end in (unrounded.low, unrounded.high + _LIFT_BY_EPS)
    )
    return Levels(level, lowest, highest, on_step)


def judge(trial: Trial, conventions: Conventions) -> Verdict:
    boxes, actual, offset = trial.case["boxes"], trial.output, conventions["pixel_offset"]
    areas = area(Bounded.rows(boxes, trial.dtype).columns(), offset)
    _, lowest, highest, on_step = legal_levels(boxes, areas)
    for row in np.flatnonzero(~((lowest <= actual) & (actual <= highest) & (actual % 1 == 0)))[:1]:
        legal = list(range(int(lowest[row]), int(highest[row]) + 1))
        width, height = sides(boxes[row]) + offset
        message = f"Box {row} is {width:.9g} by {height:.9g}, so sqrt(wh) is "
        message += f"{math.sqrt(areas.value[row]):.9g} and its level is "
        message += f"{' or '.join(map(str, legal))}, but the function returned {actual[row]:g}."
        return Verdict(Failure(FOLLOWS_SIZE, message, f"actual[{row}] in {legal}"))
    reached = tags(
        a_size_on_a_step=on_step.any(),
        a_box_without_area=(areas.value == 0).any(),
        a_size_past_the_coarsest_level=(areas.value >= 896**2).any(),
    )
    return Verdict(undecided=2 * int((lowest < highest).sum()) > len(boxes), reached=reached)


def _case(boxes: Sequence[Corners], space: Space) -> Case:
    return {"boxes": scenes.filled(scenes.as_corners(boxes), space)}


def probes(space: Space) -> Iterator[Case]:
    place = scenes.plain_placement(space)
    yield _case([place.of((0, 0, w, h)) for w, h in ((20, 30), (100, 60), (64, 120))], space)
    for step in STEPS:
        for near in ((step, step + 1), (step - 1, step - 2)):
            squares = [(0, 0, side, side) for side in (*near, 0.75 * step, 1.5 * step)]
            yield _case([*map(place.of, squares)], space)


def _box(source: Source, space: Space) -> Corners:
    # In a 16-bit format, a size beside a step is often too close to call.
    beside = not space.dtype.is_coarse or source.chance(0.25)
    kinds = ("any", "any", "on a step", "small", "flat")
    kind = source.choice((*kinds, "near a step") if beside else kinds)
    if kind == "small":
        return scenes.placement(source, space).of(lattice_box(source))
    low, high = coordinate_range(space)
    width = height = 2 ** source.real(5, 10.5)
    if kind.endswith("step"):
        # Each stretch keeps both sides whole. One less lands on the step if pixels are counted.
        step, stretch = source.choice(STEPS), source.choice((1, 1, 2, 4, 1.75, 14))
        less = beside and source.chance(0.2)
        width, height = step * stretch - less, step / stretch - less
    else:
        height *= 0 if kind == "flat" else 2 ** source.real(-3, 3)
    if kind == "near a step":
        finest = max(5, space.dtype.real.bits - 8)
        width *= 1 + source.choice((-1, 1)) * 2.0 ** -source.integer(2, finest)
    width, height = (height, width) if source.chance(0.5) else (width, height)
    reach = source.choice((0, 16, int(min(high, 2 ** (space.dtype.real.bits - 2)))))
    x, y = (max(source.integer(0, reach) - source.choice((0, 16)), low) for _ in range(2))
    return moved((0, 0, width, height), x, y)


def build(source: Source, space: Space) -> Case:
    fewest = 0 if source.chance(0.05) else 2
    return _case(source.several(lambda source: _box(source, space), fewest, 8, more=0.6), space)


def build_large(source: RandomSource, space: Space) -> Iterator[Case]:
    pool = _case([_box(source, space) for _ in range(500)], space)["boxes"]
    for count in space.large_counts("boxes"):
        yield {"boxes": source.bulk().permutation(scenes.repeated(pool, count, space))}


FPN_LEVEL = Operation(
    name="fpn_level",
    summary="The pyramid level, from 2 to 5, that each region is pooled from.",
    formula="l = floor(4 + log2(sqrt(wh) / 224)), limited to 2..5",
    fields=(Field("boxes", ("boxes", 4), "corners"),),
    returns=array_of("(N,) levels from 2 to 5", lambda case: (len(case["boxes"]),)),
    axes=(PIXEL_OFFSET,),
    rules=(FOLLOWS_SIZE,),
    limits=(*box_count_limits("boxes"), *geometry_limits(lambda case: case["boxes"])),
    probes=probes,
    build=build,
    build_large=build_large,
    judge=judge,
    answer=lambda case, conventions: reference.fpn_level(**case, **conventions),
    hard_cases=("a size on a step", "a box without area", "a size past the coarsest level"),
)

OPERATIONS = (FPN_LEVEL,)
