"""Greedy non-maximum suppression."""

from typing import Any

import numba
import numpy as np

from detspec.implementations._checks import check_range, check_shapes

__all__ = ["batched_nms", "nms"]


@numba.njit(nogil=True, cache=True, error_model="numpy")
def _greedy(boxes: Any, labels: Any, threshold: float) -> Any:
    keep = np.ones(len(boxes), np.bool_)
    areas = (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])
    for i in range(len(boxes)):
        if keep[i]:
            for j in range(i + 1, len(boxes)):
                width = min(boxes[i, 2], boxes[j, 2]) - max(boxes[i, 0], boxes[j, 0])
                height = min(boxes[i, 3], boxes[j, 3]) - max(boxes[i, 1], boxes[j, 1])
                if labels[i] == labels[j] and width > 0 and height > 0:
                    shared = width * height
                    keep[j] &= not shared / (areas[i] + areas[j] - shared) > threshold
    return keep


def batched_nms(
    boxes: Any, scores: Any, idxs: Any, iou_threshold: float, *, max_detections: int | None = None
) -> Any:
    """The kept indices by falling score. Boxes suppress each other only if `idxs` are equal."""
    import torch

    from detspec.implementations._dtypes import widened

    check_shapes(boxes=(boxes, ("N", 4)), scores=(scores, ("N",)), idxs=(idxs, ("N",)))
    check_range("iou_threshold", iou_threshold, 0, 1)
    order = torch.argsort(scores, descending=True, stable=True)
    ranked = widened(boxes[order])[0].numpy(force=True)
    keep = _greedy(ranked, idxs[order].numpy(force=True), float(iou_threshold))
    return order[torch.from_numpy(keep)][:max_detections]


def nms(boxes: Any, scores: Any, iou_threshold: float, *, max_detections: int | None = None) -> Any:
    """The kept indices by falling score."""
    labels = scores.new_zeros(len(scores)).long()
    return batched_nms(boxes, scores, labels, iou_threshold, max_detections=max_detections)
