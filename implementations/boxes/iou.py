"""Pairwise intersection over union, of tensors or NumPy arrays."""

from functools import cache
from typing import Any, cast

from detspec.implementations import _arrays
from detspec.implementations._arrays import (
    ArrayOrTensor,
    for_kernel,
    is_double,
    needs_gradient,
    working_type,
)
from detspec.implementations._checks import check_shapes
from detspec.implementations.boxes import _iou_cpu

__all__ = ["box_iou"]


def box_iou(boxes1: ArrayOrTensor, boxes2: ArrayOrTensor) -> ArrayOrTensor:
    """The (N, M) IoU of corner boxes (N, 4) and (M, 4): float64 if either is, else float32.

    It is differentiable. A box that has no area or is inverted has IoU 0 with every finite box,
    itself included. A NaN coordinate gives NaN, and an infinite one gives 0 or NaN.
    """
    check_shapes(boxes1=(boxes1, ("N", 4)), boxes2=(boxes2, ("M", 4)))
    compiling = _arrays.compiling()  # the compiler warns of every cached function that it meets
    working, returned = (_types if compiling else _cached_types)(boxes1.dtype, boxes2.dtype)
    if compiling or needs_gradient(boxes1) or needs_gradient(boxes2):
        return cast(ArrayOrTensor, _in_pytorch(boxes1, boxes2, working, returned))
    backend: Any = _iou_cpu
    if _arrays.on_cuda(boxes1):
        from detspec.implementations.boxes import _iou_cuda

        backend = _iou_cuda
    matrix = backend.pairwise_iou(
        for_kernel(boxes1, working), for_kernel(boxes2, working), returned
    )
    return _arrays.like(matrix, boxes1)


def _types(first: Any, second: Any) -> tuple[str, str]:
    """The type to compute in, and the type to return."""
    working = list(map(working_type.__wrapped__, ("boxes1", "boxes2"), (first, second)))
    returned = "float64" if any(map(is_double.__wrapped__, (first, second))) else "float32"
    return "float64" if "float64" in working else "float32", returned


_cached_types = cache(_types)


def _in_pytorch(boxes1: Any, boxes2: Any, working: str, returned: str) -> Any:
    """The kernels' arithmetic, in operators that autograd and the compiler know."""
    import torch

    # PyTorch vectorises only along the last axis.
    first, second = (
        boxes.to(getattr(torch, working)).t().contiguous() for boxes in (boxes1, boxes2)
    )
    (low1, high1), (low2, high2) = first.unsqueeze(2).chunk(2), second.unsqueeze(1).chunk(2)
    shared = torch.mul(*(high1.minimum(high2) - low1.maximum(low2)).clamp(min=0).unbind())
    joint = torch.mul(*(high1 - low1).unbind()) + torch.mul(*(high2 - low2).unbind()) - shared
    return (shared / (joint + joint.logical_not())).to(getattr(torch, returned))
