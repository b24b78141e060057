"""The transposed convolution itself: each input cell stamps the kernel, and the stamps add up."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from detspec.reference import upsampling as reference
from detspec.spec.core.axes import Conventions
from detspec.spec.core.bounded import Bounded
from detspec.spec.core.domain import Case, Limit, Space
from detspec.spec.core.dtypes import FLOATS, Array
from detspec.spec.core.fields import Field, Layout
from detspec.spec.core.operation import Operation
from detspec.spec.core.outputs import array_of
from detspec.spec.core.source import RandomSource, Source
from detspec.spec.core.verdicts import Rule, Trial, Verdict, judge_values, tags
from detspec.spec.upsampling import geometry, maps
from detspec.spec.upsampling.geometry import Geometry

IS_SUM_OF_STAMPS = Rule(
    "is-the-sum-of-stamps", "Each output cell is the sum of the stamps that reach it."
)

_OPTIONS = ("stride", "padding", "output_padding", "dilation")


def _axes(case: Case) -> list[Geometry]:
    sides = (case[name].shape[2:] for name in ("input", "weight"))
    return [*map(Geometry, *sides, *(case[name] for name in _OPTIONS))]


def _output_shape(case: Case) -> tuple[int, ...]:
    sides = (reference.conv_transpose_size(*axis) for axis in _axes(case))
    return len(case["input"]), case["weight"].shape[1], *sides


def _is_valid(case: Case) -> bool:
    filled = case["input"].size > 0 and case["weight"].size > 0
    return filled and all(axis.transposes for axis in _axes(case))


def _pack(case: Case) -> tuple[Any, ...]:
    """Two equal numbers are passed as one."""
    pairs = (case[name] for name in _OPTIONS)
    return case["input"], case["weight"], *(p[0] if p[0] == p[1] else p for p in pairs)


def _unpack(input: Array, weight: Array, **options: reference.Pair) -> Case:
    return {"input": input, "weight": weight} | {k: reference.pair(v) for k, v in options.items()}


def _stamped(input: Array, weight: Array, axes: list[Geometry]) -> Array:
    """The reference's sum, taken one tap at a time."""
    down, across = axes
    uncut = (reference.conv_transpose_size(*axis._replace(padding=0)) for axis in axes)
    output = np.zeros((len(input), weight.shape[1], *uncut))
    stamps = np.tensordot(weight, input, (0, 1)).transpose(1, 2, 3, 0, 4, 5)
    for i, j in np.ndindex(down.kernel, across.kernel):
        under = output[..., i * down.dilation :: down.stride, j * across.dilation :: across.stride]
        under[..., : down.size, : across.size] += stamps[i, j]
    rows, columns = (slice(axis.padding, -axis.padding or None) for axis in axes)
    return output[..., rows, columns]


def judge(trial: Trial, conventions: Conventions) -> Verdict:
    input, weight, axes = trial.case["input"], trial.case["weight"], _axes(trial.case)
    dtype = trial.no_finer_than(trial.output)
    # A cell is a sum of this many rounded products, in any order.
    terms = weight[:, 0].size
    relative = Bounded.rounded(np.full(terms, 1 / terms), dtype).total().error
    magnitudes = _stamped(abs(input), abs(weight), axes)
    expected = Bounded(_stamped(input, weight, axes), relative * magnitudes, dtype)
    # Fast algorithms spread one cell's rounding over its neighbours.
    largest = max(magnitudes.max(), abs(input).max() * abs(weight).max())
    floor = dtype.unit * largest + terms * dtype.tiniest
    return judge_values(
        IS_SUM_OF_STAMPS,
        trial.output,
        expected,
        maps.cell_name,
        legal=expected.interval(floor),
        resolution=largest / 2 or np.inf,
        reached=tags(
            overlapping_stamps=any(axis.size > 1 and axis.span > axis.stride for axis in axes),
            gaps_between_stamps=any(axis.size > 1 and axis.span < axis.stride for axis in axes),
            a_dilated_kernel=any(axis.span > axis.kernel for axis in axes),
            output_padding_that_is_stamped=any(a.output_padding and a.padding for a in axes),
        ),
    )


