"""ultralytics' average precision, put together from the steps that its validator takes."""

from typing import Any

from detspec.libraries import Adapter, stay_offline
from detspec.subjects import Settings


def average_precision(predictions: Any, targets: Any, iou_threshold: float) -> Any:
    stay_offline()
    import types

    import torch
    from ultralytics.engine.validator import BaseValidator
    from ultralytics.utils import metrics

    validator = types.SimpleNamespace(iouv=torch.tensor([iou_threshold]))
    rows = []
    for prediction, target in zip(predictions, targets, strict=True):
        scores, order = prediction["scores"].sort(descending=True)
        labels = prediction["labels"][order]
        ious = metrics.box_iou(target["boxes"], prediction["boxes"][order])
        hits = BaseValidator.match_predictions(validator, labels, target["labels"], ious)
        rows.append((hits, scores.float(), labels, target["labels"]))
    columns = (torch.cat(column).cpu().numpy() for column in zip(*rows, strict=True))
    return metrics.ap_per_class(*columns)[5].mean()


ADAPTERS = (
    Adapter(
        "average_precision",
        "ultralytics.utils.metrics.ap_per_class",
        average_precision,
        Settings(arrays="torch"),
    ),
)
# Its integration is a known deviation, which `like` does not pass on.
CONVENTIONS = {
    "average_precision": {
        "match": "best_unmatched",
        "iou_cmp": ">=",
        "pixel_offset": 0,
        "eps": 1e-7,
        "gt_tie": "first",
        "max_dets": "all",
    }
}
