"""Scores of label maps. A batch of maps is images of rows of labels. None stands for 0/0."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal

from detspec.reference.masks import Ratio, dice_ratio, iou_ratio

__all__ = ["Averaging", "class_scores", "confusion_matrix", "mean_dice", "mean_iou"]

type Maps = Sequence[Sequence[Sequence[int]]]
type Score = Fraction | None


@dataclass(frozen=True)
class Averaging:
    """What the definition of the mean leaves open."""

    aggregation: Literal["pooled", "images", "classes", "pairs"] = "pooled"
    """Pool all pixels; or score each image alone, and take the outer mean over these."""
    absent_class: Literal["skipped", 0, 1] = "skipped"
    """The score of a class that neither map has."""
    truth_empty: Literal["skipped", 0] = 0
    """The score of a class that only the prediction has."""
    ignored_class: Literal["skipped", "scored"] = "skipped"
    """What becomes of the class that `ignore_index` names."""


USUAL = Averaging()


def confusion_matrix(
    predictions: Maps, targets: Maps, num_classes: int, *, ignore_index: int | None = None
) -> list[list[int]]:
    """Entry (t, p) counts the pixels of true class t, unless t is ignored, predicted as p."""
    matrix = [[0] * num_classes for _ in range(num_classes)]
    for images in zip(targets, predictions, strict=True):
        for rows in zip(*images, strict=True):
            for true, predicted in zip(*rows, strict=True):
                if true != ignore_index:
                    matrix[int(true)][int(predicted)] += 1
    return matrix


def mean(scores: Iterable[Score]) -> Score:
    """Of those that are not None."""
    scored = [score for score in scores if score is not None]
    return sum(scored, Fraction(0)) / len(scored) if scored else None


def _table(
    ratio: Ratio, maps: tuple[Maps, Maps], classes: int, ignored: int | None, averaging: Averaging
) -> list[list[Score]]:
    """Each class's score: one row for each image, or a single row for the pooled pixels."""

    def score(matrix: list[list[int]], k: int) -> Score:
        true, predicted = sum(matrix[k]), sum(row[k] for row in matrix)
        if k == ignored and averaging.ignored_class == "skipped":
            return None
        if true == 0:
            value = averaging.truth_empty if predicted else averaging.absent_class
            return None if value == "skipped" else Fraction(value)
        return Fraction(*ratio(matrix[k][k], predicted, true))

    alone = [([prediction], [target]) for prediction, target in zip(*maps, strict=True)]
    groups: Sequence[tuple[Maps, Maps]] = [maps] if averaging.aggregation == "pooled" else alone
    matrices = (confusion_matrix(*group, classes, ignore_index=ignored) for group in groups)
    return [[score(matrix, k) for k in range(classes)] for matrix in matrices]


def class_scores(
    predictions: Maps,
    targets: Maps,
    num_classes: int,
    *,
    ignore_index: int | None = None,
    averaging: Averaging = USUAL,
    ratio: Ratio = iou_ratio,
) -> list[Score]:
    """Each class's IoU, TP / (TP + FP + FN), or another ratio of those counts."""
    table = _table(ratio, (predictions, targets), num_classes, ignore_index, averaging)
    return [mean(column) for column in zip(*table, strict=True)]


def mean_score(
    ratio: Ratio, maps: tuple[Maps, Maps], classes: int, ignored: int | None, averaging: Averaging
) -> Score:
    table = _table(ratio, maps, classes, ignored, averaging)
    if averaging.aggregation == "images":
        return mean(map(mean, table))
    if averaging.aggregation == "classes":
        return mean(map(mean, zip(*table, strict=True)))
    return mean(score for row in table for score in row)


def mean_iou(
    predictions: Maps,
    targets: Maps,
    num_classes: int,
    *,
    ignore_index: int | None = None,
    averaging: Averaging = USUAL,
) -> Score:
    """The mean over classes of TP / (TP + FP + FN)."""
    return mean_score(iou_ratio, (predictions, targets), num_classes, ignore_index, averaging)


def mean_dice(
    predictions: Maps,
    targets: Maps,
    num_classes: int,
    *,
    ignore_index: int | None = None,
    averaging: Averaging = USUAL,
) -> Score:
    """The mean over classes of 2 TP / (2 TP + FP + FN)."""
    return mean_score(dice_ratio, (predictions, targets), num_classes, ignore_index, averaging)
