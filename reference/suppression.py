"""Greedy non-maximum suppression."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

from detspec.reference.boxes import Box, iou
from detspec.reference.numbers import Real, exact

__all__ = ["Overlap", "batched_nms", "nms"]

Comparison: TypeAlias = Literal[">", ">="]


def passes(value: Real, comparison: Comparison, threshold: Real) -> bool:
    return bool(value > threshold if comparison == ">" else value >= threshold)


def by_falling_score(scores: Sequence[Real]) -> list[int]:
    """Indices from the best score to the worst. Of equal scores, the lowest index is first."""
    return sorted(range(len(scores)), key=lambda index: -scores[index])


@dataclass(frozen=True)
class Overlap:
    """When two boxes count as the same object."""

    iou_cmp: Comparison = ">"
    pixel_offset: int = 0
    empty_pair: int = 0

    def holds(self, a: Box, b: Box, iou_threshold: Real) -> bool:
        value = iou(a, b, self.pixel_offset, empty_pair=self.empty_pair)
        return passes(value, self.iou_cmp, iou_threshold)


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
    boxes, scores, labels, iou_threshold = map(exact, (boxes, scores, labels, iou_threshold))
    kept: list[int] = []
    for index in by_falling_score(scores):
        rivals = (boxes[other] for other in kept if labels[other] == labels[index])
        if not any(overlap.holds(rival, boxes[index], iou_threshold) for rival in rivals):
            kept.append(index)
    return kept


def nms(
    boxes: Sequence[Box],
    scores: Sequence[Real],
    iou_threshold: Real,
    *,
    overlap: Overlap = USUAL_OVERLAP,
) -> list[int]:
    """Suppression within a single class."""
    return batched_nms(boxes, scores, [0] * len(boxes), iou_threshold, overlap=overlap)