def _case(
    fill: Any, space: Space, counts: tuple[int, int, int], down: Geometry, across: Geometry
) -> Case:
    """`counts` are the images and the channels in and out; `fill` makes an array of a shape."""
    images, inputs, outputs = map(space.count, ("images", "channels", "channels"), counts)
    down, across = down.within(space), across.within(space)
    if not space["unequal_pairs"]:
        across = across._replace(**{name: getattr(down, name) for name in _OPTIONS})
    return {
        "input": fill(images, inputs, down.size, across.size),
        "weight": fill(inputs, outputs, down.kernel, across.kernel),
    } | {name: (getattr(down, name), getattr(across, name)) for name in _OPTIONS}


def probes(space: Space) -> Iterator[Case]:
    for counts, down, across in (
        ((1, 2, 3), Geometry(6, 4, 2), Geometry(7, 5, 2)),
        ((1, 1, 1), Geometry(2, 2, 1), Geometry(2, 2, 1)),
        ((2, 2, 2), Geometry(3, 3, 2, 1, 1, 2), Geometry(3, 3, 2, 1, 1, 2)),
    ):
        yield _case(maps.counting, space, counts, down, across)


def build(source: Source, space: Space) -> Case:
    down = across = geometry.draw(source, space, source.integer(1, 4), transposed=True)
    if source.chance(0.5):
        across = down._replace(
            size=down.size + source.below(2), kernel=down.kernel + source.below(2)
        )
    elif space["unequal_pairs"]:
        across = geometry.draw(source, space, source.integer(1, 4), transposed=True)
    counts = source.choice((1, 1, 2)), source.choice((1, 2, 3)), source.choice((1, 2))
    return _case(lambda *shape: maps.values(source, *shape), space, counts, down, across)


def build_large(source: RandomSource, space: Space) -> Iterator[Case]:
    rng, largest = source.bulk(), geometry.largest(space)
    images, channels = space["max_images"], space["max_channels"]
    doubling = Geometry(largest.size, 3, 2, 1, 1)
    for counts, down, across in (
        ((images, channels, 3), doubling._replace(size=5), doubling._replace(size=9)),
        ((1, 3, channels), Geometry(9, 4, 2, 1), Geometry(5, 4, 2, 1)),
        ((1, 2, 2), doubling, doubling),
        ((1, 1, 2), largest._replace(size=3), largest._replace(size=4)),
    ):
        yield _case(lambda *shape: rng.uniform(-1, 1, shape), space, counts, down, across)


CONV_TRANSPOSE2D = Operation(
    name="conv_transpose2d",
    summary="A transposed convolution without bias or groups, with torch's arguments.",
    formula="out[o, s y - p + d i, s x - p + d j] += input[c, y, x] weight[c, o, i, j]",
    fields=(
        Field("input", ("images", "inputs", "height", "width")),
        Field("weight", ("inputs", "outputs", "kernel_height", "kernel_width")),
        *(Field(o, (2,), type="integer", plain=True, least=geometry.LEAST[o]) for o in _OPTIONS),
    ),
    layout=Layout(("input", "weight", *_OPTIONS), _pack, _unpack),
    precondition=_is_valid,
    dtypes=FLOATS,
    returns=array_of("the (B, C, H, W) output map", _output_shape),
    rules=(IS_SUM_OF_STAMPS,),
    limits=(
        *maps.map_limits(lambda case: case["weight"].shape[:2]),
        *geometry.limits(_axes, size=64, transposed=True),
        Limit(
            "unequal_pairs",
            True,
            "whether an option may be a pair that differs between height and width",
            lambda case: any(len(set(case[name])) > 1 for name in _OPTIONS),
            narrower=(False,),
        ),
    ),
    probes=probes,
    build=build,
    build_large=build_large,
    judge=judge,
    answer=lambda case, conventions: np.array(reference.conv_transpose2d(**case), np.float64),
    hard_cases=(
        "overlapping stamps",
        "gaps between stamps",
        "a dilated kernel",
        "output padding that is stamped",
    ),
)

OPERATIONS = (CONV_TRANSPOSE2D,)
