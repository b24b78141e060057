"""Scenes of boxes, built so that nearly all have one right answer.

Every scene has the columns of every option. A case keeps those that its subject takes.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from detspec.spec.boxes import scenes
from detspec.spec.boxes.limits import inside, sides
from detspec.spec.boxes.motifs import EXTENT, moved
from detspec.spec.core.domain import Case, Space
from detspec.spec.core.dtypes import Array
from detspec.spec.core.source import RandomSource, Source
from detspec.spec.precision import cells
from detspec.spec.precision.axes import COCO_CAP
from detspec.spec.precision.cells import HIT, MISSED, STRAY, Cell, Motif
from detspec.spec.precision.table import FLAGS, working_dtype

# An annotation states its own area: that of the object's outline, not of its box.
_STATED_AREAS = (0, 0, 0, 100, 32**2, 5000, 96**2, 20000, 32**2 + 0.5, 96**2 + 0.5, 32**2 - 0.25)


class Row(NamedTuple):
    shape: Any
    """A box or a mask."""
    is_object: bool
    label: int = 0
    image: int = 0
    flag: str = ""
    area: float = 0
    """0 stands for that of the shape."""


def _bits(space: Space) -> int:
    return working_dtype(space.dtype).bits


def _placed(cell: Cell, place: scenes.Placement, slot: int, columns: int) -> Cell:
    y, x = divmod(slot, columns)
    objects, predictions = (
        [place.of(moved(box, EXTENT * x, EXTENT * y)) for box in side] for side in cell[:2]
    )
    return Cell(objects, predictions, cell.flagged)


def rows_of(
    cell: Cell, label: int = 0, image: int = 0, flag: str = "", area: float = 0
) -> list[Row]:
    """`flag` is for the first object."""
    return [
        *(
            Row(one, True, label, image, flag * (i == 0), area)
            for i, one in enumerate(cell.objects)
        ),
        *(Row(one, False, label, image) for one in cell.predictions),
    ]


def falling(count: int) -> list[float]:
    """Scores that stay distinct in every dtype."""
    return [(1 - rank % 64 / 128) / 2 ** (rank // 64) for rank in range(1, count + 1)]


def columns_of(rows: Sequence[Row], scores: ArrayLike, areas: Array, space: Space) -> Case:
    """All but the shapes, whose `areas` are given."""
    numbers = [(row.is_object, row.label, row.image) for row in rows]
    is_object, labels, image = np.array(numbers, np.int64).reshape(-1, 3).T
    stated = np.array([row.area for row in rows])
    return {
        "scores": np.where(is_object, 0, scores),
        "labels": np.minimum(labels + space["min_label"], space["max_label"]),
        "image": image,
        "is_object": is_object,
        "area": np.where(stated, stated, areas) * is_object,
        **{flag: np.array([row.flag == flag for row in rows]) for flag in FLAGS},
    }


def _table(
    rows: Sequence[Row], scores: ArrayLike, space: Space, images: int, threshold: float
) -> Case:
    boxes = scenes.as_corners([row.shape for row in rows])
    table = {"boxes": boxes} | columns_of(rows, scores, sides(boxes).prod(axis=1), space)
    if not (kept := inside(boxes, space)).all():
        table = {name: column[kept] for name, column in table.items()}
    return table | {"images": images, "iou_threshold": threshold}


def in_order(listed: Sequence[Cell], space: Space, exponent: int = 0, flag: str = "") -> Case:
    """One class in one image, with the scores falling from cell to cell.

    The cells are repeated if the domain asks for more boxes.
    """
    objects = sum(len(cell.objects) for cell in listed)
    predictions = sum(len(cell.predictions) for cell in listed)
    times = max(space["min_objects"] / objects, space["min_predictions"] / predictions, 1)
    listed = [*listed] * math.ceil(times)
    place, columns = scenes.plain_placement(space, exponent), math.isqrt(len(listed))
    placed = (_placed(cell, place, slot, columns) for slot, cell in enumerate(listed))
    rows = [row for cell in placed for row in rows_of(cell, flag=flag * cell.flagged)]
    return _table(rows, falling(len(rows)), space, space.count("images", 1), 0.5)


def curve_probes(space: Space) -> Iterator[Case]:
    yield in_order([HIT, STRAY, STRAY, HIT, HIT], space)
    yield in_order([HIT], space)
    yield in_order([STRAY, HIT, MISSED, MISSED], space)
    for found, objects in ((7, 10), (3, 5), (1, 2), (9, 10)):
        yield in_order([HIT] * found + [MISSED] * (objects - found), space)


def matching_probes(space: Space) -> Iterator[Case]:
    yield in_order([cells.CONTESTED, STRAY], space)
    # Adding 1 to each side turns this IoU of 4/9 into 9/16.
    yield in_order([Cell([(0, 0, 3, 3)], [(0, 0, 2, 2)])], space)
    for cell in (cells.pair(0.5, 8), cells.TIED_OBJECTS):
        yield in_order([cell], space)
        yield in_order([cells.in_pixels(cell)], space)
    yield in_order([cells.pair(0.5, 8)], space, 8)
    # An eps shows on the smallest boxes, the sooner the nearer they are to the threshold.
    yield in_order([cells.nested(1, 2)], space)
    for iou in (0.5, 0.5 + 2.0 ** -max(2, _bits(space) - 8), 0.75):
        yield in_order([cells.pair(iou, 1)], space, -12)
    for side in (1, 2):
        yield in_order([cells.nested(side, side, side)], space, -12)


def cap_probes(space: Space, cap: int = COCO_CAP) -> Iterator[Case]:
    """The second hit is the last that the cap admits, and then the first that it does not."""
    for strays in (cap - 2, cap - 1):
        yield in_order([HIT, Cell([], [cells.BOX] * strays), HIT], space)


def placement(source: Source, space: Space) -> scenes.Placement:
    """Seldom so small that an eps could turn a hit into a miss."""
    if space.dtype.is_coarse:
        return scenes.plain_placement(space)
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


def dealt(
    source: Source, space: Space, draw: Callable[[Source], Cell], spare: Cell, more: float
) -> tuple[list[Row], list[float], int]:
    """Rows, scores and the number of images, from a few cells spread over classes and images.

    Each further cell comes with the chance `more`. `spare` is added if no object counts.
    """
    images = space.count("images", source.choice((1, 2, 3)))
    labels = source.choice(((0,), (0, 1), (1,), (1, 8), (0, 1, 2), (3, 0, space["max_label"])))

    def deal(source: Source) -> list[Row]:
        cell = draw(source)
        flag = source.choice(FLAGS) if cell.flagged or source.chance(0.15) else ""
        label, image = source.choice(labels), source.below(images)
        rows = rows_of(cell, label, image, flag, source.choice(_STATED_AREAS))
        if source.chance(0.2):  # right in all but its class or its image
            rows[-1] = rows[-1]._replace(label=source.choice(labels), image=source.below(images))
        return rows

    rows = [row for own in source.several(deal, 1, 8, more) for row in own]
    if images > 1 and source.chance(0.1):  # an image with nothing to find, but not empty
        flag = source.choice(FLAGS)
        rows = [row._replace(flag=flag) if row.is_object and not row.image else row for row in rows]
    if not any(row.is_object and not row.flag for row in rows):
        rows += rows_of(spare, source.choice(labels), source.below(images))
    return rows, _small_scores(source, space, len(rows)), images


def small_scene(
    source: Source,
    space: Space,
    threshold: float,
    plain: Sequence[Motif],
    place: Callable[[Source], scenes.Placement],
    more: float,
) -> Case:
    def draw(source: Source) -> Cell:
        if source.chance(0.1):
            cell = source.choice(cells.FLAGGED)
        else:
            delicate = source.chance(0.05 if space.dtype.is_coarse else 0.25)
            motif = source.choice(cells.DELICATE if delicate else plain)
            cell = motif(source, threshold, _bits(space))
        return _placed(cell, place(source), source.below(9), 3)

    rows, scores, images = dealt(source, space, draw, _placed(MISSED, place(source), 0, 1), more)
    return _table(rows, scores, space, images, threshold)


def build(source: Source, space: Space) -> Case:
    coarse = space.dtype.is_coarse
    threshold = source.choice((0.5, 0.5, 0.25) if coarse else (0.5, 0.5, 0.75, 0.25, 0.3, 0.9))
    place = placement(source, space)
    return small_scene(source, space, threshold, cells.PLAIN, lambda source: place, 0.7)


def share_of_the_most(space: Space, share: float) -> list[int]:
    """Numbers of objects and of predictions."""
    return [
        space.count(one, int(share * space[f"max_{one}"])) for one in ("objects", "predictions")
    ]


def _crowded(
    source: RandomSource,
    space: Space,
    images: int,
    classes: int,
    share: float,
    motifs: Sequence[Motif],
    exponents: Sequence[int],
) -> Case:
    """Images that use the same places, filled up to `share` of the most boxes allowed."""
    objects, predictions = share_of_the_most(space, share)
    places = list(dict.fromkeys(scenes.plain_placement(space, one) for one in exponents))
    slots = {(image, place): 0 for image in range(images) for place in places}
    columns = math.isqrt((objects + predictions) // len(slots)) + 1
    rows: list[Row] = []
    while objects or predictions:
        cell = source.choice(motifs)(source, 0.5, _bits(space))
        cell = Cell(cell.objects[:objects], cell.predictions[:predictions])
        objects, predictions = objects - len(cell.objects), predictions - len(cell.predictions)
        label, image, place = source.below(classes), source.below(images), source.choice(places)
        flag = source.choice(FLAGS) if rows and source.chance(0.1) else ""
        own = rows_of(_placed(cell, place, slots[image, place], columns), label, image, flag)
        rows += own
        slots[image, place] += bool(own)
    return _table(rows, source.bulk().permutation(falling(len(rows))), space, images, 0.5)


def build_large(
    source: RandomSource,
    space: Space,
    motifs: Sequence[Motif] = cells.PLAIN,
    exponents: Sequence[int] = (0,),
) -> Iterator[Case]:
    """`exponents` are the powers of two that the lattice's unit takes."""
    few, classes = space.count("images", 2), space["max_label"] - space["min_label"] + 1
    for images, labels, share in (
        (few, 2, 0.1),
        (space["min_images"], 1, 1),
        (few, classes, 0.5),
        (space["max_images"], classes, 1),
    ):
        yield _crowded(source, space, images, labels, share, motifs, exponents)
    yield in_order([cells.PILE], space, 3)
    # A hit that a cap loses if it counts over the classes of an image.
    crowded_out = in_order([Cell([], [cells.BOX] * (space["max_predictions"] - 1)), HIT], space)
    yield crowded_out | {"labels": _last_two_apart(crowded_out["labels"], space)}


def _last_two_apart(labels: Array, space: Space) -> Array:
    moved: Array = labels + (np.arange(len(labels)) >= len(labels) - 2)
    return moved.clip(max=space["max_label"])
