"""Scored masks: pairs on and beside the threshold, chains, and shapes that their boxes belie."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction

import numpy as np

from detspec.spec.core.domain import Case, Limit, Space
from detspec.spec.core.dtypes import Array
from detspec.spec.core.source import RandomSource, Source
from detspec.spec.masks import cases as mask_sets
from detspec.spec.suppression import cases


def _of_the_masks(limit: Limit) -> Limit:
    return replace(limit, measure=lambda case: limit.measure({"masks": case["masks"]}))


LIMITS = (
    *map(_of_the_masks, mask_sets.LIMITS),
    *cases.score_limits(2.0**-10, lambda case: case["scores"]),
    *cases.threshold_limits("iou_threshold"),
)


def _case(masks: Sequence[Array], scores: Sequence[float], limit: float, space: Space) -> Case:
    """Fitted to the domain. Masks that are added to reach its fewest get the lowest score."""
    frame = np.empty(np.max([(1, 1), *(mask.shape for mask in masks)], axis=0), bool)
    fitted = mask_sets.two_sets(masks, [], frame, space)["masks1"]
    own = [cases.nearest(space, "score", score) for score in (*scores, *[0] * len(fitted))]
    return {"masks": fitted, "scores": own[: len(fitted)], "iou_threshold": limit}


def _runs(spans: Sequence[tuple[int, int]], width: int) -> list[Array]:
    """Masks of consecutive pixels, from a start to a stop, in rows of this width."""
    rows = math.ceil(max(stop for _, stop in spans) / width)
    order = np.arange(rows * width).reshape(rows, width)
    return [(start <= order) & (order < stop) for start, stop in spans]


def _pair(shared: int, union: int, width: int, *, nested: bool = False) -> list[Array]:
    shared = min(max(shared, 0), union)
    start = 0 if nested and shared else (union - shared + 1) // 2
    return _runs([(0, start + shared), (start, union)], width)


def _chain(limit: float, length: int, links: int, width: int) -> list[Array]:
    """Each overlaps its neighbours beyond the threshold, and where possible no other."""
    step = max(int(length * (0.95 - limit) / (1.05 + limit)), 1)
    return _runs([(link * step, link * step + length) for link in range(links)], width)


def probes(space: Space) -> Iterator[Case]:
    def probe(
        masks: Sequence[Array],
        scores: Sequence[float] = (0.875, 0.75, 0.625),
        wanted: float = 0.5,
    ) -> Case:
        return _case(masks, scores, cases.nearest(space, "iou_threshold", wanted), space)

    limit = cases.nearest(space, "iou_threshold", 0.5)
    apart = _runs([(0, 4), (4, 8), (8, 12)], 6)
    yield probe([*apart, *apart[:2]], (0.75, 0.875, 0.625, 0.5625, 0.53125))
    # Smoothing moves an IoU off the threshold on the smallest masks, and not on large ones.
    shared, union = Fraction(limit).limit_denominator(64).as_integer_ratio()
    for zoom in (1, 64):
        yield probe(_pair(shared * zoom, union * zoom, 16))
    for pixels in (-1, 1):
        yield probe(_pair(shared * 8 + pixels, union * 8, 8))
    yield probe(_pair(1, 1, 1), wanted=1)
    yield probe(_pair(0, 2, 2), wanted=0)
    yield probe(_pair(1, 16, 4, nested=True))
    yield probe([np.zeros((2, 2), bool)] * 2)
    yield probe(_chain(limit, 32, 3, 8))
    yield probe([apart[0]] * 3, (0.75, 0.75, 0.75))
    yield probe([])


def _motif(source: Source, space: Space, limit: float) -> list[Array]:
    kind, width = source.choice(("painted", "pair", "chain", "woven")), source.integer(2, 8)
    if kind == "painted":
        return source.several(mask_sets.painter(source)[0], 1, 4, 0.6)
    if kind == "chain":
        return _chain(limit, source.choice((8, 13, 32)), source.integer(3, 4), width)
    if kind == "woven":  # their boxes are equal or nearly so, and they share no pixel
        squares = np.indices((3, width)).sum(axis=0) % 2
        return [squares == 0, squares == 1]
    # One pixel more or less must outweigh the dtype's rounding.
    union = min(source.choice((4, 8, 16, 32, 256, 1024)), 2 ** (space.dtype.real.bits - 4))
    shared = round(limit * union) + source.choice((0, 0, 1, -1))
    return _pair(shared, union, max(width, math.isqrt(union)), nested=source.chance(0.3))


def build(source: Source, space: Space) -> Case:
    limit, score = cases.iou_threshold(source, space), cases.scorer(source, space)

    def scored(source: Source) -> list[tuple[Array, float]]:
        masks, lead = _motif(source, space, limit), source.choice((0, 1, 8))
        scores = [score(source) for _ in masks]
        if not source.chance(0.25):
            scores.sort(reverse=True)
        moved = [np.pad(mask, ((lead, 0), (0, 0))) for mask in masks]
        return [*zip(moved, scores, strict=True)][:: -1 if source.chance(0.5) else 1]

    motifs = source.several(scored, 0 if source.chance(0.05) else 1, 3, more=0.3)
    items = [item for motif in motifs for item in motif]
    return _case([mask for mask, _ in items], [score for _, score in items], limit, space)


def build_large(source: RandomSource, space: Space) -> Iterator[Case]:
    limit, side = cases.nearest(space, "iou_threshold", 0.5), space["max_side"]

    def scored(masks: Sequence[Array]) -> Case:
        scores = np.linspace(space["min_score"], space["max_score"], len(masks))
        return _case(masks, source.bulk().permutation(scores).tolist(), limit, space)

    for count in space.large_counts("masks"):
        yield scored(mask_sets.blobs(source, count, 12, 17, 0.3))
    # Nearly all are kept, and the last twins come after any cap.
    most = space["max_masks"]
    yield scored(_runs([(start, start + 1) for start in (*range(most - 1), max(most - 2, 0))], 20))
    # Counts that a narrow type rounds or wraps: just under 2^12 and 2^16, then a whole image.
    for width in (min(side, 63), min(side, 251), side):
        for pixels in (-2, 2):
            yield scored(_pair(round(limit * width**2) + pixels, width**2, width))
    yield scored(_pair(side**2, side**2, side))
    # Thin lines, which resizing loses or merges.
    yield scored([np.eye(side, k=shift, dtype=bool) for shift in (1, 1, 0, 2)])


def labels(source: Source, space: Space, case: Case) -> list[int]:
    lowest = source.choice((0, 0, 78, 255))
    # Empty masks stay in one class, where they show whether they suppress each other.
    return [lowest + source.choice((0, 0, 1)) * int(np.any(mask)) for mask in case["masks"]]
