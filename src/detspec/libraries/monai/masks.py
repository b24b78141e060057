"""MONAI's Dice, IoU and panoptic quality."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from detspec.libraries import Adapter
from detspec.libraries.monai import make_importable
from detspec.subjects import Settings


def every_pair(metric: Any, masks1: Any, masks2: Any) -> Any:
    """It scores a prediction against its own truth, so each pair is a sample."""
    predictions = masks1.repeat_interleave(len(masks2), dim=0)
    truths = masks2.repeat(len(masks1), 1, 1)
    return metric(predictions[:, None], truths[:, None]).reshape(len(masks1), len(masks2))


def dice(masks1: Any, masks2: Any) -> Any:
    make_importable()
    from monai.metrics import compute_dice

    return every_pair(compute_dice, masks1, masks2)


def mask_iou(masks1: Any, masks2: Any) -> Any:
    make_importable()
    from monai.metrics import compute_iou

    return every_pair(compute_iou, masks1, masks2)


def _on_one_hot_maps(name: str) -> Callable[..., Any]:
    def make(num_classes: int) -> Any:
        make_importable()
        import monai
        from monai.networks.utils import one_hot

        metric = getattr(monai.metrics, name)()
        return SimpleNamespace(
            update=lambda *maps: metric(*(one_hot(m[:, None], num_classes) for m in maps)),
            compute=lambda: metric.aggregate()[0],
        )

    return make


def panoptic_quality(things: Any, stuffs: Any) -> Any:
    make_importable()
    import torch
    from monai.metrics import PanopticQualityMetric

    def instances_and_classes(maps: Any) -> Any:
        """Both count from 1, and 0 is background. It has no stuff, so that is one instance."""
        labels, ids = maps.unbind(-1)
        classes: Any = sum(n * (labels == label) for n, label in enumerate((*things, *stuffs), 1))
        return torch.stack([1 + ids * (classes <= len(things)), classes], 1)

    metric = PanopticQualityMetric(len(things) + len(stuffs), reduction="sum_batch")
    return SimpleNamespace(
        update=lambda *maps: metric(*map(instances_and_classes, maps)), compute=metric.aggregate
    )


_STATEFUL = Settings(arrays="torch", options=["batches"])
# It holds a whole map for each segment.
_BY_CLASS = Settings(arrays="torch", options=["per_class", "batches"], domain={"max_side": 40})
_A_BATCH = Settings(arrays="torch", domain={"min_masks": 1, "max_masks": 40})
_SKIPS_EMPTY_TRUTH = {"smoothing": 0, "both_empty": "nan", "truth_empty": "nan"}
_BY_IMAGE = {
    "aggregation": "images",
    "absent_class": "skipped",
    "truth_empty": "skipped",
    "smoothing": 0,
}

ADAPTERS = (
    Adapter("dice", "monai.metrics.compute_dice", dice, _A_BATCH),
    Adapter("mask_iou", "monai.metrics.compute_iou", mask_iou, _A_BATCH),
    Adapter("mean_iou", "monai.metrics.MeanIoU", _on_one_hot_maps("MeanIoU"), _STATEFUL),
    Adapter("mean_dice", "monai.metrics.DiceMetric", _on_one_hot_maps("DiceMetric"), _STATEFUL),
    Adapter("panoptic_quality", "monai.metrics.PanopticQualityMetric", panoptic_quality, _BY_CLASS),
)
CONVENTIONS = {
    "dice": _SKIPS_EMPTY_TRUTH,
    "mask_iou": _SKIPS_EMPTY_TRUTH,
    "mean_iou": _BY_IMAGE,
    "mean_dice": _BY_IMAGE,
    "panoptic_quality": {"truth_void": "counted", "predicted_void": "counted", "smoothing": 1e-6},
}
