"""detspec's average precision, its steps, and its evaluator."""

from functools import partial
from typing import Any

from detspec.libraries import Adapter
from detspec.libraries.pycocotools.precision import COCO_CONVENTIONS, MASK_OPTIONS, MATCHING
from detspec.subjects import Settings


def ours(name: str, *arguments: Any, **keywords: Any) -> Any:
    from detspec import implementations

    return getattr(implementations, name)(*arguments, **keywords)


def coco_evaluator(**keywords: Any) -> Any:
    import detspec

    return detspec.Evaluator(**keywords)


def voc_evaluator(protocol: Any, iou_threshold: float) -> Any:
    import types

    import detspec

    evaluator = detspec.Evaluator(protocol=protocol, iou_threshold=iou_threshold)
    return types.SimpleNamespace(update=evaluator.update, compute=lambda: evaluator.compute()["AP"])


def _function(operation: str, *options: str, **keywords: str) -> Adapter:
    name = f"detspec.implementations.{operation}" + "".join(f"({v})" for v in keywords.values())
    settings = Settings(arrays="torch", options=options)
    return Adapter(operation, name, partial(ours, operation, **keywords), settings)


ADAPTERS = (
    _function("match_detections"),
    _function("precision_recall_curve"),
    _function("precision_envelope"),
    _function("average_precision"),
    _function("coco_eval", "iscrowd", "area", "flat_empties"),
    _function("coco_eval", *MASK_OPTIONS, iou_type="segm"),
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
