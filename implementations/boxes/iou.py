"""Pairwise intersection over union, of tensors or NumPy arrays."""

import sys
from functools import cache
from typing import Any, cast

from detspec.implementations import _arrays
from detspec.implementations._arrays import ArrayOrTensor, for_kernel, working_type
from detspec.implementations._checks import check_shapes
from detspec.implementations.boxes import _iou_cpu

__all__ = ["box_iou"]


def box_iou(boxes1: ArrayOrTensor, boxes2: ArrayOrTensor) -> ArrayOrTensor:
    """The (N, M) IoU of corner boxes (N, 4) and (M, 4): float64 if either is, else float32.

    It is differentiable. A box that has no area or is inverted has IoU 0 with every finite box,
    itself included. A NaN coordinate gives NaN, and an infinite one gives 0 or NaN.
    """
    check_shapes(boxes1=(boxes1, ("N", 4)), boxes2=(boxes2, ("M", 4)))
    types = working_type("boxes1", boxes1.dtype), working_type("boxes2", boxes2.dtype)
    working = "float64" if "float64" in types else "float32"
    returned = "float64" if _is_double(boxes1.dtype) or _is_double(boxes2.dtype) else "float32"
    if _needs_gradient(boxes1) or _needs_gradient(boxes2):
        return cast(ArrayOrTensor, _differentiable(boxes1, boxes2, working, returned))
    backend: Any = _iou_cpu
    if _arrays.on_cuda(boxes1):
        from detspec.implementations.boxes import _iou_cuda

        backend = _iou_cuda
    matrix = backend.pairwise_iou(
        for_kernel(boxes1, working), for_kernel(boxes2, working), returned
    )
    return _arrays.like(matrix, boxes1)


@cache
def _is_double(dtype: Any) -> bool:
    return dtype.itemsize >= 8 and "float" in getattr(dtype, "name", str(dtype))


def _needs_gradient(boxes: Any) -> bool:
    return getattr(boxes, "requires_grad", False) and sys.modules["torch"].is_grad_enabled()


def _differentiable(boxes1: Any, boxes2: Any, working: str, returned: str) -> Any:
    """The kernels' arithmetic, in operators that autograd knows."""
    import torch

    def area(sides: torch.Tensor) -> torch.Tensor:
        return sides[..., 0] * sides[..., 1]

    low1, high1 = boxes1.to(getattr(torch, working))[:, None].split(2, dim=-1)
    low2, high2 = boxes2.to(getattr(torch, working))[None].split(2, dim=-1)
    shared = area((torch.minimum(high1, high2) - torch.maximum(low1, low2)).clamp(min=0))
    joint = area(high1 - low1) + area(high2 - low2) - shared
    return (shared / joint.masked_fill(joint == 0, 1)).to(getattr(torch, returned))
