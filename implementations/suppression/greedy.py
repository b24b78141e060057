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
    check_shapes(boxes=(boxes, ("N", 4)), scores=(scores, ("N",)))
    return keep_by_image(boxes, scores, None, [boxes.shape[0]], iou_threshold, max_detections)[0]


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
    check_shapes(boxes=(boxes, ("N", 4)), scores=(scores, ("N",)), idxs=(idxs, ("N",)))
    working_type("idxs", idxs.dtype)
    return keep_by_image(boxes, scores, idxs, [boxes.shape[0]], iou_threshold, max_detections)[0]


def keep_by_image(
    boxes: ArrayOrTensor,
    scores: ArrayOrTensor,
    labels: ArrayOrTensor | None,
    sizes: list[int],
    iou_threshold: float,
    max_detections: int | None,
) -> tuple[ArrayOrTensor, list[int]]:
    """NMS of images laid end to end, with `sizes` boxes each: the kept rows, and their counts."""
    check_range("iou_threshold", iou_threshold, 0, 1)
    cap = max(sizes) if sizes else 0
    check_range("the number of boxes", cap, 0, _MOST_BOXES)
    if max_detections is not None:
        cap = min(cap, check_count("max_detections", max_detections))
    backend: Any = _greedy_cpu
    if _arrays.on_cuda(boxes):
        from detspec.implementations.suppression import _greedy_cuda

        backend = _greedy_cuda
    dtype = working_type("boxes", boxes.dtype)
    kept, counts = backend.suppress(
        for_kernel(boxes, dtype),
        for_kernel(scores, working_type("scores", scores.dtype)),
        None if labels is None else for_kernel(labels, "int64"),
        sizes,
        _rounded_down(float(iou_threshold), dtype),
        cap,
    )
    return _arrays.like(kept, boxes), counts


@lru_cache
def _rounded_down(threshold: float, dtype: str) -> float:
    """A number of this type is above the result exactly if it is above `threshold`."""
    nearest = np.array(threshold, dtype)
    return float(np.nextafter(nearest, -1) if float(nearest) > threshold else nearest)
