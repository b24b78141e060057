"""hotcoco's run-length encoded masks, and its semantic and panoptic evaluators."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np

from detspec.libraries import Adapter
from detspec.libraries.pycocotools.masks import MASK_CONVENTIONS, mask_adapters
from detspec.subjects import Settings


def mask_tools() -> Any:
    from hotcoco import mask

    return mask


def _semantic(read: Callable[[Any], Any]) -> Callable[..., Any]:
    def metric(num_classes: int, ignore_index: int) -> Any:
        from hotcoco.semantic import SemanticEval

        evaluator = SemanticEval(num_classes, ignore_index=ignore_index)
        return SimpleNamespace(
            update=lambda predictions, targets: evaluator.update(targets, predictions),
            compute=lambda: read(evaluator),
        )

    return metric


def as_dataset(maps: Any, things: Any, stuffs: Any, crowd_ids: Any = ()) -> Any:
    """One annotation for each segment, by rising instance id."""
    import hotcoco

    annotations: list[dict[str, Any]] = []
    for image, pixels in enumerate(maps):
        labels, ids = pixels[..., 0], pixels[..., 1] * np.isin(pixels[..., 0], things)
        for label in (*things, *stuffs):
            for instance in np.unique(ids[labels == label]).tolist():
                mask = np.asfortranarray((labels == label) & (ids == instance), np.uint8)
                annotations.append(
                    {
                        "id": len(annotations) + 1,
                        "image_id": image + 1,
                        "category_id": label,
                        "iscrowd": int(label in things and instance in crowd_ids),
                        "segmentation": hotcoco.mask.encode(mask),
                    }
                )
    count, height, width, _ = maps.shape
    images = [{"id": image + 1, "height": height, "width": width} for image in range(count)]
    categories = [
        {"id": c, "name": str(c), "isthing": int(c in things)} for c in (*things, *stuffs)
    ]
    return hotcoco.COCO({"images": images, "annotations": annotations, "categories": categories})


def panoptic_quality(
    predictions: Any, targets: Any, things: Any, stuffs: Any, crowd_ids: Any
) -> Any:
    from hotcoco.panoptic import PanopticEval

    truth = as_dataset(targets, things, stuffs, crowd_ids)
    evaluator = PanopticEval(truth, as_dataset(predictions, things, stuffs))
    evaluator.evaluate()
    return evaluator.results()["All"]["pq"]


_STATEFUL = Settings(options=["ignore_index", "batches"], domain={"negative_ignore_index": False})

ADAPTERS = (
    *mask_adapters("hotcoco.mask", mask_tools),
    Adapter(
        "confusion_matrix",
        "hotcoco.semantic.SemanticEval.confusion",
        _semantic(lambda evaluator: evaluator.confusion()),
        _STATEFUL,
    ),
    Adapter(
        "mean_iou",
        "hotcoco.semantic.SemanticEval",
        _semantic(lambda evaluator: evaluator.results()["mIoU"]),
        _STATEFUL,
    ),
    Adapter(
        "panoptic_quality",
        "hotcoco.panoptic.PanopticEval",
        panoptic_quality,
        Settings(options=["crowd_ids"], domain={"max_side": 128}),
    ),
)
CONVENTIONS = MASK_CONVENTIONS | {
    "confusion_matrix": {"rows": "truth"},
    "mean_iou": {
        "aggregation": "pooled",
        "absent_class": "skipped",
        "truth_empty": 0,
        "smoothing": 0,
    },
    "panoptic_quality": {"truth_void": "excused", "predicted_void": "counted", "smoothing": 0},
}
