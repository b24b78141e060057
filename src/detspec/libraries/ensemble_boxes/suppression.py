"""NMS and Soft-NMS in ensemble-boxes, on the boxes of one model."""

from typing import Any

import numpy as np

from detspec.libraries import Adapter
from detspec.subjects import Settings


def indices_of(output: Any, boxes: Any, scores: Any, labels: Any) -> list[int]:
    """The library returns values. Of equal boxes in one class, the best is picked first."""
    waiting: dict[tuple[float, ...], list[int]] = {}
    for index in np.argsort(scores).tolist():
        waiting.setdefault((*boxes[index], labels[index]), []).append(index)
    return [waiting[(*box, label)].pop() for box, _, label in zip(*output, strict=True)]


def batched_nms(boxes: Any, scores: Any, labels: Any, iou_threshold: float) -> Any:
    import ensemble_boxes

    output = ensemble_boxes.nms([boxes], [scores], [labels], iou_thr=iou_threshold)
    return indices_of(output, boxes, scores, labels)


def nms(boxes: Any, scores: Any, iou_threshold: float) -> Any:
    return batched_nms(boxes, scores, np.zeros(len(boxes)), iou_threshold)


def decayed(boxes: Any, scores: Any, **options: float) -> Any:
    import ensemble_boxes

    labels = np.zeros(len(boxes))
    output = ensemble_boxes.soft_nms([boxes], [scores], [labels], **options)
    return indices_of(output, boxes, scores, labels), output[1]


def soft_nms(boxes: Any, scores: Any, sigma: float, score_threshold: float) -> Any:
    return decayed(boxes, scores, method=2, sigma=sigma, thresh=score_threshold)


def linear_soft_nms(boxes: Any, scores: Any, iou_threshold: float, score_threshold: float) -> Any:
    return decayed(boxes, scores, method=1, iou_thr=iou_threshold, thresh=score_threshold)


# It asks for normalised boxes, and removes those without area with a warning.
_NORMALISED = Settings(domain={"min_coordinate": 0, "max_coordinate": 1, "zero_area": False})

ADAPTERS = (
    Adapter("nms", "ensemble_boxes.nms(one class)", nms, _NORMALISED),
    Adapter("batched_nms", "ensemble_boxes.nms", batched_nms, _NORMALISED),
    Adapter("soft_nms", "ensemble_boxes.soft_nms", soft_nms, _NORMALISED),
    Adapter("linear_soft_nms", "ensemble_boxes.soft_nms(method=1)", linear_soft_nms, _NORMALISED),
)
_HARD = {"iou_cmp": ">", "pixel_offset": 0, "eps": 0, "variant": "greedy"}
CONVENTIONS = {
    "nms": {**_HARD, "output_order": "score"},
    "batched_nms": {**_HARD, "output_order": "class"},
}
