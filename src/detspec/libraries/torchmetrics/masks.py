"""torchmetrics' metric objects for label maps."""

from types import SimpleNamespace
from typing import Any

from detspec.libraries import Adapter
from detspec.subjects import Settings


def confusion_matrix(num_classes: int, ignore_index: int) -> Any:
    from torchmetrics.classification import MulticlassConfusionMatrix

    return MulticlassConfusionMatrix(num_classes, ignore_index=ignore_index)


def jaccard_index(num_classes: int, ignore_index: int) -> Any:
    from torchmetrics.classification import MulticlassJaccardIndex

    return MulticlassJaccardIndex(num_classes, ignore_index=ignore_index)


def mean_iou(num_classes: int) -> Any:
    from torchmetrics.segmentation import MeanIoU

    return MeanIoU(num_classes, input_format="index")


def dice_score(num_classes: int) -> Any:
    from torchmetrics.segmentation import DiceScore

    return DiceScore(num_classes, average="macro", input_format="index")


def generalized_dice_score(num_classes: int) -> Any:
    """Class by class, its weights cancel."""
    from torchmetrics.segmentation import GeneralizedDiceScore

    return GeneralizedDiceScore(num_classes, per_class=True, input_format="index")


def panoptic_quality(things: Any, stuffs: Any) -> Any:
    from torchmetrics.detection import PanopticQuality

    metric = PanopticQuality(
        things, stuffs, allow_unknown_preds_category=True, return_per_class=True
    )
    return SimpleNamespace(update=metric.update, compute=lambda: metric.compute().reshape(-1))


def _metric(operation: str, name: str, make: Any, *options: str, side: int = 512) -> Adapter:
    settings = Settings(arrays="torch", options=[*options, "batches"], domain={"max_side": side})
    return Adapter(operation, f"torchmetrics.{name}", make, settings)


ADAPTERS = (
    _metric(
        "confusion_matrix",
        "classification.MulticlassConfusionMatrix",
        confusion_matrix,
        "ignore_index",
    ),
    _metric("mean_iou", "classification.MulticlassJaccardIndex", jaccard_index, "ignore_index"),
    _metric("mean_iou", "segmentation.MeanIoU", mean_iou),
    _metric("mean_dice", "segmentation.DiceScore", dice_score),
    _metric("mean_dice", "segmentation.GeneralizedDiceScore", generalized_dice_score, "per_class"),
    # It sorts the pixels in Python objects, which takes seconds on a large map.
    _metric(
        "panoptic_quality", "detection.PanopticQuality", panoptic_quality, "per_class", side=40
    ),
)
_SKIPS_ABSENT = {"absent_class": "skipped", "truth_empty": 0, "smoothing": 0}
CONVENTIONS = {
    "confusion_matrix": {"rows": "truth"},
    "mean_iou": _SKIPS_ABSENT | {"aggregation": "pooled"},
    "mean_dice": _SKIPS_ABSENT | {"aggregation": "images"},
    "panoptic_quality": {"truth_void": "excused", "predicted_void": "excused", "smoothing": 0},
}
