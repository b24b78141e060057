"""Small arrangements of objects and predictions, on the lattice of the box motifs."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from detspec.spec.boxes import motifs
from detspec.spec.core.source import Source


class Cell(NamedTuple):
    objects: Sequence[Any]
    predictions: Sequence[Any]
    """In the order of their intended scores."""
    flagged: bool = False
    """The first object is a crowd or difficult, if the subject takes such flags."""


type Motif = Callable[[Source, float, int], Cell]
"""Takes the IoU threshold to play with, and the bits that the dtype can resolve."""

BOX = (0, 0, 4, 2)
HIT = Cell([BOX], [BOX])
STRAY = Cell([], [BOX])
MISSED = Cell([BOX], [])
# Both predictions prefer the first object, and the second object would do for either.
CONTESTED = Cell([(0, 0, 12, 2), (1, 0, 12, 2)], [(0, 0, 12, 2), (0, 0, 11, 2)])
# The first prediction has IoU 3/4 with both objects. The second needs the first object.
TIED_OBJECTS = Cell([(0, 0, 7, 2), (2, 0, 9, 2)], [(1, 0, 8, 2), (0, 0, 5, 2)])
# The first prediction should take the second object, although the first would do.
_BETTER_OBJECT = Cell([(0, 0, 8, 2), (2, 0, 10, 2)], [(2, 0, 10, 2), (0, 0, 5, 2)])
_LATER_FITS_BETTER = Cell([(0, 0, 12, 2)], [(0, 0, 11, 2), (0, 0, 12, 2)])

# Every prediction ranks the objects alike, so the last must go to the end of its list.
PILE = Cell([(0, 0, 16 - i / 8, 2) for i in range(20)], [(0, 0, 16, 2)] * 20)

FLAGGED = (
    # Twice on the flagged object, and then a hit that would pay for a miss.
    Cell([BOX, (6, 0, 10, 2)], [BOX, BOX, (6, 0, 10, 2)], flagged=True),
    # The flagged object fits better, but the other one would do.
    Cell([(0, 0, 12, 2), (1, 0, 12, 2)], [(0, 0, 12, 2)], flagged=True),
    # Inside a large region, and only a third inside.
    Cell([(0, 0, 8, 8), (0, 10, 4, 12)], [BOX, (7, 0, 10, 2), (0, 10, 4, 12)], flagged=True),
)
# With a unit of 8 pixels, these lie on and across the bounds between COCO's sizes.
_ACROSS_SIZES = (
    Cell([(0, 0, 4, 4)], [(0, 0, 4, 4)]),
    Cell([(0, 0, 12, 12)], [(0, 0, 12, 12)]),
    Cell([(0, 0, 5, 3)], [(8, 0, 12, 4), (0, 0, 6, 3)]),
    Cell([(0, 0, 13, 12)], [(0, 0, 12, 12), (0, 0, 13, 11)]),
    Cell([(0, 0, 5, 3), (0, 0, 6, 3)], [(0, 0, 5, 3), (0, 0, 5, 3), (0, 0, 6, 3)]),
)


def nested(shared: int, union: int, height: int = 1) -> Cell:
    return Cell([(0, 0, union, height)], [(0, 0, shared, height)])


def pair(iou: float, height: float) -> Cell:
    first, second = motifs.pair_with_iou(iou, height)
    return Cell([first], [second])


def in_pixels(cell: Cell) -> Cell:
    """The same areas, for a function that adds 1 to each side."""
    objects, predictions = ([(x, y, x2 - 1, y2 - 1) for x, y, x2, y2 in side] for side in cell[:2])
    return Cell(objects, predictions)


def fixed(cell: Cell) -> Motif:
    def motif(source: Source, threshold: float, bits: int) -> Cell:
        turned = len(cell.objects) > 1 and not cell.flagged and source.chance(0.5)
        return cell._replace(objects=cell.objects[::-1]) if turned else cell

    return motif


def _first_is_object(boxes_of: motifs.Motif) -> Motif:
    def motif(source: Source, threshold: float, bits: int) -> Cell:
        first, *rest = boxes_of(source, threshold, bits)
        return Cell([first], rest)

    return motif


def _every_other_is_object(boxes_of: motifs.Motif) -> Motif:
    def motif(source: Source, threshold: float, bits: int) -> Cell:
        boxes = [*boxes_of(source, threshold, bits), *boxes_of(source, threshold, bits)]
        return Cell(boxes[::2], boxes[1::2])

    return motif


def _rough_hit(source: Source, threshold: float, bits: int) -> Cell:
    """An IoU between two of COCO's thresholds, or on one that every float format reaches."""
    return nested(*source.choice(((5, 8), (7, 8), (7, 9), (8, 15), (2, 3), (3, 5), (4, 5))))


PLAIN = (
    *map(fixed, (HIT, STRAY, MISSED, HIT, STRAY, HIT)),
    *map(fixed, (CONTESTED, _BETTER_OBJECT, _LATER_FITS_BETTER)),
    *map(_first_is_object, (motifs.duplicates, motifs.apart)),
)
DELICATE = (
    fixed(TIED_OBJECTS),
    _every_other_is_object(motifs.cluster),
    *map(_first_is_object, (motifs.near_threshold, motifs.on_threshold, motifs.near_threshold)),
    *map(_first_is_object, (motifs.cluster, motifs.flat)),
)
GRADED = (*PLAIN, *[_rough_hit] * 4, *map(fixed, _ACROSS_SIZES))
