"""ultralytics' mask IoU, mean IoU and box around a mask."""

from types import SimpleNamespace
from typing import Any

from detspec.libraries import TORCH, Adapter, stay_offline
from detspec.subjects import Settings


def mask_iou(masks1: Any, masks2: Any) -> Any:
    stay_offline()
    from ultralytics.utils import metrics

    return metrics.mask_iou(masks1.flatten(1), masks2.flatten(1))


def masks_to_boxes(masks: Any) -> Any:
    stay_offline()
    from ultralytics.models.sam import amg

    return amg.batched_mask_to_box(masks)


def mean_iou(num_classes: int) -> Any:
    stay_offline()
    from ultralytics.utils.metrics import SemanticMetrics

    metric = SemanticMetrics({label: str(label) for label in range(num_classes)})

    def compute() -> Any:
        metric.process()
        return metric.miou

    return SimpleNamespace(update=metric.update_stats, compute=compute)


# It multiplies matrices, so its validator gives it floats.
_FLOAT_MASKS = Settings(arrays="torch", dtypes=["float32"])

ADAPTERS = (
    Adapter("mask_iou", "ultralytics.utils.metrics.mask_iou", mask_iou, _FLOAT_MASKS),
    Adapter(
        "masks_to_boxes",
        "ultralytics.models.sam.amg.batched_mask_to_box",
        masks_to_boxes,
        TORCH,
    ),
    Adapter(
        "mean_iou",
        "ultralytics.utils.metrics.SemanticMetrics",
        mean_iou,
        Settings(arrays="torch", options=["batches"]),
    ),
)
CONVENTIONS = {
    # Its 1e-7 in the divisor is within the rounding of float32.
    "mask_iou": {"smoothing": 0, "both_empty": 0, "truth_empty": 0},
    "masks_to_boxes": {"pixel_offset": 1, "empty_mask": "zeros"},
    "mean_iou": {
        "aggregation": "pooled",
        "absent_class": "skipped",
        "truth_empty": "skipped",
        "smoothing": 0,
    },
}
