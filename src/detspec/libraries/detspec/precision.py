"""detspec's average precision, its steps, and its evaluator."""

from functools import partial
from types import SimpleNamespace
from typing import Any

from detspec.libraries import Adapter
from detspec.libraries.detspec import own
from detspec.libraries.pycocotools.precision import COCO_CONVENTIONS, MASK_OPTIONS, MATCHING
from detspec.subjects import Settings


def coco_eval_of_masks(predictions: Any, targets: Any) -> Any:
    from detspec import implementations

    return implementations.coco_eval(predictions, targets, iou_type="segm")


def coco_evaluator(**keywords: Any) -> Any:
    import detspec

    return detspec.Evaluator(**keywords)


def voc_evaluator(protocol: Any, iou_threshold: float) -> Any:
    import detspec

    evaluator = detspec.Evaluator(protocol=protocol, iou_threshold=iou_threshold)
    return SimpleNamespace(update=evaluator.update, compute=lambda: evaluator.compute()["AP"])


ADAPTERS = (
    own("match_detections"),
    own("precision_recall_curve"),
    own("precision_envelope"),
    own("average_precision"),
    own("coco_eval", options=["iscrowd", "area", "flat_empties"]),
    Adapter(
        "coco_eval",
        "detspec.implementations.coco_eval(masks)",
        coco_eval_of_masks,
        Settings(arrays="torch", options=MASK_OPTIONS),
    ),
    Adapter(
        "coco_eval",
        "detspec.Evaluator(coco)",
        coco_evaluator,
        Settings(arrays="torch", options=["iscrowd", "max_dets", "batches"]),
    ),
    Adapter(
        "average_precision",
        "detspec.Evaluator(voc07)",
        partial(voc_evaluator, "voc07"),
        Settings(arrays="torch", options=["difficult", "batches"]),
    ),
)
CONVENTIONS = {
    "match_detections": MATCHING,
    "precision_recall_curve": {"eps": 0},
    "average_precision": {"integration": "all_points", **MATCHING, "max_dets": "all"},
    **COCO_CONVENTIONS,
}
