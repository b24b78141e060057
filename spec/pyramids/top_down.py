"""FPN's top-down pass.

A case holds every level at the finest level's size, and each takes only its own corner of that,
so that rows and columns can be dropped from all levels at once. Values are small integers: any
fault in a linear map shows on those, and accelerators that multiply in fewer bits stay exact.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from detspec.reference import pyramids as reference
from detspec.spec.core.axes import Conventions
from detspec.spec.core.bounded import Bounded
from detspec.spec.core.domain import Case, Limit, Space, count_limits
from detspec.spec.core.dtypes import FLOATS, Array
from detspec.spec.core.fields import Field, Layout
from detspec.spec.core.operation import Operation
from detspec.spec.core.outputs import Returns, read_array
from detspec.spec.core.source import RandomSource, Source
from detspec.spec.core.verdicts import Rule, Trial, Verdict, judge_values, tags

MERGES = Rule(
    "levels-merge-from-the-top-down",
    "M_l is conv1x1(C_l) plus M_l+1 upsampled by nearest neighbour, and P_l is conv3x3(M_l).",
)
SUBSAMPLES = Rule("extra-level-subsamples", "The last map is every second cell of the one before.")

_DIMENSIONS = ("levels", "images", "channels", "height", "width")


def read_maps(output: Any, shapes: list[tuple[int, ...]]) -> list[Array]:
    maps = list(output.values() if hasattr(output, "values") else output)
    if len(maps) != len(shapes):
        raise ValueError(f"expected {len(shapes)} maps, got {len(maps)}")
    return [read_array(one, shape) for one, shape in zip(maps, shapes, strict=True)]


def _level_size(maps: Array, level: int) -> tuple[int, ...]:
    return tuple(reference.grid_side(side, 2**level) for side in maps.shape[-2:])


def _output_shapes(case: Case) -> list[tuple[int, ...]]:
    features, depth = case["features"], case["lateral_weights"].shape[1]
    return [(features.shape[1], depth, *_level_size(features, n)) for n in range(len(features) + 1)]


def _pack(case: Case) -> tuple[Any, ...]:
    features, depth = case["features"], case["lateral_weights"].shape[1]
    sizes = (_level_size(features, level) for level in range(len(features)))
    return (
        [one[..., :h, :w].copy() for one, (h, w) in zip(features, sizes, strict=True)],
        [one[..., None, None].copy() for one in case["lateral_weights"]],
        [one[:, :depth].copy() for one in case["output_weights"]],
    )


def _unpack(features: Any, lateral_weights: Any, output_weights: Any) -> Case:
    def stacked(arrays: Sequence[Array]) -> Array:
        """Zeros fill each up to the largest. Channels of zeros change no result."""
        shape: Array = np.max([np.shape(one) for one in arrays], axis=0)
        return np.stack([np.pad(a, np.outer(shape - np.shape(a), [0, 1])) for a in arrays])

    if any(one.shape[-2:] != _level_size(features[0], n) for n, one in enumerate(features)):
        raise ValueError("each level must be half the size of the one before, rounded up")
    return {
        "features": stacked(features),
        "lateral_weights": stacked(lateral_weights)[..., 0, 0],
        "output_weights": stacked(output_weights),
    }


def _rearranged(maps: Bounded, move: Callable[[Array], Array]) -> Bounded:
    return Bounded(move(maps.value), move(maps.error), maps.dtype)


def _convolve(maps: Bounded, kernels: Array) -> Bounded:
    side = kernels.shape[-1]

    def windows(array: Array) -> Array:
        padded = np.pad(array, [(0, 0)] * 2 + [(side // 2, side // 2)] * 2)
        views = np.moveaxis(sliding_window_view(padded, (side, side), (2, 3)), 1, 3)
        return views.reshape(len(array), 1, *array.shape[2:], -1)

    return (_rearranged(maps, windows) * kernels.reshape(len(kernels), 1, 1, -1)).total()[..., 0]


def _pyramid(trial: Trial) -> Iterator[Bounded]:
    """The reference's pass on whole arrays, from the coarsest level down."""
    dtype, merged = trial.no_finer_than(*trial.output), None
    for features, lateral, output in reversed([*zip(*_pack(trial.case), strict=True)]):
        own = _convolve(Bounded.exactly(features, dtype), lateral)
        rows, columns = np.indices(features.shape[2:]) // 2
        merged = own if merged is None else own + merged[..., rows, columns]
        yield _convolve(merged, output)


def _judge_level(rule: Rule, level: int, actual: Array, expected: Bounded) -> Verdict:
    return judge_values(
        rule,
        actual,
        expected,
        lambda *index: f"P_{reference.FINEST + level}{list(index)}",
        # Winograd's and Fourier's convolutions spread their rounding over the map.
        legal=expected.interval(floor=expected.error.max()),
        resolution=2 * np.abs(expected.value).max(),
        source=f"actual[{level}]",
    )


