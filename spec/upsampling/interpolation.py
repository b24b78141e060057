"""Nearest and bilinear upsampling to a given size."""

import itertools
from collections.abc import Callable, Iterator
from fractions import Fraction
from typing import Any

import numpy as np

from detspec.reference import upsampling as reference
from detspec.spec.core.axes import Axis, Conventions, Value
from detspec.spec.core.bounded import Bounded
from detspec.spec.core.domain import Case, Limit, Space
from detspec.spec.core.dtypes import FLOAT32, FLOATS, Array, Dtype
from detspec.spec.core.fields import Field
from detspec.spec.core.operation import Operation
from detspec.spec.core.outputs import array_of
from detspec.spec.core.source import RandomSource, Source
from detspec.spec.core.switches import switch
from detspec.spec.core.verdicts import Failure, Rule, Trial, Verdict, judge_values, tags
from detspec.spec.upsampling import maps

COPIES_THE_NEAREST = Rule("copies-the-nearest-cell", "Each output cell is its source cell's copy.")
MIXES_FOUR_CELLS = Rule(
    "mixes-the-four-neighbours", "Each output cell interpolates the four input cells around it."
)

_SAMPLINGS: dict[Value, str] = {
    "centres": "cells are squares, and the outer edges of the two maps coincide",
    "corners": "the first and the last cells of the two maps coincide",
    "origin": "output cell i looks at i x input size / output size",
}


def _positions(case: Case, dtype: Dtype, sampling: reference.Sampling) -> Iterator[Bounded]:
    """Along each axis. The scale is rounded before it multiplies the index."""
    for before, after in zip(case["input"].shape[2:], case["size"], strict=True):
        index = Bounded.rounded(np.arange(after, dtype=np.float64), dtype)
        yield reference.source_position(index, before, after, sampling)


def _scales(case: Case) -> list[Fraction]:
    return [*map(Fraction, case["input"].shape[2:], case["size"])]


def _reached(case: Case) -> frozenset[str]:
    return tags(
        a_whole_factor=any(scale.numerator == 1 and scale < 1 for scale in _scales(case)),
        a_fractional_factor=any(scale.numerator > 1 for scale in _scales(case)),
        a_side_of_one_cell=1 in case["input"].shape[2:],
    )


def _sources(case: Case, sampling: reference.Sampling) -> Iterator[list[Array]]:
    """Along each axis, the lowest and the highest cell that each output cell may copy."""
    sides, positions = case["input"].shape[2:], _positions(case, FLOAT32, sampling)
    for side, scale, position in zip(sides, _scales(case), positions, strict=True):
        legal = (position + reference.rounding_offset(sampling)).interval()
        # Only a power of two is exact both as a factor and as its reciprocal.
        exact = sampling == "origin" and (scale.numerator * scale.denominator).bit_count() == 1
        ends = [position.value] if exact else [legal.low, legal.high]
        yield [np.clip(end, 0, side - 1).astype(np.int64) for end in ends]


def judge_nearest(trial: Trial, conventions: Conventions) -> Verdict:
    input, actual = trial.case["input"], trial.output
    sources = itertools.product(*_sources(trial.case, conventions["sampling"]))
    copies = np.stack([input[:, :, rows][..., columns] for rows, columns in sources])
    copies = trial.no_finer_than(actual).round(copies)
    for index in np.argwhere(~(copies == actual).any(axis=0))[:1].tolist():
        legal = sorted(set(copies[:, *index].tolist()))
        message = f"{maps.cell_name(*index)} is {' or '.join(map(repr, legal))}, "
        message += f"but the function returned {float(actual[*index])!r}."
        return Verdict(Failure(COPIES_THE_NEAREST, message, f"float(actual{index}) in {legal}"))
    return Verdict(reached=_reached(trial.case))


def judge_bilinear(trial: Trial, conventions: Conventions) -> Verdict:
    input, dtype = trial.case["input"], trial.no_finer_than(trial.output)
    # Positions are not computed in a 16-bit format, which cannot even count a map's cells.
    positions = _positions(
        trial.case, FLOAT32 if dtype.is_coarse else dtype, conventions["sampling"]
    )
    expected, drift = Bounded.exactly(input, dtype), 0.0
    for axis, position in zip((2, 3), positions, strict=True):
        where = np.clip(position.value, 0, input.shape[axis] - 1)
        before, after = (
            expected[*[slice(None)] * axis, nearby(where).astype(np.int64)]
            for nearby in (np.floor, np.ceil)
        )
        share = np.expand_dims(where % 1, tuple(range(1, 4 - axis)))
        expected = reference.lerp(before, after, Bounded.rounded(share, dtype))
        drift += position.error.max()
    # An error in a position costs at most the steepest slope of the map.
    largest = abs(input).max()
    legal = expected.interval(drift * np.ptp(input) + dtype.unit * largest + dtype.tiniest)
    return judge_values(
        MIXES_FOUR_CELLS,
        trial.output,
        expected,
        maps.cell_name,
        legal=legal,
        resolution=largest / 2 or np.inf,
        reached=_reached(trial.case),
    )


