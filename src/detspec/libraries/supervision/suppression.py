"""NMS and Soft-NMS on supervision's Detections."""

from typing import Any

import numpy as np

from detspec.libraries import Adapter
from detspec.subjects import Settings


def numbered(boxes: Any, scores: Any, labels: Any = None, masks: Any = None) -> Any:
    """Detections that carry their indices, as tracker ids."""
    from supervision import Detections

    return Detections(boxes, masks, scores, labels, tracker_id=np.arange(len(boxes)))


def nms(boxes: Any, scores: Any, iou_threshold: float) -> Any:
    return numbered(boxes, scores).with_nms(iou_threshold, class_agnostic=True).tracker_id


def batched_nms(boxes: Any, scores: Any, labels: Any, iou_threshold: float) -> Any:
    return numbered(boxes, scores, labels).with_nms(iou_threshold).tracker_id


def mask_nms(masks: Any, scores: Any, iou_threshold: float, labels: Any) -> Any:
    from supervision import mask_to_xyxy

    return numbered(mask_to_xyxy(masks), scores, labels, masks).with_nms(iou_threshold).tracker_id


def soft_nms(boxes: Any, scores: Any, sigma: float, score_threshold: float) -> Any:
    kept = numbered(boxes, scores).with_soft_nms(
        sigma, class_agnostic=True, score_threshold=score_threshold
    )
    return kept.tracker_id, kept.confidence


ADAPTERS = (
    Adapter("nms", "supervision.Detections.with_nms(class_agnostic=True)", nms),
    Adapter("batched_nms", "supervision.Detections.with_nms", batched_nms),
    Adapter("mask_nms", "supervision.Detections.with_nms", mask_nms, Settings(options=["labels"])),
    Adapter("soft_nms", "supervision.Detections.with_soft_nms", soft_nms),
)
_OVERLAP = {"pixel_offset": 0, "eps": 0, "empty_pair": 0, "output_order": "input"}
_HARD = {**_OVERLAP, "iou_cmp": ">", "variant": "greedy"}
CONVENTIONS = {
    "nms": _HARD,
    "batched_nms": _HARD,
    "mask_nms": {
        "iou_cmp": ">",
        "smoothing": 0,
        "both_empty": 0,
        "variant": "greedy",
        "output_order": "input",
    },
    "soft_nms": {**_OVERLAP, "score_cmp": ">", "first_pick": "filtered"},
}
