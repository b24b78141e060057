"""The confusion matrix of label maps, and the scores that are read from it."""

import operator
from typing import Any

import numpy as np

from detspec.implementations import _arrays
from detspec.implementations._arrays import ArrayOrTensor
from detspec.implementations._checks import check_count, check_range, check_shapes
from detspec.implementations.masks import _confusion_cpu
from detspec.implementations.masks._reading import label_type, labels_on_host

__all__ = ["class_dice", "class_iou", "confusion_matrix", "mean_dice", "mean_iou"]

MOST_CLASSES = 2**14


def confusion_matrix(
    predictions: ArrayOrTensor,
    targets: ArrayOrTensor,
    num_classes: int,
    *,
    ignore_index: int | None = None,
) -> ArrayOrTensor:
    """The int64 matrix whose entry (t, p) counts the pixels of true class t predicted as p.

    The label maps are integers of any one shape. A pixel whose true label is `ignore_index` is left
    out, whatever was predicted. Any other label outside 0 to `num_classes` - 1 is a ValueError.
    The matrices of several batches add up.
    """
    axes = tuple(f"size {axis}" for axis in range(getattr(targets, "ndim", 0)))
    check_shapes(targets=(targets, axes), predictions=(predictions, axes))
    classes = check_count("num_classes", num_classes)
    check_range("num_classes", classes, 1, MOST_CLASSES)
    ignored = None if ignore_index is None else operator.index(ignore_index)
    if _arrays.on_cuda(targets):
        counts = _count_on_device(predictions, targets, classes, ignored)
    else:
        counts = _confusion_cpu.count_pairs(
            labels_on_host("predictions", predictions).ravel(),
            labels_on_host("targets", targets).ravel(),
            classes,
            ignored,
        )
    if counts[-1]:
        raise ValueError(_out_of_range(predictions, targets, classes, ignored))
    return _arrays.like(counts[:-2].reshape(classes, classes), targets)


def _count_on_device(predictions: Any, targets: Any, classes: int, ignored: int | None) -> Any:
    """What `count_pairs` gives, in PyTorch."""
    label_type("predictions", predictions.dtype), label_type("targets", targets.dtype)
    predicted, true = predictions.flatten().long(), targets.flatten().long()
    known = (predicted >= 0) & (predicted < classes) & (true >= 0) & (true < classes)
    cells = (true * classes + predicted).where(known, classes**2 + 1)
    if ignored is not None:
        cells = cells.where(true != ignored, classes**2)
    return cells.bincount(minlength=classes**2 + 2)


def _out_of_range(predictions: Any, targets: Any, classes: int, ignored: int | None) -> str:
    maps = {"targets": targets, "predictions": predictions}
    maps = {name: labels_on_host(name, labels) for name, labels in maps.items()}
    counted = maps["targets"] != ignored
    wrong = {name: ((one < 0) | (one >= classes)) & counted for name, one in maps.items()}
    name = "targets" if wrong["targets"].any() else "predictions"
    place = np.unravel_index(wrong[name].argmax(), counted.shape)
    return (
        f"{name}[{', '.join(map(str, place))}] is {maps[name][place]}, but the classes are 0 to "
        f"{classes - 1}" + ("" if ignored is None else f", and only a true {ignored} is ignored")
    )


def class_iou(matrix: ArrayOrTensor, *, ignore_index: int | None = None) -> ArrayOrTensor:
    """Each class's float64 IoU, TP / (TP + FP + FN), from a confusion matrix.

    It is NaN for a class that neither map has, and for the class `ignore_index`.
    """
    shared, total = _counts(matrix, ignore_index)
    return _arrays.like(shared / (total - shared), matrix)


def class_dice(matrix: ArrayOrTensor, *, ignore_index: int | None = None) -> ArrayOrTensor:
    """Each class's Dice score, 2 TP / (2 TP + FP + FN), which is NaN where `class_iou` is."""
    shared, total = _counts(matrix, ignore_index)
    return _arrays.like(2 * shared / total, matrix)


def _counts(matrix: Any, ignore_index: int | None) -> tuple[Any, Any]:
    """TP and 2 TP + FP + FN, which is NaN for a class that has no score."""
    check_shapes(matrix=(matrix, ("K", "K")))
    counts = _arrays.for_kernel(matrix, "float64")
    total = counts.sum(0) + counts.sum(1)
    total[total == 0] = np.nan
    if ignore_index is not None and 0 <= ignore_index < len(total):
        total[ignore_index] = np.nan
    return counts.diagonal(), total


def mean_iou(
    predictions: ArrayOrTensor,
    targets: ArrayOrTensor,
    num_classes: int,
    *,
    ignore_index: int | None = None,
) -> float:
    """The mean of `class_iou` over the classes that have one, with all pixels pooled, or NaN."""
    matrix = confusion_matrix(predictions, targets, num_classes, ignore_index=ignore_index)
    return mean_of_scored(class_iou(matrix, ignore_index=ignore_index))


def mean_dice(
    predictions: ArrayOrTensor,
    targets: ArrayOrTensor,
    num_classes: int,
    *,
    ignore_index: int | None = None,
) -> float:
    """The mean of `class_dice`, taken as `mean_iou` is."""
    matrix = confusion_matrix(predictions, targets, num_classes, ignore_index=ignore_index)
    return mean_of_scored(class_dice(matrix, ignore_index=ignore_index))


def mean_of_scored(scores: Any) -> float:
    """The mean of the scores that are not NaN, or NaN if none is left."""
    scored = scores[scores >= 0]
    return float(scored.mean()) if len(scored) else np.nan
