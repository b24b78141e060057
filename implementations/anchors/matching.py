"""Matching anchors to objects, of tensors or NumPy arrays."""

import sys
from typing import Any, cast

import numpy as np

from detspec.implementations import _arrays
from detspec.implementations._arrays import ArrayOrTensor, for_kernel, is_double, like, working_type
from detspec.implementations._checks import check_range, check_shapes
from detspec.implementations.anchors import _matching_cpu
from detspec.implementations.anchors._labels import BACKGROUND, IGNORED
from detspec.implementations.boxes.iou import box_iou

__all__ = ["match_anchors", "match_boxes"]


def _checked(
    high_threshold: float, low_threshold: float, rescue: bool
) -> tuple[float, float, bool]:
    check_range("high_threshold", high_threshold, 0, 1)
    check_range("low_threshold", low_threshold, 0, high_threshold)
    return float(high_threshold), float(low_threshold), bool(rescue)


def _all_background(count: int, given: Any) -> Any:
    library = np if isinstance(given, np.ndarray) else sys.modules["torch"]
    return library.full((count,), BACKGROUND, device=given.device)


def match_anchors(
    ious: ArrayOrTensor,
    high_threshold: float,
    low_threshold: float,
    allow_low_quality_matches: bool = True,
) -> ArrayOrTensor:
    """Per anchor (column), its best object (row), -1 for background or -2 for ignored.

    With `allow_low_quality_matches`, every anchor that is best for some object is positive too,
    unless that object overlaps no anchor at all. NaN counts as no overlap, and infinity as the
    largest number.
    """
    check_shapes(ious=(ious, ("objects", "anchors")))
    settings = _checked(high_threshold, low_threshold, allow_low_quality_matches)
    if 0 in ious.shape:
        return cast(ArrayOrTensor, _all_background(ious.shape[1], ious))
    if _arrays.compiling() or _arrays.on_cuda(ious):
        return cast(ArrayOrTensor, _in_pytorch(ious, *settings))
    matrix = for_kernel(ious, "float64" if is_double(ious.dtype) else "float32")
    return like(_matching_cpu.match_matrix(matrix, *settings), ious)


def _in_pytorch(ious: Any, high: float, low: float, rescue: bool) -> Any:
    import torch

    ious = (ious if ious.dtype == torch.float64 else ious.float()).nan_to_num()
    best, objects = ious.max(dim=0)
    positive = best >= high
    if rescue:
        reach = ious.amax(dim=1, keepdim=True)
        positive |= (ious == reach.where(reach > 0, torch.nan)).any(dim=0)
    return objects.where(positive, torch.where(best < low, BACKGROUND, IGNORED))


def match_boxes(
    boxes: ArrayOrTensor,
    anchors: ArrayOrTensor,
    high_threshold: float,
    low_threshold: float,
    allow_low_quality_matches: bool = True,
) -> ArrayOrTensor:
    """`match_anchors(box_iou(boxes, anchors), ...)`, without storing the matrix.

    It is stored after all inside `torch.compile`, and for integers of more than 16 bits.
    """
    check_shapes(boxes=(boxes, ("objects", 4)), anchors=(anchors, ("anchors", 4)))
    settings = _checked(high_threshold, low_threshold, allow_low_quality_matches)
    if len(boxes) == 0 or len(anchors) == 0:
        return cast(ArrayOrTensor, _all_background(len(anchors), anchors))
    dtype = None if _arrays.compiling() else _one_format(boxes.dtype, anchors.dtype)
    if dtype is None:
        return match_anchors(box_iou(boxes, anchors), *settings)
    backend: Any = _matching_cpu
    if _arrays.on_cuda(anchors):
        from detspec.implementations.anchors import _matching_cuda

        backend = _matching_cuda
    labels = backend.match_boxes(for_kernel(boxes, dtype), for_kernel(anchors, dtype), *settings)
    return like(labels, anchors)


def _one_format(boxes: Any, anchors: Any) -> str | None:
    """The format that `box_iou` computes in and returns, unless those are two."""
    if is_double(boxes) or is_double(anchors):
        return "float64"
    working = working_type("boxes", boxes), working_type("anchors", anchors)
    return None if "float64" in working else "float32"
