"""Pairwise IoU and Dice of binary masks, as tensors or NumPy arrays."""

from collections.abc import Callable
from typing import Any, cast

from detspec.implementations import _arrays
from detspec.implementations._arrays import Array, ArrayOrTensor, is_double
from detspec.implementations._checks import check_shapes
from detspec.implementations.masks import _overlap_cpu
from detspec.implementations.masks._reading import as_bytes

__all__ = ["dice", "mask_iou"]


def _scores(masks1: Any, masks2: Any, weight: int, dtype: str = "float32") -> Any:
    """w |A n B| / (|A| + |B| - (2 - w) |A n B|), which is IoU for w = 1 and Dice for w = 2."""
    check_shapes(masks1=(masks1, ("N", "H", "W")), masks2=(masks2, ("M", "H", "W")))
    compiling = _arrays.compiling()  # the compiler warns of every cached function that it meets
    double = is_double.__wrapped__ if compiling else is_double
    dtype = "float64" if double(masks1.dtype) or double(masks2.dtype) else dtype
    if compiling:
        first, second = masks1.flatten(1).bool().double(), masks2.flatten(1).bool().double()
        shared, areas1, areas2 = first @ second.T, first.sum(1), second.sum(1)
    elif _arrays.on_cuda(masks1):
        from detspec.implementations.masks._overlap_cuda import count

        shared, areas1, areas2 = count(as_bytes("masks1", masks1), as_bytes("masks2", masks2))
    else:
        masks = as_bytes("masks1", masks1), as_bytes("masks2", masks2)
        return _arrays.like(_overlap_cpu.scores(*masks, weight, dtype), masks1)
    divisors = areas1[:, None] + areas2 - (2 - weight) * shared
    result = weight * shared.double() / divisors.clamp(min=1)
    return result if dtype == "float64" else result.float()


def iou_rows(masks: Any) -> Callable[[int], Array]:
    """From a mask's index to its float64 IoU with each of the masks, on the host."""
    pixels = as_bytes("masks", masks)
    if not _arrays.on_cuda(pixels):
        return _overlap_cpu.iou_rows(pixels)
    ious = _scores(pixels, pixels, 1, "float64").cpu().numpy()
    return lambda index: ious[index]


def mask_iou(masks1: ArrayOrTensor, masks2: ArrayOrTensor) -> ArrayOrTensor:
    """The (N, M) IoU of (N, H, W) and (M, H, W) masks. Two empty masks score 0.

    Any value but 0 is foreground, NaN and infinity too. The result is float32, or float64 if a
    mask is.
    """
    return cast(ArrayOrTensor, _scores(masks1, masks2, 1))


def dice(masks1: ArrayOrTensor, masks2: ArrayOrTensor) -> ArrayOrTensor:
    """The (N, M) Dice score of two sets of masks, which are read as `mask_iou` reads them."""
    return cast(ArrayOrTensor, _scores(masks1, masks2, 2))
