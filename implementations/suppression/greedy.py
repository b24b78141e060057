"""Greedy non-maximum suppression, of tensors or NumPy arrays."""

from functools import lru_cache
from typing import Any

import numpy as np

from detspec.implementations import _arrays
from detspec.implementations._arrays import ArrayOrTensor, for_kernel, working_type
from detspec.implementations._checks import check_count, check_range, check_shapes
from detspec.implementations.suppression import _greedy_cpu

__all__ = ["batched_nms", "nms"]

_MOST_BOXES = 2**31 - 1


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
    sizes = [_box_count(boxes, scores)]
    return keep_by_image(boxes, scores, None, sizes, iou_threshold, max_detections)[0]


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
    sizes = [_box_count(boxes, scores)]
    _box_count(boxes, idxs, "idxs")
    working_type("idxs", idxs.dtype)
    return keep_by_image(boxes, scores, idxs, sizes, iou_threshold, max_detections)[0]


def _box_count(boxes: Any, column: Any, name: str = "scores") -> int:
    """Checks both shapes. The full check, which words the error, takes as long as a small NMS."""
    try:
        count, corners = boxes.shape
        if corners == 4 and column.shape == (count,) and column.device == boxes.device:
            return int(count)
    except (AttributeError, ValueError):
        pass
    check_shapes(boxes=(boxes, ("N", 4)), **{name: (column, ("N",))})
    return len(boxes)


def keep_by_image(
    boxes: ArrayOrTensor,
    scores: ArrayOrTensor,
    labels: ArrayOrTensor | None,
    sizes: list[int],
    iou_threshold: float,
    max_detections: int | None,
) -> tuple[ArrayOrTensor, list[int]]:
    """NMS of images laid end to end, with `sizes` boxes each: the kept rows, and their counts."""
    box_type, score_type, limit = _arithmetic(boxes.dtype, scores.dtype, float(iou_threshold))
    cap = max(sizes)
    if cap > _MOST_BOXES:
        raise ValueError(f"boxes must have at most {_MOST_BOXES} rows, not {cap}")
    if max_detections is not None:
        cap = min(cap, check_count("max_detections", max_detections))
    backend: Any = _greedy_cpu
    if _arrays.on_cuda(boxes):
        from detspec.implementations.suppression import _greedy_cuda

        backend = _greedy_cuda
    classes = None if labels is None else for_kernel(labels, "int64")
    kept, counts = backend.suppress(
        for_kernel(boxes, box_type), for_kernel(scores, score_type), classes, sizes, limit, cap
    )
    return _arrays.like(kept, boxes), counts


@lru_cache
def _arithmetic(box_dtype: Any, score_dtype: Any, iou_threshold: float) -> tuple[str, str, float]:
    """The types to compute in, and the threshold rounded down: an IoU is above both or neither."""
    check_range("iou_threshold", iou_threshold, 0, 1)
    box_type = working_type("boxes", box_dtype)
    nearest = np.array(iou_threshold, box_type)
    limit = np.nextafter(nearest, -1) if float(nearest) > iou_threshold else nearest
    return box_type, working_type("scores", score_dtype), float(limit)
