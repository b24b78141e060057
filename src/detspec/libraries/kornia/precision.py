"""kornia's mean average precision."""

from typing import Any

from detspec.libraries import Adapter
from detspec.subjects import Settings


def average_precision(predictions: Any, targets: Any, iou_threshold: float) -> Any:
    from kornia.metrics import mean_average_precision

    labels = [label for image in (*predictions, *targets) for label in image["labels"].tolist()]
    return mean_average_precision(
        *([image[key] for image in predictions] for key in ("boxes", "labels", "scores")),
        *([image[key] for image in targets] for key in ("boxes", "labels")),
        max(labels) + 1,
        iou_threshold,
    )[0]


# Its class 0 is the background, and its IoU refuses boxes without area.
_DOCUMENTED = Settings(arrays="torch", domain={"min_label": 1, "zero_area": False})

ADAPTERS = (
    Adapter(
        "average_precision", "kornia.metrics.mean_average_precision", average_precision, _DOCUMENTED
    ),
)
CONVENTIONS = {
    "average_precision": {
        "integration": "11_points",
        "recall_grid": "exact",
        "match": "best_then_check",
        "iou_cmp": ">",
        "pixel_offset": 0,
        "eps": 0,
        "gt_tie": "first",
        "max_dets": "all",
    }
}
