"""NMS and Soft-NMS on supervision's Detections."""

from typing import Any

import numpy as np

from detspec.libraries import Adapter


def numbered(boxes: Any, scores: Any, labels: Any = None) -> Any:
    """Detections that carry their indices, as tracker ids."""
    from supervision import Detections

    return Detections(boxes, confidence=scores, class_id=labels, tracker_id=np.arange(len(boxes)))


def nms(boxes: Any, scores: Any, iou_threshold: float) -> Any:
    return numbered(boxes, scores).with_nms(iou_threshold, class_agnostic=True).tracker_id


def batched_nms(boxes: Any, scores: Any, labels: Any, iou_threshold: float) -> Any:
    return numbered(boxes, scores, labels).with_nms(iou_threshold).tracker_id


def soft_nms(boxes: Any, scores: Any, sigma: float, score_threshold: float) -> Any:
    kept = numbered(boxes, scores).with_soft_nms(
        sigma, class_agnostic=True, score_threshold=score_threshold
    )
    return kept.tracker_id, kept.confidence


ADAPTERS = (
    Adapter("nms", "supervision.Detections.with_nms(class_agnostic=True)", nms),
    Adapter("batched_nms", "supervision.Detections.with_nms", batched_nms),
    Adapter("soft_nms", "supervision.Detections.with_soft_nms", soft_nms),
)
_OVERLAP = {"pixel_offset": 0, "eps": 0, "empty_pair": 0, "output_order": "input"}
_HARD = {**_OVERLAP, "iou_cmp": ">", "variant": "greedy"}
CONVENTIONS = {
    "nms": _HARD,
    "batched_nms": _HARD,
    "soft_nms": {**_OVERLAP, "score_cmp": ">", "first_pick": "filtered"},
}
