"""Non-maximum suppression: greedy, which drops boxes, and soft, which lowers their scores."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from detspec.reference.boxes import Box, iou
from detspec.reference.numbers import Real, exact, exp

__all__ = ["Overlap", "batched_nms", "linear_soft_nms", "nms", "soft_nms"]

type Comparison = Literal[">", ">="]


def passes(value: Real, comparison: Comparison, threshold: Real) -> bool:
    return bool(value > threshold if comparison == ">" else value >= threshold)


def by_falling_score(scores: Sequence[Real]) -> list[int]:
    """Indices from the best score to the worst. Of equal scores, the lowest index is first."""
    return sorted(range(len(scores)), key=lambda index: -scores[index])


def greedy(
    scores: Sequence[Real], labels: Sequence[int], overlaps: Callable[[int, int], bool]
) -> list[int]:
    """From the best score down, keep each index that no kept one of its class overlaps."""
    scores, labels = exact(scores), exact(labels)
    kept: list[int] = []
    for index in by_falling_score(scores):
        if not any(labels[rival] == labels[index] and overlaps(rival, index) for rival in kept):
            kept.append(index)
    return kept


@dataclass(frozen=True)
class Overlap:
    """When two boxes count as the same object."""

    iou_cmp: Comparison = ">"
    pixel_offset: int = 0
    empty_pair: int = 0

    def iou(self, a: Box, b: Box) -> Real:
        return iou(a, b, self.pixel_offset, empty_pair=self.empty_pair)

    def holds(self, a: Box, b: Box, iou_threshold: Real) -> bool:
        return passes(self.iou(a, b), self.iou_cmp, iou_threshold)


USUAL_OVERLAP = Overlap()


def batched_nms(
    boxes: Sequence[Box],
    scores: Sequence[Real],
    labels: Sequence[int],
    iou_threshold: Real,
    *,
    overlap: Overlap = USUAL_OVERLAP,
) -> list[int]:
    """From the best score down, keep each box that no kept box of its class overlaps."""
    boxes, iou_threshold = exact(boxes), exact(iou_threshold)
    return greedy(scores, labels, lambda a, b: overlap.holds(boxes[a], boxes[b], iou_threshold))


def nms(
    boxes: Sequence[Box],
    scores: Sequence[Real],
    iou_threshold: Real,
    *,
    overlap: Overlap = USUAL_OVERLAP,
) -> list[int]:
    """Suppression within a single class."""
    return batched_nms(boxes, scores, [0] * len(boxes), iou_threshold, overlap=overlap)


def gaussian_decay(overlap: Real, sigma: Real) -> Real:
    return exp(-(overlap * overlap) / sigma)


def linear_decay(overlap: Real) -> Real:
    return 1 - overlap


def _pick_and_decay(
    boxes: Sequence[Box],
    scores: Sequence[Real],
    decay: Callable[[Box, Box], Real],
    score_cmp: Comparison,
    score_threshold: Real,
) -> tuple[list[int], list[Real]]:
    """Pick the best box that is left, decay the others by their overlap with it, and repeat."""
    boxes, left = exact(boxes), dict(enumerate(exact(scores)))
    picked: dict[int, Real] = {}
    while left:
        best = max(left, key=lambda index: left[index])
        if not passes(left[best], score_cmp, exact(score_threshold)):
            break
        picked[best] = left.pop(best)
        left = {index: score * decay(boxes[best], boxes[index]) for index, score in left.items()}
    return list(picked), list(picked.values())


def soft_nms(
    boxes: Sequence[Box],
    scores: Sequence[Real],
    sigma: Real,
    score_threshold: Real,
    *,
    score_cmp: Comparison = ">",
    overlap: Overlap = USUAL_OVERLAP,
) -> tuple[list[int], list[Real]]:
    """Each pick multiplies the other scores by exp(-IoU^2 / sigma). Returns indices and scores."""

    def decay(a: Box, b: Box) -> Real:
        return gaussian_decay(overlap.iou(a, b), exact(sigma))

    return _pick_and_decay(boxes, scores, decay, score_cmp, score_threshold)


def linear_soft_nms(
    boxes: Sequence[Box],
    scores: Sequence[Real],
    iou_threshold: Real,
    score_threshold: Real,
    *,
    score_cmp: Comparison = ">",
    overlap: Overlap = USUAL_OVERLAP,
) -> tuple[list[int], list[Real]]:
    """Each pick multiplies by 1 - IoU the scores of the boxes that NMS would have dropped."""

    def decay(a: Box, b: Box) -> Real:
        return linear_decay(overlap.iou(a, b)) if overlap.holds(a, b, exact(iou_threshold)) else 1

    return _pick_and_decay(boxes, scores, decay, score_cmp, score_threshold)
