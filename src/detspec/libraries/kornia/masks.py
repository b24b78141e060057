"""kornia's metrics of label maps, which it gives image by image."""

from typing import Any

from detspec.libraries import TORCH, Adapter


def confusion_matrix(predictions: Any, targets: Any, num_classes: int) -> Any:
    from kornia import metrics

    return metrics.confusion_matrix(predictions, targets, num_classes).sum(dim=0)


def mean_iou(predictions: Any, targets: Any, num_classes: int) -> Any:
    from kornia import metrics

    return metrics.mean_iou(predictions, targets, num_classes).mean()


ADAPTERS = (
    Adapter("confusion_matrix", "kornia.metrics.confusion_matrix", confusion_matrix, TORCH),
    Adapter("mean_iou", "kornia.metrics.mean_iou", mean_iou, TORCH),
)
CONVENTIONS = {
    "confusion_matrix": {"rows": "truth"},
    # Every image has every class, so the order of the means makes no difference.
    "mean_iou": {"aggregation": "images", "absent_class": 1, "truth_empty": 0, "smoothing": 1e-6},
}
