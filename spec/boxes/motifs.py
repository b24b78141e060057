"""Small arrangements of boxes that are hard on purpose. Random floats never form them.

Each lies on a lattice of `EXTENT` units, with its boxes in the order of their intended scores.
"""

from collections.abc import Callable

from detspec.spec.core.source import Source

EXTENT = 16

type Corners = tuple[float, float, float, float]
type Motif = Callable[[Source, float, int], list[Corners]]
"""Takes the IoU threshold to play with, and the bits that the dtype can resolve."""


def moved(box: Corners, x: float, y: float) -> Corners:
    return box[0] + x, box[1] + y, box[2] + x, box[3] + y


def lattice_box(source: Source) -> Corners:
    x, y = source.integer(0, 6), source.integer(0, 6)
    return x, y, x + source.integer(1, 7), y + source.integer(1, 7)


def pair_with_iou(value: float, height: float = 1, start: float = 0) -> list[Corners]:
    """Two boxes whose union is 8 x `height`. `start` 0 nests one in the other; 1 mirrors that."""
    left = start * 8 * (1 - value)
    return [(0, 0, left + 8 * value, height), (left, 0, 8, height)]


def single(source: Source, threshold: float, bits: int) -> list[Corners]:
    return [lattice_box(source)]


def duplicates(source: Source, threshold: float, bits: int) -> list[Corners]:
    return [lattice_box(source)] * source.integer(2, 3)


def on_threshold(source: Source, threshold: float, bits: int) -> list[Corners]:
    """Only a power-of-two fraction can be hit exactly, so other thresholds get a near miss."""
    if not (8 * threshold).is_integer():
        return near_threshold(source, threshold, bits)
    return pair_with_iou(threshold, source.choice((1, 2, 8)), source.choice((0, 0.5, 1)))


def near_threshold(source: Source, threshold: float, bits: int) -> list[Corners]:
    step = source.choice((1, -1)) * 2.0 ** -source.integer(2, max(2, bits - 8))
    value = min(abs(threshold + step), 1)
    return pair_with_iou(value, source.integer(1, 8), source.choice((0, 0.5, 1)))


def chain_of(count: int, threshold: float, height: int = 1) -> list[Corners]:
    """Each box overlaps the next by more than the threshold, and the one after by less."""
    step = 0.75 * 4 * (1 - threshold) / (1 + threshold)
    return [(i * step, 0, i * step + 4, height) for i in range(count)]


def chain(source: Source, threshold: float, bits: int) -> list[Corners]:
    height = source.integer(1, 4)
    return chain_of(source.integer(3, 5), threshold, height)


def apart(source: Source, threshold: float, bits: int) -> list[Corners]:
    """Touching or diagonal neighbours. Diagonal gaps multiply into a positive overlap."""
    width, height = source.integer(1, 4), source.integer(1, 4)
    x, y = source.choice(((2, 2), (1, 0), (1, 1), (2, 0), (3, 2)))
    box = (0, 0, width, height)
    return [box, moved(box, x * width, y * height)]


def flat(source: Source, threshold: float, bits: int) -> list[Corners]:
    """Lines and points, as clipping to the image leaves them."""
    x1, y1, x2, y2 = lattice_box(source)
    box = source.choice(((x1, y1, x1, y1), (x1, y1, x1, y2), (x1, y1, x2, y1)))
    return [box, source.choice((moved(box, 3, 3), box, (x1, y1, x2, y2)))]


def cluster(source: Source, threshold: float, bits: int) -> list[Corners]:
    """What a detector makes of one object."""
    size = source.integer(4, 12)

    def jittered(source: Source) -> Corners:
        x1, y1, x2, y2 = (source.real(0, size / 3) for _ in range(4))
        return x1, y1, x2 + size, y2 + size

    return source.several(jittered, 2, 6, more=0.5)


LATTICE_MOTIFS: tuple[Motif, ...] = (single, duplicates, on_threshold, apart, flat)
MOTIFS: tuple[Motif, ...] = (*LATTICE_MOTIFS, near_threshold, chain, cluster)
