"""Boxes paired with anchors, and offsets paired with anchors."""

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from detspec.spec.boxes import scenes
from detspec.spec.boxes.limits import box_count_limits, geometry_limits, inside, sides
from detspec.spec.boxes.motifs import Corners, lattice_box, moved
from detspec.spec.core.domain import Case, Limit, Space
from detspec.spec.core.dtypes import Array
from detspec.spec.core.source import RandomSource, Source

Offsets = tuple[float, float, float, float]

_ANCHORS: list[Corners] = [(0, 0, 4, 2), (1, 1, 5, 6), (2, 0, 9, 3)]


def size_ratios(boxes: Array, anchors: Array) -> Array:
    """By what factor each box and its anchor differ, along the side where they differ most."""
    with np.errstate(all="ignore"):
        ratios = sides(boxes) / sides(anchors)
        return np.asarray(np.maximum(ratios, 1 / ratios).max(axis=-1))


def have_area(case: Case) -> bool:
    return bool((sides(case["boxes"]) > 0).all() and (sides(case["anchors"]) > 0).all())


def box_limits(max_size_ratio: float) -> tuple[Limit, ...]:
    return (
        *box_count_limits("anchors"),
        *geometry_limits(lambda case: np.concatenate([case["boxes"], case["anchors"]])),
        Limit(
            "max_size_ratio",
            max_size_ratio,
            "the largest factor between a side of a box and that of its anchor",
            lambda case: size_ratios(case["boxes"], case["anchors"]).max(initial=1),
            narrower=(16, 4),
        ),
    )


OFFSET_LIMITS = (
    *box_count_limits("anchors"),
    *geometry_limits(lambda case: case["anchors"]),
    Limit(
        "max_offset",
        80.0,
        "the largest offset, of either sign",
        lambda case: np.abs(case["offsets"]).max(initial=0),
        narrower=(4, 1),
    ),
)


def _box_case(boxes: Array, anchors: Array, space: Space) -> Case:
    ratios = size_ratios(space.dtype.round(boxes), space.dtype.round(anchors))
    kept = inside(boxes, space) & inside(anchors, space) & (ratios <= space["max_size_ratio"])
    count = space.count("boxes", int(kept.sum()))
    return {
        "boxes": scenes.repeated(boxes[kept], count, space),
        "anchors": scenes.repeated(anchors[kept], count, space),
    }


def _offset_case(offsets: Array, anchors: Array, space: Space) -> Case:
    anchors, most = scenes.filled(anchors, space), space["max_offset"]
    return {"offsets": np.resize(np.clip(offsets, -most, most), anchors.shape), "anchors": anchors}


def _placed(boxes: Sequence[Corners], place: scenes.Placement) -> Array:
    return scenes.as_corners([place.of(box) for box in boxes])


def box_probes(space: Space) -> Iterator[Case]:
    boxes: list[Corners] = [(1, 2, 6, 5), (0, 3, 2, 4), (3, 1, 5, 9)]
    for place in (scenes.plain_placement(space), scenes.plain_placement(space, -12)):
        yield _box_case(_placed(boxes, place), _placed(_ANCHORS, place), space)
    # An eps counts for most where a side is the shortest, and its ratio the largest.
    finest = scenes.plain_placement(space, -12)
    extremes: list[Corners] = [(0, 0, 1, 1), (0, 0, 16, 16)]
    yield _box_case(_placed(extremes, finest), _placed(extremes[::-1], finest), space)


def offset_probes(space: Space) -> Iterator[Case]:
    anchors = _placed(_ANCHORS, scenes.plain_placement(space))
    ordinary = [(0.5, -0.25, 1, -0.5), (-1, 0.75, 0, 0.25), (0, 0, -1, 0.5)]
    yield _offset_case(np.array(ordinary), anchors, space)
    # Just past the usual clamp under each weight.
    for size in (5, 25, 70, -5, -25, -70):
        yield _offset_case(np.array([(0, 0, size, size)]), anchors[:1], space)


def _rows(source: Source, row: Callable[[Source], tuple[Corners, Corners]]) -> tuple[Array, Array]:
    rows = source.several(row, 0 if source.chance(0.05) else 1, 6, more=0.5)
    return scenes.as_corners([a for a, _ in rows]), scenes.as_corners([b for _, b in rows])


def build_boxes(source: Source, space: Space) -> Case:
    doublings = min(int(math.log2(max(space["max_size_ratio"], 1))), 9)

    def pair(source: Source) -> tuple[Corners, Corners]:
        place, anchor = scenes.placement(source, space), lattice_box(source)
        if space.dtype.is_coarse and not source.chance(0.25):
            # In 16 bits, the rounding of a centre, or of one pixel more, drowns a small side.
            place = scenes.plain_placement(space, source.integer(1, 4))
            anchor = moved((0, 0, source.integer(4, 9), source.integer(4, 9)), *anchor[:2])
        x1, y1, x2, y2 = box = anchor
        kind = source.choice(("other", "other", "same", "jittered", "stretched"))
        if kind == "other":
            box = lattice_box(source)
        elif kind == "jittered":
            x, y, width, height = (source.real(-0.25, 0.25) for _ in range(4))
            box = x1 + x, y1 + y, x2 + x + width, y2 + y + height
        elif kind == "stretched":
            wide, tall = (2 ** source.integer(0, doublings) for _ in range(2))
            box = x1, y1, x1 + wide * (x2 - x1), y1 + tall * (y2 - y1)
        first, second = place.of(box), place.of(anchor)
        return (second, first) if source.chance(0.5) else (first, second)

    return _box_case(*_rows(source, pair), space)


def build_offsets(source: Source, space: Space) -> Case:
    def offset(source: Source) -> float:
        kind = source.choice(("zero", "round", "trained", "trained", "trained", "clamp", "wild"))
        if kind == "clamp":
            edge = source.choice((1, 5, -1, -5)) * math.log(1000 / 16)
            return edge + source.choice((1, -1, 2**-6, -(2**-6), 0))
        if kind == "round":
            return source.integer(-8, 8) / 4
        most = {"zero": 0, "trained": 2, "wild": space["max_offset"]}[kind]
        return source.real(-most, most)

    def pair(source: Source) -> tuple[Offsets, Corners]:
        x1, y1, x2, y2 = lattice_box(source)
        anchor = x1, y1, x1 if source.chance(0.05) else x2, y2
        placed = scenes.placement(source, space).of(anchor)
        if source.chance(0.1):
            return (0, 0, 0, 0), placed
        return (offset(source), offset(source), offset(source), offset(source)), placed

    return _offset_case(*_rows(source, pair), space)


def _many_anchors(source: RandomSource, space: Space) -> Iterator[Array]:
    for count in space.large_counts("boxes"):
        yield scenes.clustered(source, space, count, 0.5)


def large_boxes(source: RandomSource, space: Space) -> Iterator[Case]:
    for anchors in _many_anchors(source, space):
        jitter = source.bulk().uniform(-0.4, 0.4, anchors.shape) * np.tile(sides(anchors), 2)
        case = _box_case(anchors + jitter, anchors, space)
        yield {name: scenes.repeated(part, len(anchors), space) for name, part in case.items()}


def large_offsets(source: RandomSource, space: Space) -> Iterator[Case]:
    for anchors in _many_anchors(source, space):
        yield _offset_case(source.bulk().normal(0, 2, anchors.shape), anchors, space)