def _case(fill: Any, space: Space, counts: tuple[int, int], *sides: tuple[int, int]) -> Case:
    """`sides` has the size before and after, for the height and then for the width."""
    before, after = zip(*np.minimum(sides, space["max_size"]).tolist(), strict=True)
    return {
        "input": fill(*map(space.count, ("images", "channels"), counts), *before),
        "size": after,
    }


def probes(space: Space) -> Iterator[Case]:
    yield _case(maps.counting, space, (1, 2), (3, 6), (4, 8))
    yield _case(maps.counting, space, (1, 1), (1, 1), (3, 8))
    yield _case(maps.counting, space, (1, 1), (5, 13), (1, 1))
    yield _case(maps.counting, space, (1, 1), (4, 16), (7, 10))


def build(source: Source, space: Space) -> Case:
    def side(source: Source) -> tuple[int, int]:
        before = source.integer(1, 5)
        return before, before * source.choice((2, 1, 3)) + source.choice((0, 0, 1, 2))

    counts = source.choice((1, 1, 2)), source.choice((1, 2))
    sides = source.group(side), source.group(side)
    return _case(lambda *shape: maps.values(source, *shape), space, counts, *sides)


def build_large(source: RandomSource, space: Space) -> Iterator[Case]:
    rng, most = source.bulk(), space["max_size"]
    for counts, down, across in (
        ((space["max_images"], space["max_channels"]), (3, 6), (4, 7)),
        ((1, 1), ((most + 1) // 2, most), (2, 3)),
        ((1, 1), (2, 3), (source.integer(1, most), most)),
        # Coprime sizes put some position just short of a cell, where a drifting step passes it.
        ((1, 1), (max(most - 2, 1), max(most - 1, 1)), (2, 3)),
        ((1, 1), (2, 3), (max(most * 2 // 3, 1), max(most - 5, most * 2 // 3, 1))),
        ((1, 2), (13, 25), (19, 38)),
        ((1, 1), (16, most), (16, most)),
    ):
        yield _case(lambda *shape: rng.uniform(-1, 1, shape), space, counts, down, across)


def _is_upsampling(case: Case) -> bool:
    return case["input"].size > 0 and all(scale <= 1 for scale in _scales(case))


def _operation(function: Callable[..., Any], usual: str, rule: Rule, **record: Any) -> Operation:
    def answer(case: Case, conventions: Conventions) -> Array:
        return np.array(function(**case, sampling=conventions["sampling"]), np.float64)

    return Operation(
        name=function.__name__,
        fields=(
            Field("input", ("images", "channels", "height", "width")),
            Field("size", (2,), type="integer", plain=True, least=1),
        ),
        precondition=_is_upsampling,
        dtypes=FLOATS,
        returns=array_of(
            "the (B, C, *size) output map", lambda case: (*case["input"].shape[:2], *case["size"])
        ),
        axes=(Axis("sampling", {usual: _SAMPLINGS[usual], **_SAMPLINGS}),),
        rules=(rule,),
        limits=(
            *maps.map_limits(lambda case: [case["input"].shape[1]]),
            Limit("max_size", 256, "the longest side of the output", lambda c: max(c["size"])),
        ),
        probes=probes,
        build=build,
        build_large=build_large,
        answer=answer,
        hard_cases=("a whole factor", "a fractional factor", "a side of one cell"),
        **record,
    )


OPERATIONS = (
    _operation(
        reference.upsample_nearest,
        "origin",
        COPIES_THE_NEAREST,
        summary="Enlarge a map by copying cells.",
        formula="out[y, x] = input[floor(y h / H), floor(x w / W)]",
        judge=judge_nearest,
    ),
    _operation(
        reference.upsample_bilinear,
        "centres",
        MIXES_FOUR_CELLS,
        summary="Enlarge a map by linear interpolation along both axes.",
        formula="out[y, x] = input at ((y + 1/2) h / H - 1/2, (x + 1/2) w / W - 1/2)",
        judge=judge_bilinear,
        options=(
            switch(
                "align_corners",
                "Whether the first and the last cells of the two maps coincide.",
                usual=False,
                sampling="corners",
            ),
        ),
    ),
)
