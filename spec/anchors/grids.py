"""Anchors laid over an image: the grids of Faster R-CNN and FPN, and SSD's default boxes."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from detspec.reference import anchors as reference
from detspec.reference.boxes import centre_to_corners
from detspec.reference.pyramids import grid_side
from detspec.spec.core import fields
from detspec.spec.core.axes import Axis, Conventions
from detspec.spec.core.bounded import Bounded, Interval
from detspec.spec.core.domain import Case, Limit, Space, count_limits
from detspec.spec.core.dtypes import FLOATS, Array, Dtype
from detspec.spec.core.fields import Field, size_field
from detspec.spec.core.operation import Operation
from detspec.spec.core.outputs import array_of
from detspec.spec.core.source import RandomSource, Source
from detspec.spec.core.verdicts import Rule, Trial, Verdict, judge_values, tags
from detspec.spec.pyramids.sizes import IMAGE_LIMITS, IMAGE_SIZE, image_size

GRID_AXES = (
    Axis("ratio", {"h/w": "a ratio above 1 is tall", "w/h": "a ratio above 1 is wide"}),
    Axis(
        "order",
        {
            "ratio_outer": "a cell lists every size of one ratio, then the next ratio",
            "size_outer": "a cell lists every ratio of one size, then the next size",
        },
    ),
    Axis(
        "rounding",
        {"none": "sides are not rounded", "half_extents": "half of each side is rounded"},
    ),
    Axis(
        "centre_offset",
        {
            0: "anchors are centred on the corner of their cell",
            0.5: "anchors are centred in their cell",
            "floor": "anchors are centred in their cell, rounded down to a whole pixel",
        },
    ),
    Axis(
        "stride",
        {
            "given": "cells are one stride apart",
            "derived": "cells are floor(side / cells) apart, which can be less than the stride",
        },
    ),
)
CLIP = Axis(
    "clip",
    {
        "sides": "no side is longer than the image's",
        "none": "nothing is clipped",
        "corners": "boxes are clipped to the image",
    },
)

TILES = Rule(
    "every-shape-is-on-every-cell",
    "Row by row and cell by cell, each of the shapes is centred on that cell.",
)


def _scalars(values: Array, dtype: Dtype) -> list[Bounded]:
    return Bounded.rounded(values, dtype).columns()


def _centre_boxes(ys: Array, xs: Array, widths: Bounded, heights: Bounded) -> list[Bounded]:
    """Four arrays that broadcast to (rows, columns, shapes)."""
    ys, xs = np.meshgrid(ys, xs, indexing="ij")
    x, y = (Bounded.rounded(centres[..., None], widths.dtype) for centres in (xs, ys))
    return [x, y, widths, heights]


def _judge_grid(
    trial: Trial, expected: Bounded, legal: Interval, resolution: float, reached: frozenset[str]
) -> Verdict:
    """`expected` and `legal` are (rows, columns, shapes, 4)."""

    def name(box: int, corner: int) -> str:
        row, column, shape = np.unravel_index(box, expected.value.shape[:3])
        place = f"shape {shape} in row {row}, column {column}"
        return f"{'xyxy'[corner]}{corner // 2 + 1} of box {box} ({place})"

    return judge_values(
        TILES,
        trial.output,
        Bounded.exactly(expected.value.reshape(-1, 4), expected.dtype),
        name,
        legal=Interval(legal.low.reshape(-1, 4), legal.high.reshape(-1, 4)),
        resolution=resolution,
        reached=reached,
    )


def judge_anchor_grid(trial: Trial, conventions: Conventions) -> Verdict:
    case, dtype = trial.case, trial.no_finer_than(trial.output)
    shapes = reference.anchor_shapes(
        _scalars(case["sizes"], dtype),
        _scalars(case["aspect_ratios"], dtype),
        conventions["ratio"],
        conventions["order"],
    )
    spacing = conventions["stride"] if _is_ragged(case) else "given"
    ys, xs = (
        np.array(
            reference.cell_centres(side, case["stride"], spacing, conventions["centre_offset"]),
            np.float64,
        )
        for side in case["image_size"]
    )

    def grid(sides: Bounded) -> Bounded:
        return Bounded.stack(centre_to_corners(_centre_boxes(ys, xs, sides[0], sides[1])))

    sides = Bounded.stack([Bounded.stack(shape) for shape in shapes])
    if conventions["rounding"] == "half_extents":
        # A half that is within rounding of x.5 may go either way.
        halves = (sides / 2).interval()
        expected, least, most = (
            grid(Bounded.exactly(2 * np.rint(half), dtype))
            for half in (sides.value / 2, halves.low, halves.high)
        )
        legal = least.interval() | most.interval()
    else:
        expected = grid(sides)
        legal = expected.interval()
    reached = tags(
        a_stride_that_does_not_divide_the_image=_is_ragged(case),
        several_sizes_and_ratios=min(len(case["sizes"]), len(case["aspect_ratios"])) > 1,
    )
    return _judge_grid(trial, expected, legal, max(case["stride"], sides.value.max()) / 2, reached)


def judge_default_boxes(trial: Trial, conventions: Conventions) -> Verdict:
    case, dtype = trial.case, trial.no_finer_than(trial.output)
    shapes = reference.default_shapes(
        _scalars(case["scales"], dtype), _scalars(case["aspect_ratios"], dtype)
    )
    sides = Bounded.stack([Bounded.stack(shape) for shape in shapes])
    ys, xs = ((np.arange(cells) + 0.5) / cells for cells in case["grid_size"])
    relative = _centre_boxes(ys, xs, sides[0], sides[1])
    expected = Bounded.stack(
        reference.default_box(relative, case["image_size"], conventions["clip"])
    )
    reached = tags(
        a_box_larger_than_the_image=(sides.value > 1).any(),
        an_oblong_grid=len(set(case["grid_size"])) > 1,
    )
    return _judge_grid(trial, expected, expected.interval(), max(case["image_size"]) / 8, reached)


def _is_ragged(case: Case) -> bool:
    return bool(math.gcd(case["stride"], *case["image_size"]) != case["stride"])


def _anchor_count(case: Case) -> int:
    cells = math.prod(grid_side(side, case["stride"]) for side in case["image_size"])
    return cells * len(case["sizes"]) * len(case["aspect_ratios"])


def _grid_case(
    image: Sequence[int], stride: int, sizes: Sequence[float], ratios: Sequence[float], space: Space
) -> Case:
    image = [space.count("image_pixels", side) for side in image]
    if not space["ragged"]:
        image = [max(side - side % stride, stride) for side in image]
    return {
        "image_size": image,
        "stride": stride,
        "sizes": np.resize(sizes, space.count("sizes", len(sizes))),
        "aspect_ratios": np.resize(ratios, space.count("ratios", len(ratios))),
    }


def grid_probes(space: Space) -> Iterator[Case]:
    yield _grid_case((16, 24), 8, (32,), (0.5, 1, 4), space)
    yield _grid_case((8, 8), 8, (16, 64), (1, 4), space)
    yield _grid_case((7, 14), 7, (16,), (1,), space)
    yield _grid_case((20, 36), 16, (16,), (1,), space)


def build_grid(source: Source, space: Space) -> Case:
    def size(source: Source) -> float:
        return source.real(4, 512) if source.chance(0.3) else 2 ** source.integer(3, 9)

    def ratio(source: Source) -> float:
        return source.real(0.2, 5) if source.chance(0.3) else source.choice((1, 0.5, 2, 4, 3))

    stride = source.choice((8, 16, 4, 32, 64, 128, 1, 7))
    image = [
        stride * source.integer(1, 4) - (source.below(stride) if source.chance(0.3) else 0)
        for _ in range(2)
    ]
    sizes, ratios = (source.several(one, 1, 3, more=0.45) for one in (size, ratio))
    return _grid_case(image, stride, sizes, ratios, space)


def large_grids(source: RandomSource, space: Space) -> Iterator[Case]:
    most = space["max_image_pixels"]
    yield _grid_case((600, 1000), 16, (128, 256, 512), (0.5, 1, 2), space)
    for level in range(3, 7):
        yield _grid_case((800, 1333), 2**level, (2 ** (level + 3),), (0.5, 1, 2), space)
    yield _grid_case((5, most), 4, (32,), (1,), space)
    sizes = [source.real(8, 512) for _ in range(space["max_sizes"])]
    ratios = [source.real(0.2, 5) for _ in range(space["max_ratios"])]
    yield _grid_case((most, 64), 64, sizes, ratios, space)


def _default_case(
    image: Sequence[int], grid: Sequence[int], scales: Any, ratios: Sequence[float], space: Space
) -> Case:
    return {
        "image_size": [space.count("image_pixels", side) for side in image],
        "grid_size": [space.count("cells", cells) for cells in grid],
        "scales": scales,
        "aspect_ratios": np.resize([*ratios, 2], space.count("ratios", len(ratios))),
    }


def default_probes(space: Space) -> Iterator[Case]:
    yield _default_case((64, 96), (2, 3), (0.125, 0.25), (2,), space)
    yield _default_case((64, 64), (2, 2), (0.75, 1), (4,), space)


def build_default(source: Source, space: Space) -> Case:
    scale = source.real(0.05, 0.95) if source.chance(0.5) else source.choice((0.25, 0.5, 0.875))
    return _default_case(
        image_size(source, space),
        [source.integer(1, 4) for _ in range(2)],
        (scale, scale + source.choice((0.125, 0.17, 0.25))),
        source.several(
            lambda source: source.choice((2, 3, 4, source.real(0.2, 5))), 0, 3, more=0.6
        ),
        space,
    )


def large_defaults(source: RandomSource, space: Space) -> Iterator[Case]:
    yield _default_case((300, 300), (38, 38), (0.07, 0.15), (2,), space)
    most, ratios = space["max_image_pixels"], [*np.linspace(2, 5, space["max_ratios"])]
    for grid in ((space["max_cells"], 3), (5, space["max_cells"])):
        yield _default_case((most, source.integer(1, most)), grid, (0.33, 0.51), ratios, space)


def _grid_answer(case: Case, conventions: Conventions) -> Any:
    options = dict(conventions)
    return reference.anchor_grid(**case, spacing=options.pop("stride"), **options)


_RATIOS = Field("aspect_ratios", ("ratios",), least=1 / 16, most=16)

ANCHOR_GRID = Operation(
    name="anchor_grid",
    summary="The anchors of one level: every size in every ratio, on every cell.",
    formula="w = size / sqrt(ratio) and h = size sqrt(ratio), on ceil(side / stride) cells a side",
    fields=(
        IMAGE_SIZE,
        fields.integer("stride", least=1),
        Field("sizes", ("sizes",), least=1),
        _RATIOS,
    ),
    returns=array_of("(cells x shapes, 4) boxes", lambda case: (_anchor_count(case), 4), "corners"),
    axes=GRID_AXES,
    rules=(TILES,),
    limits=(
        *IMAGE_LIMITS,
        *count_limits("sizes", lambda case: [len(case["sizes"])], 1, 5, narrower=(1,)),
        *count_limits("ratios", lambda case: [len(case["aspect_ratios"])], 1, 5, narrower=(1,)),
        Limit("max_anchors", 60_000, "the most anchors", _anchor_count),
        Limit("ragged", True, "whether the stride may leave a remainder", _is_ragged, (False,)),
    ),
    dtypes=FLOATS,
    probes=grid_probes,
    build=build_grid,
    build_large=large_grids,
    judge=judge_anchor_grid,
    answer=_grid_answer,
    hard_cases=("a stride that does not divide the image", "several sizes and ratios"),
)

DEFAULT_BOXES = Operation(
    name="default_boxes",
    summary="SSD's default boxes on one level, in pixels, from its scale and the next level's.",
    formula="Squares of sides s_k and sqrt(s_k s_k+1); then for each ratio r, "
    "s_k sqrt(r) by s_k / sqrt(r) and its transpose. All are shares of the image.",
    fields=(IMAGE_SIZE, size_field("grid_size"), Field("scales", (2,), least=2**-7), _RATIOS),
    returns=array_of(
        "(cells x shapes, 4) boxes",
        lambda case: (math.prod(case["grid_size"]) * (2 + 2 * len(case["aspect_ratios"])), 4),
        "corners",
    ),
    axes=(CLIP,),
    rules=(TILES,),
    limits=(
        *IMAGE_LIMITS,
        *count_limits("cells", lambda case: case["grid_size"], 1, 64),
        *count_limits("ratios", lambda case: [len(case["aspect_ratios"])], 0, 3),
    ),
    dtypes=FLOATS,
    precondition=lambda case: case["scales"][0] <= case["scales"][1],
    probes=default_probes,
    build=build_default,
    build_large=large_defaults,
    judge=judge_default_boxes,
    answer=lambda case, conventions: reference.default_boxes(**case, **conventions),
    hard_cases=("a box larger than the image", "an oblong grid"),
)

OPERATIONS = (ANCHOR_GRID, DEFAULT_BOXES)
