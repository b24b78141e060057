"""Binary masks and their overlap. A mask is rows of pixels; any value but 0 is foreground."""

from collections.abc import Callable, Sequence
from fractions import Fraction

from detspec.reference.numbers import Real

__all__ = ["dice", "dice_from_iou", "iou_from_dice", "mask_iou", "masks_to_boxes"]

type Mask = Sequence[Sequence[Real]]
type Ratio = Callable[[Real, Real, Real], tuple[Real, Real]]
"""From |A n B|, |A| and |B| to a numerator and a divisor."""


def foreground(mask: Mask) -> set[tuple[int, int]]:
    return {(y, x) for y, row in enumerate(mask) for x, value in enumerate(row) if value}


def iou_ratio(shared: Real, area1: Real, area2: Real) -> tuple[Real, Real]:
    """IoU = |A n B| / |A u B|."""
    return shared, area1 + area2 - shared


def dice_ratio(shared: Real, area1: Real, area2: Real) -> tuple[Real, Real]:
    """Dice = 2 |A n B| / (|A| + |B|)."""
    return 2 * shared, area1 + area2


def pairwise(
    ratio: Ratio, masks1: Sequence[Mask], masks2: Sequence[Mask], both_empty: Real
) -> list[list[Real]]:
    rows, columns = [*map(foreground, masks1)], [*map(foreground, masks2)]
    return [
        [Fraction(*ratio(len(a & b), len(a), len(b))) if a or b else both_empty for b in columns]
        for a in rows
    ]


def mask_iou(
    masks1: Sequence[Mask], masks2: Sequence[Mask], *, both_empty: Real = 0
) -> list[list[Real]]:
    """The IoU of every mask of `masks1` (rows) with every mask of `masks2` (columns)."""
    return pairwise(iou_ratio, masks1, masks2, both_empty)


def dice(
    masks1: Sequence[Mask], masks2: Sequence[Mask], *, both_empty: Real = 0
) -> list[list[Real]]:
    """The Dice score of every mask of `masks1` (rows) with every mask of `masks2` (columns)."""
    return pairwise(dice_ratio, masks1, masks2, both_empty)


def dice_from_iou(iou: Real) -> Real:
    return 2 * iou / (1 + iou)


def iou_from_dice(dice: Real) -> Real:
    return dice / (2 - dice)


def masks_to_boxes(masks: Sequence[Mask], *, pixel_offset: int = 1) -> list[list[int]]:
    """The least x1, y1, x2, y2 around each mask, whose width is x2 - x1 + `pixel_offset`.

    An empty mask gives four zeros.
    """

    def box(pixels: set[tuple[int, int]]) -> list[int]:
        ys, xs = zip(*pixels, strict=True)
        return [min(xs), min(ys), max(xs) + 1 - pixel_offset, max(ys) + 1 - pixel_offset]

    return [box(pixels) if pixels else [0, 0, 0, 0] for pixels in map(foreground, masks)]
