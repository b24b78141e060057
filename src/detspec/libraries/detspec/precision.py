"""detspec's average precision."""

from typing import Any

from detspec.libraries import Adapter
from detspec.subjects import Settings


def average_precision(predictions: Any, targets: Any, iou_threshold: float) -> Any:
    from detspec import implementations

    return implementations.average_precision(predictions, targets, iou_threshold)


ADAPTERS = (
    Adapter(
        "average_precision",
        "detspec.implementations.average_precision",
        average_precision,
        Settings(arrays="torch"),
    ),
)
CONVENTIONS = {
    "average_precision": {
        "integration": "all_points",
        "match": "best_unmatched",
        "iou_cmp": ">=",
        "pixel_offset": 0,
        "eps": 0,
        "gt_tie": "last",
        "max_dets": "all",
    }
}
