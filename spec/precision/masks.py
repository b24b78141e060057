"""Scenes of masks for COCO's figures.

A case holds masks of a few cells, and a `zoom` that makes each cell a square of pixels. So a mask
can be large by COCO's measure and still be cheap to judge and to shrink.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from detspec.spec.boxes.iou import EPS, PIXEL_OFFSET
from detspec.spec.core.domain import Case, Limit, Space, count_limits
from detspec.spec.core.dtypes import INT64, Array
from detspec.spec.core.fields import Field, Layout, integer
from detspec.spec.core.operation import Operation, Option
from detspec.spec.core.source import RandomSource, Source
from detspec.spec.precision import scenes, table
from detspec.spec.precision.axes import PREDICTED_AREA
from detspec.spec.precision.cells import Cell

_FIELDS = (Field("masks", ("boxes", "height", "width"), least=0, most=1), integer("zoom", 1))
_LIMITS = (
    *count_limits("side", lambda case: [n * case["zoom"] for n in case["masks"].shape[1:]], 1, 512),
    Limit(
        "empty_masks",
        True,
        "whether a mask may have no pixel",
        lambda case: not case["masks"].any(axis=(1, 2)).all(),
        narrower=(False,),
    ),
)


def tight_boxes(case: Case) -> Array:
    """Each holds its mask's pixels whole. That of an empty mask is all 0."""
    columns, rows = (case["masks"].any(axis=axis) for axis in (1, 2))
    starts = [used.argmax(axis=1) for used in (columns, rows)]
    ends = [used.shape[1] - used[:, ::-1].argmax(axis=1) for used in (columns, rows)]
    boxes = np.stack([*starts, *ends], axis=1) * rows.any(axis=1, keepdims=True)
    return np.asarray(case["zoom"] * boxes, np.float32)


def pack(case: Case) -> tuple[Any, Any]:
    pixels = case["masks"].repeat(case["zoom"], axis=1).repeat(case["zoom"], axis=2)
    return table.pack(case | {"masks": pixels, "boxes": tight_boxes(case)})


def _table(
    rows: Sequence[scenes.Row], scores: ArrayLike, space: Space, images: int, zoom: int
) -> Case:
    masks = np.array([row.shape for row in rows])
    zoom = max(min(zoom, space["max_side"] // max(masks.shape[1:])), 1)
    columns = scenes.columns_of(rows, scores, masks.sum(axis=(1, 2)) * zoom**2, space)
    return _widened(columns | {"masks": masks, "zoom": zoom, "images": images}, space)


def _widened(case: Case, space: Space) -> Case:
    """With blank cells added, if the domain asks for longer sides."""
    least = -(-space["min_side"] // case["zoom"])
    lacking = [(0, max(least - side, 0)) for side in case["masks"].shape[1:]]
    return case | {"masks": np.pad(case["masks"], [(0, 0), *lacking])}


def _painted(case: Case, space: Space) -> Case:
    """A scene of boxes on whole pixels as masks, without the lines that no box touches."""
    corners = INT64.round(case["boxes"]).astype(np.int64)
    zoom = int(np.gcd.reduce(corners, axis=None))
    cells = np.arange(corners.max() // zoom) * zoom
    columns, rows = ((corners[:, [i]] <= cells) & (cells < corners[:, [i + 2]]) for i in (0, 1))
    masks = rows[:, rows.any(axis=0), None] & columns[:, None, columns.any(axis=0)]
    return _widened(case | {"masks": masks, "zoom": zoom}, space)


def _build(source: Source, space: Space) -> Case:
    height, width = source.choice(((2, 4), (3, 3), (4, 4), (5, 2), (1, 5), (4, 5)))

    def shape(source: Source) -> Array:
        mask = np.zeros((height, width), bool)
        y, x = source.below(height), source.below(width)
        if source.chance(0.5):
            return ~mask if source.chance(0.5) else (source.below(2**20) >> places) % 2 == 1
        mask[y : source.integer(y + 1, height), x : source.integer(x + 1, width)] = True
        return mask

    def draw(source: Source) -> Cell:
        first = shape(source)

        def like_it(source: Source) -> Array:
            mask = first.copy()
            for _ in range(source.choice((0, 1, 0, 2))):
                mask[source.below(height), source.below(width)] ^= True
            return mask

        objects = source.several(like_it, int(not source.chance(0.25)), 2, more=0.2)
        return Cell(objects, source.several(like_it, int(not objects), 3, more=0.55))

    places = np.arange(height * width).reshape(height, width)
    rows, scores, images = scenes.dealt(source, space, draw, Cell([places >= 0], []), 0.55)
    return _table(rows, scores, space, images, source.choice((1, 1, 8, 16, 16, 32)))


def _tiled(source: RandomSource, space: Space, images: int, classes: int, share: float) -> Case:
    """A tile of eight cells for each object, and predictions that fill some of a tile."""
    objects, predictions = scenes.share_of_the_most(space, share)
    side = int(np.sqrt(objects)) + 1
    tiles = [(source.below(classes), source.below(images)) for _ in range(side**2)]

    def row(tile: int, cells: int, is_object: bool) -> scenes.Row:
        place = np.arange(side**2).reshape(side, side) == tile
        shape = np.kron(place, np.arange(8).reshape(2, 4) < cells)
        flag = "iscrowd" * (is_object and tile % 10 == 9)
        return scenes.Row(shape, is_object, *tiles[tile], flag)

    rows = [row(tile, 8, True) for tile in range(objects)]
    rows += [row(source.below(side**2), source.integer(3, 8), False) for _ in range(predictions)]
    return _table(rows, source.bulk().permutation(scenes.falling(len(rows))), space, images, 1)


def _build_large(source: RandomSource, space: Space) -> Iterator[Case]:
    yield _tiled(source, space, space["min_images"], 1, 1)
    yield _tiled(source, space, space["max_images"], 12, 0.25)
    places = np.arange(16).reshape(4, 4)
    cell = Cell([places < 16, places < 1], [places < 14, places > 12, places < 1])
    yield _table(scenes.rows_of(cell), scenes.falling(5), space, space["min_images"], 10**6)


def _on_masks(record: Operation) -> Operation:
    scene_limits = tuple(one for one in record.limits if one not in table.GEOMETRY_LIMITS)

    def probes(space: Space) -> Iterator[Case]:
        bounds = {limit.key: space[limit.key] for limit in scene_limits}
        for case in record.probes(Space(INT64, record.limits, bounds)):
            yield _painted(case, space)
        # The stray is small, and its box is not.
        places = np.arange(8).reshape(2, 4)
        rows = scenes.rows_of(Cell([places == 1], [places % 7 == 0, places == 1]))
        yield _table(rows, scenes.falling(3), space, space.count("images", 1), 16)

    axes = (axis for axis in record.axes if axis != PIXEL_OFFSET)
    return replace(
        record,
        fields=(*_FIELDS, *(field for field in record.fields if field != table.BOXES)),
        layout=Layout(
            ("predictions", "targets"), pack, lambda **call: table.unpack(**call, zoom=1)
        ),
        precondition=lambda case: case["masks"].size > 0 and table.is_scene(case),
        dtypes=("bool", "uint8"),
        axes=(*(replace(a, effect=None) if a == EPS else a for a in axes), PREDICTED_AREA),
        limits=(*scene_limits, *_LIMITS),
        probes=probes,
        build=_build,
        build_large=_build_large,
    )


MASKS = Option(
    "masks",
    "Predictions and targets have `masks` (N, H, W), and the figures are those of the masks. "
    "`boxes` enclose them.",
    _on_masks,
)
