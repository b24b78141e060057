"""Mean average precision at one IoU threshold, and COCO's twelve figures."""

from collections.abc import Sequence
from itertools import pairwise
from math import inf
from typing import Any, Literal

import numpy as np

from detspec.implementations._arrays import Array, like
from detspec.implementations._checks import check_choice, check_count, check_shapes
from detspec.implementations.precision.columns import Image, Side, check_paired
from detspec.implementations.precision.engine import (
    STEPS,
    UNCAPPED,
    Hits,
    Integration,
    Match,
    RecallGrid,
    Rules,
    find_hits,
)
from detspec.implementations.precision.steps import rules_at

__all__ = ["average_precision", "coco_eval"]

type IouType = Literal["bbox", "segm"]

COCO_THRESHOLDS = tuple(np.linspace(0.5, 0.95, 10).tolist())
_COCO_AREAS = {"": (-inf, inf), "s": (0, 32**2), "m": (32**2, 96**2), "l": (96**2, inf)}


def average_precision(
    predictions: Sequence[Image],
    targets: Sequence[Image],
    iou_threshold: float,
    *,
    integration: Integration = "all_points",
    recall_grid: RecallGrid = "exact",
    match: Match = "best_unmatched",
) -> Any:
    """The mean AP of the classes that have an object, as a float64 scalar on the inputs' device.

    Each image is a dict of `boxes` (N, 4), `labels` (N,) and, for predictions, `scores` (N,).
    `best_unmatched` is COCO's matching and `best_then_check` is VOC's. With `101_points` and the
    `float64` grid, the result is that of pycocotools without its cap on detections.

    Of equal scores, the earlier image ranks first, and then the lower index. A box with a NaN or
    infinite side has no IoU above 0. An infinite score ranks as usual, and a NaN score is an error.
    """
    rules = rules_at(iou_threshold, match)
    check_choice("integration", integration, ("all_points", *STEPS))
    check_choice("recall_grid", recall_grid, ("exact", "float64"))
    check_paired(predictions, targets)
    sides = (
        (Side("predictions", ("boxes", "scores", "labels"), any_boxes=True), predictions),
        (Side("targets", ("boxes", "labels"), any_boxes=True), targets),
    )
    arrays = {
        f"{side.name}[{index}][{key!r}]": (image[key], np.shape(image[key]))
        for side, images in sides
        for index, image in enumerate(images)
        for key in side.required
        if key in image
    }
    check_shapes(**arrays)  # for the devices
    found, objects = (side.table(images) for side, images in sides)
    if not len(objects["labels"]):
        raise ValueError("targets must hold at least one object")
    hits = find_hits(found, objects, rules)
    mean = hits.average_precisions(integration, recall_grid).mean(keepdims=True)
    return like(mean, targets[0]["boxes"])[0, 0, 0]


def coco_eval(
    predictions: Sequence[Image] | Image,
    targets: Sequence[Image] | Image,
    *,
    iou_type: IouType = "bbox",
    max_dets: Sequence[int] = (1, 10, 100),
) -> dict[str, float]:
    """COCO's figures: AP, AP50, AP75, APs, APm, APl, AR1, AR10, AR100, ARs, ARm and ARl.

    Each image is a dict of `boxes` (N, 4), `labels` (N,) and, for predictions, `scores` (N,).
    Targets may have `iscrowd` and `area`. For `segm`, `masks` takes the place of `boxes`: an
    (N, H, W) array, or N dicts of COCO's RLE. Instead of a list, each side may be one dict with
    the rows of all images and their integer `image_ids`.

    Each cap names its own recall, such as AR300, and the last applies to the other figures. A
    figure with no object is -1. Of equal scores, the earlier image or the lower image id ranks
    first, and then the lower index. NaN scores, and inverted or infinite boxes, are errors.
    """
    rules, (predicted, true) = coco_rules(max_dets), coco_sides(iou_type)
    check_paired(predictions, targets)
    hits = find_hits(predicted.table(predictions), true.table(targets), rules)
    return {name: mean_of_defined(values) for name, values in coco_figures(hits, rules).items()}


def coco_rules(max_dets: Sequence[int]) -> Rules:
    caps = tuple(min(check_count("max_dets", cap), UNCAPPED) for cap in max_dets)
    if not caps or any(low >= high for low, high in pairwise((0, *caps))):
        raise ValueError(f"max_dets must be positive and rise, not {caps}")
    return Rules(COCO_THRESHOLDS, tuple(_COCO_AREAS.values()), caps)


def coco_sides(iou_type: IouType) -> tuple[Side, Side]:
    check_choice("iou_type", iou_type, ("bbox", "segm"))
    shapes = "boxes" if iou_type == "bbox" else "masks"
    return (
        Side("predictions", (shapes, "scores", "labels")),
        Side("targets", (shapes, "labels"), ("iscrowd", "area")),
    )


def coco_figures(hits: Hits, rules: Rules) -> dict[str, Array]:
    """Each figure by class, with NaN where no object counts."""
    precisions, recalls = hits.average_precisions("101_points", "float64"), hits.recalls().mean(3)
    sized = list(enumerate(_COCO_AREAS))[1:]
    return {
        "AP": precisions[:, 0].mean(1),
        "AP50": precisions[:, 0, 0],
        "AP75": precisions[:, 0, 5],
        **{f"AP{name}": precisions[:, area].mean(1) for area, name in sized},
        **{f"AR{cap}": recalls[index, :, 0] for index, cap in enumerate(rules.max_dets)},
        **{f"AR{name}": recalls[-1, :, area] for area, name in sized},
    }


def mean_of_defined(values: Array) -> float:
    """The mean of what is not NaN, or else -1, as COCO has it."""
    defined = values[~np.isnan(values)]
    return float(defined.mean()) if len(defined) else -1.0
