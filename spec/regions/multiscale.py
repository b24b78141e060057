"""RoIAlign over a feature pyramid.

A case holds the pyramid by tiles of 32 pixels, each with its 64 + 16 + 4 + 1 cells of P_2 to P_5.
So the four maps keep their proportions as it shrinks.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from detspec.reference.boxes import area
from detspec.reference.pyramids import COARSEST, FINEST
from detspec.reference.regions import pooling as reference
from detspec.spec.boxes import scenes
from detspec.spec.boxes.motifs import Corners, moved
from detspec.spec.core.axes import Conventions
from detspec.spec.core.bounded import Bounded, Interval
from detspec.spec.core.domain import Case, Limit, Space, count_limits
from detspec.spec.core.dtypes import FLOATS, Array
from detspec.spec.core.fields import Field, Layout, integer
from detspec.spec.core.operation import Operation
from detspec.spec.core.source import RandomSource, Source
from detspec.spec.core.verdicts import Rule, Trial, Verdict, judge_values, tags
from detspec.spec.pyramids.levels import legal_levels
from detspec.spec.regions import rois
from detspec.spec.regions.roi_align import ALIGNED, ALIGNED_KEYWORD, expected_bins

_TILE = 2**COARSEST
_LEVELS = range(FINEST, COARSEST + 1)
_SIDES = [_TILE >> level for level in _LEVELS]
_CELLS = sum(side**2 for side in _SIDES)

TILES = Field("features", (*rois.MAP_DIMENSIONS, _CELLS))

USES_ITS_LEVEL = Rule(
    "roi-is-pooled-from-its-level",
    "Each RoI is aligned on the level that its size selects, at that level's stride.",
)


def _maps(tiles: Array) -> list[Array]:
    images, channels, rows, columns, _ = tiles.shape
    parts = np.split(tiles, np.cumsum(np.square(_SIDES))[:-1], axis=-1)
    return [
        part.reshape(images, channels, rows, columns, side, side)
        .swapaxes(3, 4)
        .reshape(images, channels, rows * side, columns * side)
        .copy()
        for part, side in zip(parts, _SIDES, strict=True)
    ]


def _tiles(maps: Sequence[Array]) -> Array:
    images, channels, rows, columns = shape = np.shape(maps[-1])
    if [np.shape(one)[2:] for one in maps] != [(rows * side, columns * side) for side in _SIDES]:
        raise ValueError("features must be four maps, each with half the sides of the one before")
    parts = [
        np.reshape(one, (images, channels, rows, side, columns, side)).swapaxes(3, 4)
        for one, side in zip(maps, _SIDES, strict=True)
    ]
    return np.concatenate([part.reshape(*shape, -1) for part in parts], axis=-1)


def _pack(case: Case) -> tuple[Any, ...]:
    image_size = tuple((_TILE * np.array(case["features"].shape[2:4]) - case["padding"]).tolist())
    options = (case[name] for name in _OPTIONS)
    return _maps(case["features"]), rois.joined_rois(case), image_size, *options


def _unpack(features: Sequence[Array], image_size: Sequence[int], **rest: Any) -> Case:
    tiles = _tiles(features)
    padding = _TILE * np.array(tiles.shape[2:4]) - image_size
    return (
        rest | rois.split_rois(rest["rois"], len(tiles)) | {"features": tiles, "padding": padding}
    )


def judge(trial: Trial, conventions: Conventions) -> Verdict:
    case, dtype = trial.case, trial.no_finer_than(trial.output)
    areas = area(Bounded.rows(case["boxes"], dtype).columns())
    own, lowest, highest, _ = legal_levels(case["boxes"], areas, case["canonical_size"])
    value, low, high = (np.full(trial.output.shape, start) for start in (0.0, np.inf, -np.inf))
    for level, features in zip(_LEVELS, _maps(case["features"]), strict=True):
        if not (here := (lowest <= level) & (level <= highest)).any():
            continue
        chosen = {key: case[key][here] for key in ("boxes", "owners")}
        part = case | chosen | {"features": features, "spatial_scale": 2.0**-level}
        bins = expected_bins(part, dtype, conventions)
        legal = bins.interval() | Interval(low[here], high[here])
        low[here], high[here] = legal.low, legal.high
        value[own == level] = bins.value[own[here] == level]
    return judge_values(
        USES_ITS_LEVEL,
        trial.output,
        Bounded.exactly(value, dtype),
        lambda roi, *rest: f"{rois.name_bin(roi, *rest)}, from P_{own[roi]},",
        legal=Interval(low, high),
        resolution=rois.resolution(case["features"]),
        reached=tags(
            several_levels=len(set(own)) > 1,
            the_coarsest_level=COARSEST in own,
            a_padded_image=any(case["padding"]),
        ),
    )


def _case(
    space: Space, tiles: Array, boxes: ArrayLike, size: Sequence[int], ratio: int, canonical: int
) -> Case:
    return rois.placed(boxes, space) | {
        "features": tiles,
        "padding": (0, 0),
        "output_size": [space.count("bins", side) for side in size],
        "sampling_ratio": rois.sampling_ratio(ratio, space),
        "canonical_size": canonical,
    }


def _shape(space: Space, canonical: int, images: int, channels: int, *sides: int) -> list[int]:
    """`sides` count the boxes of the coarsest level that fit."""
    tiles = (side * math.ceil(2 * canonical / _TILE) for side in sides)
    return [*rois.map_shape(space, images, channels, *tiles), _CELLS]


def probes(space: Space) -> Iterator[Case]:
    canonical = space.count("canonical_size", 16)
    tiles = rois.scrambled(_shape(space, canonical, 2, 3, 1, 2))
    inside = [(1, 1, 6, 7), (3, 2, 15, 12), (8, 4, 36, 24), (2, 0, 62, 32), (30, 9, 35, 14)]
    for boxes in (inside, [(96, 0, 102, 6), (0, 80, 12, 92)]):
        yield _case(space, tiles, np.multiply(boxes, canonical / 16), (4, 1), 2, canonical)


def _box(source: Source, fine: bool, canonical: int, rows: int, columns: int) -> Corners:
    """On a step between two levels, just beside one, or anywhere."""
    side = canonical * source.choice((0.5, 1, 2))
    stretch = source.choice((1, 2, 0.5))
    factor = source.choice((1, 2, 0.5, 0.25, 3, 0))
    if fine and source.chance(0.5):
        beside = 1 + source.choice((-1, 1)) * 2.0 ** -source.integer(2, 14)
        factor = beside if source.chance(0.5) else source.real(0, 3)
    width, height = side * stretch * factor, side / stretch
    rooms = (columns - width / 2, rows - height / 2) if fine else (1, 1)
    return moved((0, 0, width, height), *(source.integer(0, int(room)) for room in rooms))


def build(source: Source, space: Space) -> Case:
    fine = rois.off_lattice(source, space)
    canonical = space.count("canonical_size", source.choice((16, 8, 14)) if fine else 8)
    shape = _shape(space, canonical, *(1 + (fine and source.chance(0.3)) for _ in range(4)))
    pixels = _TILE * shape[2], _TILE * shape[3]
    fewest = 0 if source.chance(0.05) else 1
    boxes = source.several(lambda s: _box(s, fine, canonical, *pixels), fewest, 5, more=0.55)
    tiles, size = rois.feature_values(source, shape), rois.output_size(source, space)
    case = _case(space, tiles, boxes, size, rois.any_sampling_ratio(source, space), canonical)
    if space["padded"] and source.chance(0.3):
        case["padding"] = [source.integer(0, _TILE - 1) for _ in range(2)]
    return case


def build_large(source: RandomSource, space: Space) -> Iterator[Case]:
    images, channels, rows, columns = (space[f"max_{name}"] for name in rois.MAP_DIMENSIONS)
    for count, wanted, bins, canonical in (
        (space.count("boxes", 6), (1, channels, 1, 1), 2, 8),
        (space.count("boxes", 65), (1, 1, rows, columns), 7, 224),
        (space["max_boxes"], (images, 2, 3, 2), 2, 16),
    ):
        shape = [*rois.map_shape(space, *wanted), _CELLS]
        boxes = rois.placed(
            rois.scattered(source, count, _TILE * shape[2], _TILE * shape[3]), space
        )
        tiles, corners = (
            source.bulk().normal(size=shape),
            scenes.repeated(boxes["boxes"], count, space),
        )
        yield _case(
            space, tiles, corners, (bins, bins), 2, space.count("canonical_size", canonical)
        )


def answer(case: Case, conventions: Conventions) -> Any:
    maps, table, _, *options = _pack(case)
    return reference.multiscale_roi_align(maps, table, *options, **conventions)


_OPTIONS = ("output_size", "sampling_ratio", "canonical_size")

MULTISCALE_ROI_ALIGN = Operation(
    name="multiscale_roi_align",
    summary="RoIAlign of each region on the one of P_2 to P_5 that suits its size. The maps are a "
    "list, and cover the image once it is padded to a multiple of 32.",
    formula="roi_align(P_l, scale 2^-l), l = floor(4 + log2(sqrt(wh) / canonical_size)) in 2..5",
    fields=(
        TILES,
        *rois.ROIS,
        Field("padding", (2,), type="integer", plain=True, least=0, most=_TILE - 1),
        rois.OUTPUT_SIZE,
        rois.SAMPLING_RATIO,
        integer("canonical_size", 1),
    ),
    layout=Layout(("features", "rois", "image_size", *_OPTIONS), _pack, _unpack),
    returns=rois.POOLED,
    axes=(ALIGNED,),
    rules=(USES_ITS_LEVEL,),
    limits=(
        *rois.ROI_LIMITS,
        *rois.dimension_limits(TILES, images=4, channels=256, rows=25, columns=42),
        *count_limits("canonical_size", lambda case: [case["canonical_size"]], 8, 224),
        rois.ADAPTIVE,
        Limit(
            "padded",
            True,
            "whether the image may be smaller than the maps cover",
            lambda case: any(case["padding"]),
            narrower=(False,),
        ),
    ),
    probes=probes,
    build=build,
    build_large=build_large,
    judge=judge,
    answer=answer,
    hard_cases=("several levels", "the coarsest level", "a padded image"),
    dtypes=FLOATS,
    options=(ALIGNED_KEYWORD,),
)

OPERATIONS = (MULTISCALE_ROI_ALIGN,)
