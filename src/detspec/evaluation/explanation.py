"""Why other evaluators give other numbers for the same detections."""

from dataclasses import dataclass, fields, replace
from functools import cache
from typing import Any

import numpy as np

from detspec.evaluation.methods import COCO, VOC07, VOC10, Method
from detspec.implementations.precision.columns import Columns
from detspec.implementations.precision.figures import mean_of_defined

LIBRARIES = {
    "pycocotools": replace(COCO, annotation_ids="as_pycocotools"),
    "torchmetrics": replace(
        COCO, iou_grid="float32", recall_grid="float32", arithmetic="float32_inputs"
    ),
    "ultralytics": replace(
        COCO,
        max_dets="all",
        crowd="dropped",
        difficult="dropped",
        gt_tie="first",
        arithmetic="float32",
        integration="trapezoid",
    ),
    "voc10": VOC10,
    "voc07": VOC07,
}
_WITH_MASKS = "pycocotools", "torchmetrics"


@dataclass(frozen=True)
class Step:
    axis: str
    ours: Any
    theirs: Any
    change: dict[str, float]


@dataclass(frozen=True)
class Comparison:
    """Another evaluator's figures. The changes of the steps add up to its gap from ours."""

    evaluator: str
    metrics: dict[str, float]
    steps: list[Step]


def compare(
    ours: Method, predictions: Columns, targets: Columns, *, in_pixels: bool = True
) -> list[Comparison]:
    """Walks from our method to each library's, one axis at a time."""

    @cache
    def figures(method: Method) -> dict[str, float]:
        thresholds = sorted({0.5, *method.iou_thresholds})
        hits = replace(method, iou_thresholds=tuple(thresholds)).hits(predictions, targets)
        precisions = method.average_precisions(hits)
        return {
            "AP": mean_of_defined(precisions[:, np.isin(thresholds, method.iou_thresholds)]),
            "AP50": mean_of_defined(precisions[:, thresholds.index(0.5)]),
        }

    comparisons = []
    for name in _WITH_MASKS if "masks" in targets else LIBRARIES:
        theirs = LIBRARIES[name] if in_pixels else replace(LIBRARIES[name], pixel_offset=0)
        method, steps = ours, []
        for axis in (field.name for field in fields(Method)):
            old, new = getattr(ours, axis), getattr(theirs, axis)
            if old != new:
                before, method = figures(method), replace(method, **{axis: new})
                change = {key: value - before[key] for key, value in figures(method).items()}
                steps.append(Step(axis, _shown(old), _shown(new), change))
        comparisons.append(Comparison(name, figures(method), steps))
    return comparisons


def _shown(value: Any) -> Any:
    if not isinstance(value, tuple):
        return value
    return f"{value[0]:g}" if len(value) == 1 else f"{value[0]:g}:{value[-1]:g}"
