"""Scenes for average precision, built so that nearly all have one right answer."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from detspec.spec.boxes import motifs, scenes
from detspec.spec.boxes.limits import inside
from detspec.spec.boxes.motifs import EXTENT, Corners, moved
from detspec.spec.core.domain import Case, Space
from detspec.spec.core.source import RandomSource, Source
from detspec.spec.precision.axes import COCO_CAP
from detspec.spec.precision.table import working_dtype

Cell: TypeAlias = tuple[Sequence[Corners], Sequence[Corners]]
"""Objects, and predictions in the order of their intended scores."""
Motif: TypeAlias = Callable[[Source, float, int], Cell]

_BOX = (0, 0, 4, 2)
_HIT: Cell = ([_BOX], [_BOX])
_STRAY: Cell = ([], [_BOX])
_MISSED: Cell = ([_BOX], [])
# Both predictions prefer the first object, and the second object would do for either.
_CONTESTED: Cell = ([(0, 0, 12, 2), (1, 0, 12, 2)], [(0, 0, 12, 2), (0, 0, 11, 2)])
# The first prediction has IoU 3/4 with both objects. The second needs the first object.
_TIED_OBJECTS: Cell = ([(0, 0, 7, 2), (2, 0, 9, 2)], [(1, 0, 8, 2), (0, 0, 5, 2)])
# The first prediction should take the second object, although the first would do.
_BETTER_OBJECT: Cell = ([(0, 0, 8, 2), (2, 0, 10, 2)], [(2, 0, 10, 2), (0, 0, 5, 2)])
_LATER_FITS_BETTER: Cell = ([(0, 0, 12, 2)], [(0, 0, 11, 2), (0, 0, 12, 2)])


class Row(NamedTuple):
    box: Corners
    is_object: bool
    label: int = 0
    image: int = 0


def _bits(space: Space) -> int:
    return working_dtype(space.dtype).bits


def _fixed(cell: Cell) -> Motif:
    def motif(source: Source, threshold: float, bits: int) -> Cell:
        objects, predictions = cell
        return objects[::-1] if len(objects) > 1 and source.chance(0.5) else objects, predictions

    return motif


def _first_is_object(boxes_of: motifs.Motif) -> Motif:
    def motif(source: Source, threshold: float, bits: int) -> Cell:
        first, *rest = boxes_of(source, threshold, bits)
        return [first], rest

    return motif


def _every_other_is_object(boxes_of: motifs.Motif) -> Motif:
    def motif(source: Source, threshold: float, bits: int) -> Cell:
        boxes = [*boxes_of(source, threshold, bits), *boxes_of(source, threshold, bits)]
        return boxes[::2], boxes[1::2]

    return motif


_PLAIN = (
    *map(_fixed, (_HIT, _STRAY, _MISSED, _HIT, _STRAY, _HIT)),
    *map(_fixed, (_CONTESTED, _BETTER_OBJECT, _LATER_FITS_BETTER)),
    *map(_first_is_object, (motifs.duplicates, motifs.apart)),
)
_DELICATE = (
    _fixed(_TIED_OBJECTS),
    _every_other_is_object(motifs.cluster),
    *map(_first_is_object, (motifs.near_threshold, motifs.on_threshold, motifs.near_threshold)),
    *map(_first_is_object, (motifs.cluster, motifs.flat)),
)


def _rows(cell: Cell, place: scenes.Placement, slot: int, columns: int) -> list[Row]:
    y, x = divmod(slot, columns)
    return [
        Row(place.of(moved(box, EXTENT * x, EXTENT * y)), side == 0)
        for side, boxes in enumerate(cell)
        for box in boxes
    ]


def _falling(count: int) -> list[float]:
    """Scores that stay distinct in every dtype."""
    return [(1 - rank % 64 / 128) / 2 ** (rank // 64) for rank in range(1, count + 1)]


def _table(
    rows: Sequence[Row], scores: ArrayLike, space: Space, images: int, threshold: float
) -> Case:
    boxes = scenes.as_corners([row.box for row in rows])
    is_object, labels, image = np.array([row[1:] for row in rows], np.int64).reshape(-1, 3).T
    table = {
        "boxes": boxes,
        "scores": np.where(is_object, 0, scores),
        "labels": np.minimum(labels + space["min_label"], space["max_label"]),
        "image": image,
        "is_object": is_object,
    }
    kept = inside(boxes, space)
    table = {name: column[kept] for name, column in table.items()}
    return table | {"images": images, "iou_threshold": threshold}


def _in_order(cells: Sequence[Cell], space: Space, exponent: int = 0) -> Case:
    """One class in one image, with the scores falling from cell to cell.

    The cells are repeated if the domain asks for more boxes.
    """
    objects, predictions = (sum(map(len, side)) for side in zip(*cells, strict=True))
    times = max(space["min_objects"] / objects, space["min_predictions"] / predictions)
    cells = [*cells] * math.ceil(times)
    place, columns = scenes.plain_placement(space, exponent), math.isqrt(len(cells))
    rows = [row for slot, cell in enumerate(cells) for row in _rows(cell, place, slot, columns)]
    return _table(rows, _falling(len(rows)), space, space.count("images", 1), 0.5)


def _in_pixels(cell: Cell) -> Cell:
    """The same areas, for a function that adds 1 to each side."""
    objects, predictions = ([(x, y, x2 - 1, y2 - 1) for x, y, x2, y2 in side] for side in cell)
    return objects, predictions


def _pair(iou: float, height: float) -> Cell:
    first, second = motifs.pair_with_iou(iou, height)
    return [first], [second]


def probes(space: Space) -> Iterator[Case]:
    yield _in_order([_HIT, _STRAY, _STRAY, _HIT, _HIT], space)
    yield _in_order([_HIT], space)
    yield _in_order([_STRAY, _HIT, _MISSED, _MISSED], space)
    for found, objects in ((7, 10), (3, 5), (1, 2)):
        yield _in_order([_HIT] * found + [_MISSED] * (objects - found), space)
    # Adding 1 to each side turns this IoU of 4/9 into 9/16.
    yield _in_order([([(0, 0, 3, 3)], [(0, 0, 2, 2)])], space)
    yield _in_order([_CONTESTED], space)
    for cell in (_pair(0.5, 8), _TIED_OBJECTS):
        yield _in_order([cell], space)
        yield _in_order([_in_pixels(cell)], space)
    yield _in_order([_pair(0.5, 8)], space, 8)
    # An eps shows on the smallest boxes, the sooner the nearer they are to the threshold.
    for iou in (0.5, 0.5 + 2.0 ** -max(2, _bits(space) - 8), 0.75):
        yield _in_order([_pair(iou, 1)], space, -12)
    for side in (1, 2):
        yield _in_order([([(0, 0, side, side)], [(0, 0, side, side)])], space, -12)
    for strays in (COCO_CAP - 1, COCO_CAP):
        yield _in_order([_HIT, ([], [_BOX] * (strays - 1)), _HIT], space)


def _placement(source: Source, space: Space) -> scenes.Placement:
    """Seldom so small that an eps could turn a hit into a miss."""
    place = scenes.placement(source, space)
    return place if place.scale > 2**-7 or source.chance(0.15) else scenes.plain_placement(space)


def _small_scores(source: Source, space: Space, count: int) -> list[float]:
    if source.chance(0.1):
        return [source.choice((0.5, 1, 0.25, 0)) for _ in range(count)]
    # Most keep the order that their motif intends.
    keys = [source.below(count) if source.chance(0.3) else row for row in range(count)]
    ranks = np.argsort(np.argsort(keys, kind="stable"))
    top = source.choice((1, 1, 2**-8))
    step = source.choice((2**-6, 2**-6, 2.0 ** (1 - _bits(space))))
    return [top * (1 - rank * step) for rank in ranks.tolist()]


def build(source: Source, space: Space) -> Case:
    coarse = space.dtype.is_coarse
    threshold = source.choice((0.5, 0.5, 0.25) if coarse else (0.5, 0.5, 0.75, 0.25, 0.3, 0.9))
    images = space.count("images", source.choice((1, 2, 3)))
    labels = source.choice(((0,), (0, 1), (1,), (1, 8), (0, 1, 2), (3, 0, space["max_label"])))
    place = scenes.plain_placement(space) if coarse else _placement(source, space)

    def cell(source: Source, motif: Motif | None = None) -> list[Row]:
        delicate = source.chance(0.05 if coarse else 0.25)
        motif = motif or source.choice(_DELICATE if delicate else _PLAIN)
        rows = _rows(motif(source, threshold, _bits(space)), place, source.below(9), 3)
        label, image = source.choice(labels), source.below(images)
        rows = [row._replace(label=label, image=image) for row in rows]
        if source.chance(0.2):  # right in all but its class or its image
            rows[-1] = rows[-1]._replace(label=source.choice(labels), image=source.below(images))
        return rows

    cells = source.several(cell, 1, 8, more=0.7)
    if not any(row.is_object for rows in cells for row in rows):
        cells.append(cell(source, _fixed(_MISSED)))
    rows = [row for rows in cells for row in rows]
    return _table(rows, _small_scores(source, space, len(rows)), space, images, threshold)


def _crowded(source: RandomSource, space: Space, images: int, classes: int, share: float) -> Case:
    """Images that use the same places, filled up to `share` of the most boxes allowed."""
    objects, predictions = (
        space.count(name, int(share * space[f"max_{name}"])) for name in ("objects", "predictions")
    )
    place, slots = scenes.plain_placement(space), [0] * images
    rows: list[Row] = []
    columns = math.isqrt((objects + predictions) // images) + 1
    while objects or predictions:
        cell = source.choice(_PLAIN)(source, 0.5, _bits(space))
        cell = cell[0][:objects], cell[1][:predictions]
        objects, predictions = objects - len(cell[0]), predictions - len(cell[1])
        label, image = source.below(classes), source.below(images)
        own = _rows(cell, place, slots[image], columns)
        rows += [row._replace(label=label, image=image) for row in own]
        slots[image] += bool(own)
    return _table(rows, source.bulk().permutation(_falling(len(rows))), space, images, 0.5)


def build_large(source: RandomSource, space: Space) -> Iterator[Case]:
    few, classes = space.count("images", 2), space["max_label"] - space["min_label"] + 1
    yield _crowded(source, space, few, 2, 0.1)
    yield _crowded(source, space, space["min_images"], 1, 1)
    yield _crowded(source, space, few, classes, 0.5)
    yield _crowded(source, space, space["max_images"], classes, 1)
