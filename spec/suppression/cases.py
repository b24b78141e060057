"""Scored and labelled scenes: the cases of NMS, and the raw material of every head."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from detspec.spec.boxes import scenes
from detspec.spec.boxes.limits import coordinate_range, inside
from detspec.spec.boxes.motifs import Corners, chain, chain_of, moved, pair_with_iou
from detspec.spec.core.domain import Case, Limit, Space
from detspec.spec.core.dtypes import Array
from detspec.spec.core.source import RandomSource, Source

_DEPTH = 140


class Scene(NamedTuple):
    boxes: Array
    scores: Array
    labels: Array


class Item(NamedTuple):
    box: Corners
    score: float
    label: int = 0


def threshold_limits(name: str) -> tuple[Limit, ...]:
    """A function with a built-in threshold sets both of these to it."""
    words = name.replace("_", " ").replace("iou", "IoU")
    return (
        Limit(f"min_{name}", 0.0, f"the lowest {words}", lambda case: case[name], (0.001,), 0),
        Limit(f"max_{name}", 1.0, f"the highest {words}", lambda case: case[name], (0.999,), 1),
    )


def nearest(space: Space, name: str, wanted: float) -> float:
    return float(min(max(wanted, space[f"min_{name}"]), space[f"max_{name}"]))


def threshold(source: Source, space: Space, name: str, usual: Sequence[float]) -> float:
    """Mostly quarters, where strictness can be judged; then `usual` ones, the ends, and any."""
    wanted = source.choice((0.5, 0.5, 0.5, 0.25, 0.25, 0.75, *usual, None))
    if wanted is None:
        wanted = source.choice((source.real(0, 1), 0.0, 1.0))
    return nearest(space, name, wanted)


def iou_threshold(source: Source, space: Space) -> float:
    # The lattice's IoUs lie too close to a decimal threshold for 8 bits to tell.
    usual = (0.5, 0.75, 0.45) if space.dtype.bits == 8 else (0.45, 0.7, 0.3)
    return threshold(source, space, "iou_threshold", usual)


def scorer(source: Source, space: Space, pivot: float = 0.5) -> Callable[[Source], float]:
    """Scores of one style: sixteenths, which tie; any real; or a few roundings from `pivot`."""
    style = source.choice(("sixteenths", "real", "real", "close"))
    step = pivot * space.dtype.unit * 2 ** source.choice((1, 1, 4, 8)) if style == "close" else 0

    def score(source: Source) -> float:
        if style == "real":
            return source.real(space["min_score"], space["max_score"])
        if style == "close":
            return nearest(space, "score", pivot + step * (4 - source.below(7)))
        return nearest(space, "score", 1 - source.below(17) / 16)

    return score


def scene_of(items: Sequence[Item], space: Space) -> Scene:
    """The items that lie in the domain, padded with the lowest score where it wants more."""
    table = np.array([(*item.box, item.score, item.label) for item in items], np.float64)
    table = table.reshape(-1, 6)
    table = table[inside(table[:, :4], space)][: space["max_boxes"]]
    scene = Scene(table[:, :4], table[:, 4], table[:, 5].astype(np.int64))
    return padded(scene, space.count("boxes", len(table)), space)


def padded(scene: Scene, count: int, space: Space) -> Scene:
    extra = count - len(scene.boxes)
    if extra == 0:
        return scene
    return Scene(
        scenes.repeated(scene.boxes, count, space),
        np.append(scene.scores, np.full(extra, space["min_score"])),
        np.append(scene.labels, np.zeros(extra, np.int64)),
    )


def scene(
    source: Source, space: Space, iou_threshold: float, classes: int, pivot: float = 0.5
) -> Scene:
    """A few motifs. Labels are neighbours, often at the top of the range, where offsets hurt."""
    shared = source.group(lambda source: scenes.placement(source, space))
    score = scorer(source, space, pivot)
    base = source.choice((0, 0, classes - 2, source.integer(0, classes - 1)))

    def label(source: Source) -> int:
        return min(max(base + source.choice((0, 1, 1, 2)), 0), classes - 1)

    def motif(source: Source) -> list[Item]:
        boxes = scenes.placed_motif(source, space, iou_threshold, shared)
        scores = [score(source) for _ in boxes]
        if not source.chance(0.25):
            scores.sort(reverse=True)
        own = label(source)
        items = [Item(box, value, own) for box, value in zip(boxes, scores, strict=True)]
        if classes > 1 and source.chance(0.4):
            # A twin in the class below: in the same place, or where a class offset would put it.
            box = scenes.a_class_stride_away(source, boxes[0]) if source.chance(0.4) else boxes[0]
            items.append(Item(box, score(source), abs(own - 1)))
        # Each box can be left out alone, which lets Hypothesis shrink within a motif.
        items = [item for item in items if source.chance(15 / 16)]
        return items[::-1] if source.chance(0.5) else items

    motifs = source.several(motif, 0 if source.chance(0.05) else 1, 5, more=0.5)
    return scene_of([item for items in motifs for item in items], space)


def ladder(space: Space) -> Scene:
    """A box of class 1, and class 0 all along the diagonal: any class offset in reach hits one."""
    low, high = max(space["min_coordinate"], 0), coordinate_range(space)[1]
    side = (high - low) / 16
    square: Corners = (low, low, low + side, low + side)
    rungs = [
        Item(moved(square, step * side / 2, step * side / 2), 0.75) for step in range(30, 0, -1)
    ]
    return scene_of([Item(square, 0.875, 1), *rungs], space)


def _extremes(space: Space, limit: float, classes: int) -> Iterator[Scene]:
    """What no scatter of boxes has: depth, and the whole range of sizes and of classes."""
    place = scenes.plain_placement(space)

    def ranked(boxes: Sequence[Corners], labels: Sequence[int] = (0,)) -> Scene:
        scores = np.linspace(space["max_score"], nearest(space, "score", 0.5), len(boxes))
        return scene_of([*map(Item, boxes, scores, itertools.cycle(labels))], space)

    # Each box's fate depends on all those before it.
    yield ranked([*map(place.of, chain_of(_DEPTH, limit))])
    # Any shortlist is full of one object before the others have their turn.
    yield ranked([place.of((6 * x, 0, 6 * x + 4, 4)) for x in [0] * _DEPTH + [1, 2]])
    low, high = max(space["min_coordinate"], 0), coordinate_range(space)[1]
    yield ranked([(low, low, high, high), place.of((0, 0, 1, 1))])
    if classes > 1:  # labels that agree in their low bits
        powers = [2**bit for bit in range((classes - 1).bit_length())]
        yield ranked([place.of((0, 0, 4, 4))] * (len(powers) + 1), [0, *powers])


def crowds(source: RandomSource, space: Space, classes: int) -> Iterator[tuple[Scene, float]]:
    """Large scenes of each kind and size, each with its IoU threshold."""
    if classes > 1:
        yield ladder(space), nearest(space, "iou_threshold", 0.25)
    half = nearest(space, "iou_threshold", 0.5)
    yield from ((extreme, half) for extreme in _extremes(space, half, classes))
    for count in space.large_counts("boxes"):
        for crowd in scenes.CROWDS:
            usual = (0.5, 0.25, 0.75) if crowd is scenes.tiled else (0.5, 0.45, 0.7)
            limit = nearest(space, "iou_threshold", source.choice(usual))
            rng = source.bulk()
            scores = np.linspace(space["min_score"], space["max_score"], count)
            if space["tied_scores"] and source.chance(0.25):
                scores = rng.choice(scores[:: count // 16 + 1], count)
            pool = rng.choice(classes, min(classes, source.choice((1, 2, 3, classes))), False)
            boxes = crowd(source, space, count, limit)
            yield Scene(boxes, rng.permutation(scores), rng.choice(pool, count)), limit


def barely_overlapping(limit: float, space: Space) -> list[Corners]:
    """An IoU a few roundings above `limit`, from corners that a small class offset leaves whole."""
    step = 2.0 ** -max((space.dtype.real.bits - 10) // 2, 2)
    return [(0, 0, (1 - step) / max(limit, 1 / 16), 1 + step), (0, 0, 1, 1)]


def probe_scenes(space: Space) -> Iterator[tuple[Scene, float]]:
    """Scenes that tell the conventions of suppression apart, each with its IoU threshold."""
    limit = nearest(space, "iou_threshold", 0.5)
    unit = scenes.plain_placement(space)

    def probe(
        boxes: Sequence[Corners],
        scores: Sequence[float] = (0.875, 0.75, 0.625, 0.5625, 0.53125),
        place: scenes.Placement = unit,
    ) -> tuple[Scene, float]:
        items = zip(map(place.of, boxes), scores, strict=False)
        return scene_of([Item(box, nearest(space, "score", s)) for box, s in items], space), limit

    square: Corners = (0, 0, 4, 4)
    far = [moved(square, 6 * i, 0) for i in range(3)]
    yield probe([*far, square, far[1]], (0.75, 0.875, 0.625, 0.5625, 0.53125))
    for step in (0, 2**-3, -(2**-3), 2**-10, -(2**-10)):
        yield probe(pair_with_iou(min(abs(limit + step), 1), height=2))
    yield probe(pair_with_iou(limit, height=8), place=scenes.plain_placement(space, 8))
    yield probe([(0, 0, 7, 3), (0, 0, 8 * limit - 1, 3)])  # on the threshold with the +1 pixel
    yield probe([(0, 0, 2, 2), (0, 0, 2, 1 - 2**-4)])  # below it, unless with the +1 pixel
    for exponent in (-6, -4, -2):  # far below it, so that a wrong threshold is no +1 pixel
        yield probe(pair_with_iou(limit / 4), place=scenes.plain_placement(space, exponent))
    # An eps shows on the smallest boxes, just above the threshold.
    yield probe(barely_overlapping(limit, space), place=scenes.plain_placement(space, -12))
    for exponent, step in (
        (-12, 0),
        (-12, 2**-9),
        (-12, 2**-3),
        (-9, 2**-3),
        (-6, 2**-9),
    ):
        wide = 1 / min(max(limit + step, 1 / 16), 1)
        yield probe([(0, 0, wide, 1), (0, 0, 1, 1)], place=scenes.plain_placement(space, exponent))
    yield probe([(0, 0, 0, 0), (8, 8, 8, 8)])
    yield probe(chain(RandomSource("probe"), limit, 0), place=scenes.plain_placement(space, 3))
    yield probe([square, square, square], (0.75, 0.75, 0.75))


def has_ties(scores: Array) -> bool:
    return len(set(scores.tolist())) < len(scores)


def score_limits(lowest: float, scores: Callable[[Case], Array]) -> tuple[Limit, ...]:
    def tied(case: Case) -> bool:
        values = scores(case)
        return has_ties(values[values != 0])  # zeros pad a head's score matrix

    return (
        Limit("min_score", lowest, "the lowest score", lambda c: scores(c).min(initial=np.inf)),
        Limit("max_score", 1.0, "the highest score", lambda c: scores(c).max(initial=-np.inf)),
        Limit("tied_scores", True, "whether two scores may be equal", tied, (False,)),
    )
