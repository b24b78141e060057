"""ultralytics' average precision, put together from the steps that its validator takes."""

from types import SimpleNamespace
from typing import Any

import numpy as np

from detspec.libraries import TORCH, Adapter, stay_offline


def matched(prediction: Any, target: Any, iou_threshold: float) -> Any:
    """The validator gets its predictions sorted, from the suppression."""
    stay_offline()

    import torch
    from ultralytics.engine.validator import BaseValidator
    from ultralytics.utils.metrics import box_iou

    order = prediction["scores"].argsort(descending=True)
    ious = box_iou(target["boxes"], prediction["boxes"][order])
    validator = SimpleNamespace(iouv=torch.tensor([iou_threshold]))
    labels = prediction["labels"][order]
    hits = BaseValidator.match_predictions(validator, labels, target["labels"], ious)
    return hits[order.argsort().cpu(), 0]


def match_detections(
    boxes: Any,
    scores: Any,
    labels: Any,
    target_boxes: Any,
    target_labels: Any,
    iou_threshold: float,
) -> Any:
    found = {"boxes": boxes, "scores": scores, "labels": labels}
    target = {"boxes": target_boxes, "labels": target_labels}
    return matched(found, target, iou_threshold)


def precision_envelope(precisions: Any) -> Any:
    stay_offline()
    from ultralytics.utils.metrics import compute_ap

    return compute_ap(np.linspace(0, 1, len(precisions)), precisions)[1][1:-2]


def average_precision(predictions: Any, targets: Any, iou_threshold: float) -> Any:
    stay_offline()
    import torch
    from ultralytics.utils.metrics import ap_per_class

    rows = []
    for found, target in zip(predictions, targets, strict=True):
        hits = matched(found, target, iou_threshold)[:, None]
        rows.append((hits, found["scores"].float(), found["labels"], target["labels"]))
    columns = (torch.cat(column).cpu().numpy() for column in zip(*rows, strict=True))
    return ap_per_class(*columns)[5].mean()


ADAPTERS = (
    Adapter(
        "average_precision", "ultralytics.utils.metrics.ap_per_class", average_precision, TORCH
    ),
    Adapter(
        "match_detections",
        "ultralytics.engine.validator.BaseValidator.match_predictions",
        match_detections,
        TORCH,
    ),
    Adapter("precision_envelope", "ultralytics.utils.metrics.compute_ap", precision_envelope),
)
_MATCHING = {
    "match": "best_unmatched",
    "iou_cmp": ">=",
    "pixel_offset": 0,
    "eps": 1e-7,
    "gt_tie": "first",
}
# Its integration is a known deviation, which `like` does not pass on.
CONVENTIONS = {"average_precision": {**_MATCHING, "max_dets": "all"}, "match_detections": _MATCHING}
