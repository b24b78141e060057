"""The box around a mask."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from detspec.reference import masks as reference
from detspec.spec.core.axes import UNSPECIFIED, Axis, Conventions
from detspec.spec.core.domain import Case, Space
from detspec.spec.core.dtypes import NUMBERS, Array
from detspec.spec.core.fields import Field
from detspec.spec.core.operation import Operation
from detspec.spec.core.outputs import array_of
from detspec.spec.core.source import RandomSource, Source
from detspec.spec.core.verdicts import Failure, Rule, Verdict, tags
from detspec.spec.masks import cases

AXES = (
    Axis(
        "pixel_offset",
        {
            1: "x2 and y2 are the last column and row with a pixel, so the width is x2 - x1 + 1",
            0: "x2 and y2 are the outer edges, so the width is x2 - x1",
        },
    ),
    Axis(
        "empty_mask",
        {"zeros": "an empty mask gives four zeros", UNSPECIFIED: "an empty mask has no one box"},
    ),
)
IS_TIGHT = Rule("is-the-least-box-around-the-pixels", "Each side of the box touches the mask.")
HARD_CASES = ("an empty mask", "a single pixel", "a mask at the far corner")


def judge_boxes(masks: Array, actual: Array, conventions: Conventions) -> Verdict:
    """`masks` is one mask or a stack of them, and `actual` one box or as many."""
    areas = masks.sum((-2, -1))
    reached = tags(
        an_empty_mask=(areas == 0).any(),
        a_single_pixel=(areas == 1).any(),
        a_mask_at_the_far_corner=masks[..., -1, -1].any(),
    )
    for index in np.ndindex(areas.shape):
        place = "".join(f"[{at}]" for at in index)
        name = f"masks{place}" if index else "The mask"
        if areas[index]:
            xs, ys = (np.flatnonzero(masks[index].any(axis)).tolist() for axis in (0, 1))
            beyond = 1 - conventions["pixel_offset"]
            box = [xs[0], ys[0], xs[-1] + beyond, ys[-1] + beyond]
            why = f"{name} has pixels in columns {xs[0]} to {xs[-1]} and rows {ys[0]} to {ys[-1]}"
        elif conventions["empty_mask"] == "zeros":
            box, why = [0, 0, 0, 0], f"{name} is empty"
        else:
            continue
        if (returned := actual[index].tolist()) != box:
            message = f"{why}, so its box is {box}, but the function returned {returned}."
            return Verdict(Failure(IS_TIGHT, message, f"actual{place}.tolist() == {box}"))
    return Verdict(reached=reached)


def _answer(case: Case, conventions: Conventions) -> Any:
    offset = conventions["pixel_offset"]
    return reference.masks_to_boxes(case["masks"].tolist(), pixel_offset=offset)


def _first_set(case: Case) -> Case:
    return {"masks": case["masks1"]}


def _probes(space: Space) -> Iterator[Case]:
    y, x = np.ogrid[:5, :7]
    block = (y > 0) & (y < 3) & (x > 1) & (x < 5)
    for masks in ([block, (y == 4) & (x == 6)], [(y == 0) & (x == 0)], [block, block & (x < 0)]):
        yield _first_set(cases.two_sets(masks, [], block, space))


def _build(source: Source, space: Space) -> Case:
    return _first_set(cases.build(source, space))


def _build_large(source: RandomSource, space: Space) -> Iterator[Case]:
    return map(_first_set, cases.build_large(source, space))


MASKS_TO_BOXES = Operation(
    name="masks_to_boxes",
    summary="The least corner box around each mask.",
    formula="box = (min x, min y, max x + 1 - offset, max y + 1 - offset) over the mask's pixels",
    fields=(Field("masks", ("masks", "height", "width"), least=0, most=1),),
    precondition=cases.is_binary,
    dtypes=("bool", *NUMBERS),
    returns=array_of("(N, 4) corner boxes", lambda case: (len(case["masks"]), 4), "corners"),
    axes=AXES,
    rules=(IS_TIGHT,),
    limits=cases.LIMITS,
    probes=_probes,
    build=_build,
    build_large=_build_large,
    judge=lambda trial, conventions: judge_boxes(trial.case["masks"], trial.output, conventions),
    answer=_answer,
    hard_cases=HARD_CASES,
)

OPERATIONS = (MASKS_TO_BOXES,)
