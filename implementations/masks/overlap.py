"""Pairwise IoU and Dice of binary masks, as tensors or NumPy arrays."""

from typing import Any

from detspec.implementations import _arrays
from detspec.implementations._arrays import ArrayOrTensor, for_kernel, is_double, working_type
from detspec.implementations._checks import check_shapes
from detspec.implementations.masks import _overlap_cpu
from detspec.implementations.masks._reading import type_name

__all__ = ["dice", "mask_iou"]


def _bytes(name: str, masks: Any) -> Any:
    """One byte a pixel, which is 0 for background. uint8 needs no conversion."""
    working_type(name, masks.dtype)
    return for_kernel(masks, "uint8" if type_name(masks.dtype) == "uint8" else "bool")


def _counts(masks1: Any, masks2: Any) -> tuple[Any, Any]:
    """|A n B| and |A| + |B|, as exact (N, M) matrices of integers."""
    check_shapes(masks1=(masks1, ("N", "H", "W")), masks2=(masks2, ("M", "H", "W")))
    backend: Any = _overlap_cpu
    if _arrays.on_cuda(masks1):
        from detspec.implementations.masks import _overlap_cuda

        backend = _overlap_cuda
    shared, areas1, areas2 = backend.count(_bytes("masks1", masks1), _bytes("masks2", masks2))
    return shared, areas1[:, None] + areas2


def _ratio(numerator: Any, divisor: Any, masks1: ArrayOrTensor, masks2: Any) -> ArrayOrTensor:
    double = is_double(masks1.dtype) or is_double(masks2.dtype)
    ratio = for_kernel(numerator, "float64") / (divisor + (divisor == 0))
    return _arrays.like(for_kernel(ratio, "float64" if double else "float32"), masks1)


def mask_iou(masks1: ArrayOrTensor, masks2: ArrayOrTensor) -> ArrayOrTensor:
    """The (N, M) IoU of (N, H, W) and (M, H, W) masks. Two empty masks score 0.

    Any value but 0 is foreground, NaN and infinity too. The result is float32, or float64 if a
    mask is.
    """
    shared, total = _counts(masks1, masks2)
    return _ratio(shared, total - shared, masks1, masks2)


def dice(masks1: ArrayOrTensor, masks2: ArrayOrTensor) -> ArrayOrTensor:
    """The (N, M) Dice score of two sets of masks, which are read as `mask_iou` reads them."""
    shared, total = _counts(masks1, masks2)
    return _ratio(2 * shared, total, masks1, masks2)
