"""Greedy non-maximum suppression of binary masks, as tensors or NumPy arrays."""

import numpy as np

from detspec.implementations import _arrays
from detspec.implementations._arrays import ArrayOrTensor
from detspec.implementations._checks import check_range, check_shapes
from detspec.implementations.masks.overlap import iou_rows
from detspec.implementations.suppression.greedy import capped, classes

__all__ = ["mask_nms"]


@_arrays.untraced
def mask_nms(
    masks: ArrayOrTensor,
    scores: ArrayOrTensor,
    iou_threshold: float,
    *,
    labels: ArrayOrTensor | None = None,
    max_detections: int | None = None,
) -> ArrayOrTensor:
    """The int64 indices of the kept masks (N, H, W), by falling score, then by index.

    A mask is dropped if its `mask_iou` with a kept mask of its class is above `iou_threshold`.
    The search stops once `max_detections` are kept. A NaN score ranks above every number. An
    empty mask is always kept and suppresses nothing.
    """
    given = {} if labels is None else {"labels": (labels, ("N",))}
    check_shapes(masks=(masks, ("N", "H", "W")), scores=(scores, ("N",)), **given)
    check_range("iou_threshold", iou_threshold, 0, 1)
    cap, limit = capped(len(masks), max_detections), float(iou_threshold)
    ious_of = iou_rows(masks)
    values = _arrays.for_kernel(scores, _arrays.working_type("scores", scores.dtype))
    values, numbers = (
        a.cpu().numpy() if _arrays.on_cuda(a) else a for a in (values, classes(labels))
    )

    struck = np.zeros(len(masks), bool)
    kept: list[int] = []
    for index in np.lexsort((-values, ~np.isnan(values))).tolist():
        if len(kept) < cap and not struck[index]:
            kept.append(index)
            overlapped = ious_of(index) > limit
            struck |= overlapped if numbers is None else overlapped & (numbers == numbers[index])
    return _arrays.like(np.array(kept, np.int64), masks)
