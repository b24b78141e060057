"""Panoptic quality. A batch of maps is images of rows of (category, instance id) pixels."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Literal

from detspec.reference.masks.semantic import Score, mean

__all__ = ["Excuses", "Tally", "panoptic_quality", "panoptic_tallies"]

type Maps = Sequence[Sequence[Sequence[Sequence[int]]]]
type Segment = tuple[int, int]
type Overlaps = Mapping[tuple[Segment, Segment], int]
"""For one image, how many pixels have each predicted and each true (category, instance id)."""


@dataclass(frozen=True)
class Excuses:
    """Excused pixels leave the union, and a segment that is over half excused need not match."""

    truth_void: Literal["excused", "counted"] = "excused"
    predicted_void: Literal["counted", "excused"] = "counted"
    crowd: Literal["every_segment", "last_segment"] = "every_segment"
    """Crowd stays in the union, but helps to excuse an unmatched prediction of its category."""


COCO = Excuses()


@dataclass
class Tally:
    """One category's outcome."""

    matches: list[Fraction] = field(default_factory=list)
    """Their IoUs."""
    false_positives: int = 0
    false_negatives: int = 0

    @property
    def weight(self) -> Fraction:
        return len(self.matches) + Fraction(self.false_positives + self.false_negatives, 2)

    @property
    def pq(self) -> Score:
        return sum(self.matches) / self.weight if self.weight else None

    @property
    def sq(self) -> Score:
        return (mean(self.matches) or Fraction(0)) if self.weight else None

    @property
    def rq(self) -> Score:
        return len(self.matches) / self.weight if self.weight else None


def tally(
    images: Iterable[Overlaps],
    things: Collection[int],
    stuffs: Collection[int],
    crowd_ids: Collection[int],
    excuses: Excuses,
) -> dict[int, Tally]:
    def segment(category: int, instance: int) -> Segment | None:
        """None is void."""
        if category in stuffs:
            return category, 0
        return (category, instance) if category in things else None

    tallies = {category: Tally() for category in (*things, *stuffs)}
    for overlaps in images:
        shared: Counter[tuple[Segment | None, Segment | None]] = Counter()
        for (prediction, target), pixels in overlaps.items():
            shared[segment(*prediction), segment(*target)] += pixels
        crowds = {t for _, t in shared if t and t[0] in things and t[1] in crowd_ids}
        _tally_image(tallies, shared, crowds, excuses)
    return tallies


def _tally_image(
    tallies: dict[int, Tally],
    shared: Counter[tuple[Segment | None, Segment | None]],
    crowds: set[Segment],
    excuses: Excuses,
) -> None:
    found: Counter[Segment | None] = Counter()
    true: Counter[Segment | None] = Counter()
    for (prediction, target), pixels in shared.items():
        found[prediction] += pixels
        true[target] += pixels
    on_void = {p: shared[p, None] * (excuses.truth_void == "excused") for p in found if p}
    under_void = {t: shared[None, t] * (excuses.predicted_void == "excused") for t in true if t}

    strays, missed = set(on_void), set(under_void) - crowds
    for (p, t), pixels in shared.items():
        if p and t and p[0] == t[0] and t not in crowds:
            iou = Fraction(pixels, found[p] - on_void[p] + true[t] - under_void[t] - pixels)
            if iou > Fraction(1, 2):
                tallies[t[0]].matches.append(iou)
                strays.remove(p)
                missed.remove(t)
    for t in missed:
        tallies[t[0]].false_negatives += 2 * under_void[t] <= true[t]
    for p in strays:
        own = sorted(crowd for crowd in crowds if crowd[0] == p[0])
        on_crowd = sum(shared[p, t] for t in (own[-1:] if excuses.crowd == "last_segment" else own))
        tallies[p[0]].false_positives += 2 * (on_void[p] + on_crowd) <= found[p]


def panoptic_tallies(
    predictions: Maps,
    targets: Maps,
    things: Collection[int],
    stuffs: Collection[int],
    *,
    crowd_ids: Collection[int] = (),
    excuses: Excuses = COCO,
) -> dict[int, Tally]:
    """By category. Segments of one category match if their IoU is above 1/2.

    Any other category is void. Stuff has one segment an image, whatever its instance ids. A true
    thing whose instance id is in `crowd_ids` is neither matched nor missed.
    """
    images = (
        Counter(
            ((int(p[0]), int(p[1])), (int(t[0]), int(t[1])))
            for rows in zip(*pair, strict=True)
            for p, t in zip(*rows, strict=True)
        )
        for pair in zip(predictions, targets, strict=True)
    )
    return tally(images, things, stuffs, crowd_ids, excuses)


def panoptic_quality(
    predictions: Maps,
    targets: Maps,
    things: Collection[int],
    stuffs: Collection[int],
    *,
    crowd_ids: Collection[int] = (),
    excuses: Excuses = COCO,
) -> Score:
    """The mean over categories of (the summed IoU of the matches) / (TP + FP/2 + FN/2)."""
    tallies = panoptic_tallies(
        predictions, targets, things, stuffs, crowd_ids=crowd_ids, excuses=excuses
    )
    return mean(one.pq for one in tallies.values())
