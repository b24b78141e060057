"""Soft-NMS, of tensors or NumPy arrays."""

from typing import Any

from detspec.implementations import _arrays
from detspec.implementations._arrays import ArrayOrTensor, for_kernel, is_double, working_type
from detspec.implementations._checks import check_range, check_shapes
from detspec.implementations.suppression import _soft_cpu

__all__ = ["linear_soft_nms", "soft_nms"]


def soft_nms(
    boxes: ArrayOrTensor, scores: ArrayOrTensor, sigma: float = 0.5, score_threshold: float = 0.001
) -> tuple[ArrayOrTensor, ArrayOrTensor]:
    """The indices and decayed scores that stay above `score_threshold`, by falling score.

    Each pick multiplies the other scores by exp(-IoU^2 / sigma). Of equal scores the first is
    picked. A NaN score never passes, and an infinite one counts as the largest finite number. A
    pair whose IoU is NaN does not overlap. The scores carry no gradient.
    """
    if not sigma > 0:
        raise ValueError(f"sigma must be positive, not {sigma}")
    return _pick_and_decay(boxes, scores, score_threshold, gaussian=True, parameter=sigma)


def linear_soft_nms(
    boxes: ArrayOrTensor,
    scores: ArrayOrTensor,
    iou_threshold: float = 0.3,
    score_threshold: float = 0.001,
) -> tuple[ArrayOrTensor, ArrayOrTensor]:
    """As `soft_nms`, but the factor is 1 - IoU where the IoU exceeds `iou_threshold`."""
    check_range("iou_threshold", iou_threshold, 0, 1)
    return _pick_and_decay(boxes, scores, score_threshold, gaussian=False, parameter=iou_threshold)


@_arrays.untraced
def _pick_and_decay(
    boxes: ArrayOrTensor,
    scores: ArrayOrTensor,
    score_threshold: float,
    *,
    gaussian: bool,
    parameter: float,
) -> tuple[ArrayOrTensor, ArrayOrTensor]:
    check_shapes(boxes=(boxes, ("N", 4)), scores=(scores, ("N",)))
    check_range("score_threshold", score_threshold, 0)
    working_type("boxes", boxes.dtype)
    working_type("scores", scores.dtype)
    dtype = "float64" if is_double(boxes.dtype) or is_double(scores.dtype) else "float32"
    backend: Any = _soft_cpu
    if _arrays.on_cuda(boxes):
        from detspec.implementations.suppression import _soft_cuda

        backend = _soft_cuda
    picks, decayed = backend.pick_and_decay(
        for_kernel(boxes, dtype), for_kernel(scores, dtype), score_threshold, gaussian, parameter
    )
    return _arrays.like(picks, boxes), _arrays.like(decayed, boxes)