def judge(trial: Trial, conventions: Conventions) -> Verdict:
    pyramid = [*_pyramid(trial)][::-1]
    top = len(pyramid)
    verdicts = [_judge_level(MERGES, n, trial.output[n], pyramid[n]) for n in reversed(range(top))]
    verdicts.append(_judge_level(SUBSAMPLES, top, trial.output[top], pyramid[-1][..., ::2, ::2]))
    return Verdict(
        next((verdict.failure for verdict in verdicts if verdict.failure), None),
        undecided=all(verdict.undecided for verdict in verdicts),
        reached=tags(an_odd_side=_has_odd_side(trial.case), three_levels=top >= 3),
    )


def _has_odd_side(case: Case) -> bool:
    levels, *_, height, width = case["features"].shape
    return bool(levels and math.gcd(height, width) % 2 ** (levels - 1))


def _case(sizes: Sequence[int], depth: int, space: Space, below: Callable[..., Any]) -> Case:
    """`sizes` are those of `_DIMENSIONS`. `below(n, shape)` gives integers from 0 to n - 1."""
    levels, images, channels, *sides = map(space.count, _DIMENSIONS, sizes)
    depth, multiple = space.count("depth", depth), 1 if space["odd_sides"] else 2 ** (levels - 1)
    height, width = (multiple * reference.grid_side(side, multiple) for side in sides)
    return {
        "features": below(7, (levels, images, channels, height, width)) - 3,
        "lateral_weights": below(5, (levels, depth, channels)) - 2,
        "output_weights": below(5, (levels, depth, depth, 3, 3)) - 2,
    }


def _bulk_case(source: RandomSource, sizes: Sequence[int], depth: int, space: Space) -> Case:
    rng = source.bulk()
    return _case(sizes, depth, space, lambda count, shape: rng.integers(count, size=shape))


def probes(space: Space) -> Iterator[Case]:
    yield _bulk_case(RandomSource("probe"), (2, 1, 3, 4, 6), 2, space)


def build(source: Source, space: Space) -> Case:
    def below(count: int, shape: tuple[int, ...]) -> Array:
        """A short pattern, repeated: a choice for each cell would be too many to shrink."""
        length = source.choice((1, 5, 7, 11, 13, 17))
        return np.resize([source.below(count) for _ in range(length)], shape)

    levels, images, channels = (source.integer(1, most) for most in (4, 2, 3))
    sizes = levels, images, channels, source.integer(1, 7), source.integer(1, 7)
    return _case(sizes, source.integer(1, 2), space, below)


def build_large(source: RandomSource, space: Space) -> Iterator[Case]:
    levels, images, channels, height, width = (space[f"max_{name}"] for name in _DIMENSIONS)
    yield _bulk_case(source, (levels, 1, 2, height, 25), 2, space)
    yield _bulk_case(source, (4, 1, 2, 19, width), 2, space)
    yield _bulk_case(source, (4, images, channels, 8, 16), space["max_depth"], space)


def _count_limits(name: str, field: str, axis: int, most: int) -> tuple[Limit, Limit]:
    return count_limits(name, lambda case: [case[field].shape[axis]], 1, most)


FPN_TOP_DOWN = Operation(
    name="fpn_top_down",
    summary="FPN's maps from a backbone's. Each argument is a list by level, the finest first: "
    "(B, C, H, W) maps, (D, C, 1, 1) weights and (D, D, 3, 3) weights.",
    formula="M_l = conv1x1(C_l) + up2(M_l+1); P_l = conv3x3(M_l); P_6 = P_5[::2, ::2]",
    fields=(
        Field("features", _DIMENSIONS),
        Field("lateral_weights", ("levels", "depth", "channels")),
        Field("output_weights", ("levels", "depth", "inputs", 3, 3)),
    ),
    layout=Layout(("features", "lateral_weights", "output_weights"), _pack, _unpack),
    returns=Returns(
        "a list or dict with one (B, D, H, W) map for each level, and one more on top",
        read_maps,
        lambda case: {"shapes": _output_shapes(case)},
    ),
    rules=(MERGES, SUBSAMPLES),
    limits=(
        *(
            limit
            for axis, (name, most) in enumerate(zip(_DIMENSIONS, (5, 3, 16, 64, 64), strict=True))
            for limit in _count_limits(name, "features", axis, most)
        ),
        *_count_limits("depth", "lateral_weights", 1, 8),
        Limit(
            "odd_sides", True, "whether a side may be odd below the top", _has_odd_side, (False,)
        ),
    ),
    dtypes=FLOATS,
    # One dimension cannot appear twice in a field, so surplus inputs are held and not passed.
    precondition=lambda case: case["output_weights"].shape[2] >= case["output_weights"].shape[1],
    probes=probes,
    build=build,
    build_large=build_large,
    judge=judge,
    answer=lambda case, conventions: reference.fpn_top_down(*_pack(case)),
    hard_cases=("an odd side", "three levels"),
)

OPERATIONS = (FPN_TOP_DOWN,)
