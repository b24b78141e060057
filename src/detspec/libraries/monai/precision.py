"""MONAI's COCOMetric, on the matches of its matching_batch."""

from typing import Any
from unittest import mock

import numpy as np

from detspec.libraries import Adapter
from detspec.libraries.monai import make_importable
from detspec.subjects import Settings


def matched(predictions: Any, targets: Any, thresholds: Any, cap: int = 100) -> Any:
    make_importable()
    from monai.apps.detection.metrics.matching import matching_batch
    from monai.data.box_utils import box_iou

    return matching_batch(
        box_iou,
        thresholds,
        *([image[key] for image in predictions] for key in ("boxes", "labels", "scores")),
        *([image[key] for image in targets] for key in ("boxes", "labels")),
        [image["difficult"] for image in targets] if "difficult" in targets[0] else None,
        cap,
    )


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
    hits = np.zeros(len(boxes), bool)
    for label, own in matched([found], [target], [iou_threshold], len(boxes))[0].items():
        rows = np.flatnonzero(labels == label)
        hits[rows[np.argsort(-scores[rows], kind="stable")]] = own["dtMatches"][0]
    return hits


def average_precision(predictions: Any, targets: Any, iou_threshold: float) -> Any:
    make_importable()
    from monai.apps.detection.metrics import coco

    # It numbers its classes from 0.
    labels = sorted({label for image in (*predictions, *targets) for label in image["labels"]})
    images = matched(predictions, targets, [iou_threshold])
    numbered = [{labels.index(label): own for label, own in image.items()} for image in images]
    only = (iou_threshold, iou_threshold, 1)
    metric = coco.COCOMetric(labels, [iou_threshold], only, [100], per_class=False, verbose=False)
    with mock.patch.object(coco, "logger"):  # it warns of each class without objects
        return metric(numbered)[0][f"AP_IoU_{iou_threshold:.2f}_MaxDet_100"]


_HOME = "monai.apps.detection.metrics"
ADAPTERS = (
    Adapter("match_detections", f"{_HOME}.matching.matching_batch", match_detections),
    Adapter(
        "average_precision",
        f"{_HOME}.coco.COCOMetric",
        average_precision,
        Settings(options=["difficult"]),
    ),
)
_MATCHING = {
    "match": "best_unmatched",
    "iou_cmp": ">=",
    "pixel_offset": 0,
    "eps": 1e-6,
    "gt_tie": "last",
}
CONVENTIONS = {
    "match_detections": _MATCHING,
    "average_precision": {
        "integration": "101_points",
        "recall_grid": "unspecified",
        **_MATCHING,
        "max_dets": 100,
    },
}
