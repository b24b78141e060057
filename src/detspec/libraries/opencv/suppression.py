"""NMS and Soft-NMS in OpenCV's dnn module."""

from typing import Any

import numpy as np

from detspec.libraries import Adapter
from detspec.subjects import Settings


def rectangles(boxes: Any) -> Any:
    """As x, y, width, height, in a format wide enough for the subtraction to lose nothing."""
    corners = boxes.astype(np.int64 if boxes.dtype.kind in "iu" else np.float64)
    return np.hstack([corners[:, :2], corners[:, 2:] - corners[:, :2]]).tolist()


def nms(boxes: Any, scores: Any, iou_threshold: float) -> Any:
    import cv2

    return cv2.dnn.NMSBoxes(rectangles(boxes), scores.tolist(), 0, iou_threshold)


def batched_nms(boxes: Any, scores: Any, labels: Any, iou_threshold: float) -> Any:
    import cv2

    return cv2.dnn.NMSBoxesBatched(
        rectangles(boxes), scores.tolist(), labels.tolist(), 0, iou_threshold
    )


def soft_nms(boxes: Any, scores: Any, sigma: float, score_threshold: float) -> Any:
    import cv2

    decayed, indices = cv2.dnn.softNMSBoxes(
        rectangles(boxes), scores.tolist(), score_threshold, 0, sigma=sigma
    )
    return indices, decayed


def linear_soft_nms(boxes: Any, scores: Any, iou_threshold: float, score_threshold: float) -> Any:
    import cv2

    linear = cv2.dnn.SoftNMSMethod_SOFTNMS_LINEAR
    decayed, indices = cv2.dnn.softNMSBoxes(
        rectangles(boxes), scores.tolist(), score_threshold, iou_threshold, method=linear
    )
    return indices, decayed


# Soft-NMS takes integer rectangles only.
_INTEGERS = Settings(dtypes=["int32"])

ADAPTERS = (
    Adapter("nms", "cv2.dnn.NMSBoxes", nms),
    Adapter("batched_nms", "cv2.dnn.NMSBoxesBatched", batched_nms),
    Adapter("soft_nms", "cv2.dnn.softNMSBoxes", soft_nms, _INTEGERS),
    Adapter("linear_soft_nms", "cv2.dnn.softNMSBoxes(method=LINEAR)", linear_soft_nms, _INTEGERS),
)
_OVERLAP = {"pixel_offset": 0, "eps": 0, "empty_pair": 1, "output_order": "score"}
_HARD = {**_OVERLAP, "iou_cmp": ">", "variant": "greedy"}
_SOFT = {**_OVERLAP, "score_cmp": ">=", "first_pick": "filtered"}
CONVENTIONS = {
    "nms": _HARD,
    "batched_nms": _HARD,
    "soft_nms": _SOFT,
    "linear_soft_nms": {**_SOFT, "iou_cmp": ">"},
}
