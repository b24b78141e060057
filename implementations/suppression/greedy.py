"""Greedy non-maximum suppression, of tensors or NumPy arrays."""

import sys
from functools import lru_cache
from typing import Any, cast

import numpy as np

from detspec.implementations import _arrays
from detspec.implementations._arrays import ArrayOrTensor, for_kernel, working_type
from detspec.implementations._checks import check_count, check_range, check_shapes
from detspec.implementations.suppression import _greedy_cpu

__all__ = ["batched_nms", "nms"]

_MOST_BOXES = 2**31 - 1
_INT64 = np.dtype(np.int64)


def nms(
    boxes: ArrayOrTensor,
    scores: ArrayOrTensor,
    iou_threshold: float,
    *,
    max_detections: int | None = None,
) -> ArrayOrTensor:
    """The int64 indices of the kept corner boxes (N, 4), by falling score, then by index.

    A box is dropped if its `box_iou` with a kept box is above `iou_threshold`. The search stops
    once `max_detections` are kept. A NaN score ranks above every number. A box that has no area,
    is inverted, or holds NaN or infinity is always kept and suppresses nothing.
    """
    return keep(boxes, scores, None, iou_threshold, max_detections)


def batched_nms(
    boxes: ArrayOrTensor,
    scores: ArrayOrTensor,
    idxs: ArrayOrTensor,
    iou_threshold: float,
    *,
    max_detections: int | None = None,
) -> ArrayOrTensor:
    """`nms` in which only boxes of one class suppress each other.

    `idxs` holds each box's class, a whole number of any size, sign and dtype.
    """
    if idxs is None:
        raise TypeError("idxs must be an array, not NoneType")
    return keep(boxes, scores, idxs, iou_threshold, max_detections)


def keep(
    boxes: ArrayOrTensor,
    scores: ArrayOrTensor,
    labels: ArrayOrTensor | None,
    iou_threshold: float,
    max_detections: int | None,
) -> ArrayOrTensor:
    """NMS of one image, class by class if there are `labels`."""
    kept: Any
    if type(boxes) is not np.ndarray and _arrays.compiling():
        from detspec.implementations.suppression._operators import keep_operator

        kept = keep_operator(boxes, scores, labels, iou_threshold, max_detections)
        return cast(ArrayOrTensor, kept)
    # Any further step would show in the time of a small NMS, so the usual call takes a short cut.
    if (arrays := _usual_arrays(boxes, scores, labels)) is not None:
        corners, values, numbers = arrays
        cap = capped(len(values), max_detections)
        box_type, score_type, limit = arithmetic(corners.dtype, values.dtype, float(iou_threshold))
        kept = _greedy_cpu.keep(
            np.ascontiguousarray(corners, box_type),
            np.ascontiguousarray(values, score_type),
            None if numbers is None else np.ascontiguousarray(numbers),
            limit,
            cap,
        )
        kept = kept if corners is boxes else sys.modules["torch"].from_numpy(kept)
        return cast(ArrayOrTensor, kept)
    given = {} if labels is None else {"idxs": (labels, ("N",))}
    check_shapes(boxes=(boxes, ("N", 4)), scores=(scores, ("N",)), **given)
    return keep_by_image(boxes, scores, labels, [len(boxes)], iou_threshold, max_detections)[0]


def _usual_arrays(boxes: Any, scores: Any, labels: Any) -> tuple[Any, Any, Any] | None:
    """NumPy views of arguments that have them and the right shapes, if any labels are int64."""
    try:
        if type(boxes) is not np.ndarray:
            if _arrays.on_cuda(boxes):
                return None
            boxes, scores = boxes.numpy(), scores.numpy()
            labels = None if labels is None else labels.numpy()
        count, corners = boxes.shape
        fits = corners == 4 and type(scores) is np.ndarray and scores.shape == (count,)
        if fits and (labels is None or (labels.shape == (count,) and labels.dtype is _INT64)):
            return boxes, scores, labels
    except (AttributeError, TypeError, ValueError, RuntimeError):
        pass
    return None


def keep_by_image(
    boxes: ArrayOrTensor,
    scores: ArrayOrTensor,
    labels: ArrayOrTensor | None,
    sizes: list[int],
    iou_threshold: float,
    max_detections: int | None,
) -> tuple[ArrayOrTensor, list[int]]:
    """NMS of images laid end to end, with `sizes` boxes each: the kept rows, and their counts."""
    cap = capped(max(sizes), max_detections)
    box_type, score_type, limit = arithmetic(boxes.dtype, scores.dtype, float(iou_threshold))
    arrays = for_kernel(boxes, box_type), for_kernel(scores, score_type), classes(labels)
    backend: Any = _greedy_cpu
    if _arrays.on_cuda(boxes):
        from detspec.implementations.suppression import _greedy_cuda

        backend = _greedy_cuda
    kept, counts = backend.keep_by_image(*arrays, sizes, limit, cap)
    return _arrays.like(kept, boxes), counts


def capped(count: int, max_detections: int | None) -> int:
    """The most that an image of `count` boxes can keep."""
    if count > _MOST_BOXES:
        raise ValueError(f"boxes must have at most {_MOST_BOXES} rows, not {count}")
    if max_detections is None:
        return count
    return min(count, check_count("max_detections", max_detections))


def classes(labels: Any) -> Any:
    """The labels, if any, as the kernels take them."""
    if labels is None:
        return None
    working_type("idxs", labels.dtype)
    return for_kernel(labels, "int64")


@lru_cache
def arithmetic(box_dtype: Any, score_dtype: Any, iou_threshold: float) -> tuple[str, str, float]:
    """The types to compute in, and the threshold rounded down: an IoU is above both or neither."""
    check_range("iou_threshold", iou_threshold, 0, 1)
    box_type, score_type = working_type("boxes", box_dtype), working_type("scores", score_dtype)
    nearest = np.array(iou_threshold, box_type)
    limit = np.nextafter(nearest, -1) if float(nearest) > iou_threshold else nearest
    # Scores narrower than the boxes would need one more kernel to be compiled.
    return box_type, box_type if box_type == "float64" else score_type, float(limit)
