"""A scene as one table of boxes, and as the lists of images that a subject gets.

Objects and predictions share the table, so that shrinking renumbers their images and labels
together.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from detspec.reference.precision import Image
from detspec.spec.boxes.limits import geometry_limits
from detspec.spec.core.domain import Case, Limit, count_limits
from detspec.spec.core.dtypes import FLOAT32, Array, Dtype
from detspec.spec.core.fields import Field, Layout, integer, threshold

FIELDS = (
    Field("boxes", ("boxes", 4), "corners"),
    Field("scores", ("boxes",), "scores", "real", least=0, most=1),
    Field("labels", ("boxes",), "labels", "integer", least=0),
    Field("image", ("boxes",), "labels", "integer", least=0),
    Field("is_object", ("boxes",), type="integer", least=0, most=1),
    integer("images", 1),
    threshold("iou_threshold"),
)


def is_scene(case: Case) -> bool:
    return bool(case["is_object"].any() and case["image"].max() < case["images"])


def pack(case: Case) -> tuple[list[Image], list[Image], float]:
    def images(is_object: int, *keys: str) -> list[Image]:
        side = case["is_object"] == is_object
        chosen = (side & (case["image"] == image) for image in range(case["images"]))
        return [{key: case[key][rows] for key in keys} for rows in chosen]

    predictions, targets = images(0, "boxes", "scores", "labels"), images(1, "boxes", "labels")
    return predictions, targets, case["iou_threshold"]


def unpack(predictions: Sequence[Image], targets: Sequence[Image], iou_threshold: float) -> Case:
    if len(predictions) != len(targets):
        raise ValueError("predictions and targets have different numbers of images")
    entries = [*predictions, *targets]
    counts = [len(entry["labels"]) for entry in entries]
    # Empty entries are often made without a shape or a dtype, and must not decide either.
    boxes = [np.asarray(entry["boxes"]) for entry in entries if len(entry["boxes"])]
    scores = [entry["scores"] for entry in predictions]
    scores += [np.zeros(len(entry["labels"])) for entry in targets]
    for entry, own_scores, count in zip(entries, scores, counts, strict=True):
        if not len(entry["boxes"]) == len(own_scores) == count:
            raise ValueError("an image has different numbers of boxes, scores and labels")
    is_object, image = np.divmod(np.repeat(np.arange(len(entries)), counts), len(targets))
    return {
        "boxes": np.concatenate(boxes) if boxes else np.zeros((0, 4)),
        "scores": np.concatenate([np.asarray(part, np.float64) for part in scores]),
        "labels": np.concatenate([entry["labels"] for entry in entries]),
        "image": image,
        "is_object": is_object,
        "images": len(targets),
        "iou_threshold": iou_threshold,
    }


LAYOUT = Layout(("predictions", "targets", "iou_threshold"), pack, unpack)


def working_dtype(dtype: Dtype) -> Dtype:
    """Many functions work in float32 whatever they are given, and their result does not show it."""
    return dtype if dtype.is_coarse else FLOAT32


def groups(case: Case) -> Array:
    """A number for each pair of a class and an image. Only boxes of one group can match."""
    return np.asarray(case["labels"] * case["images"] + case["image"])


def _on_each_side(case: Case, key: str) -> list[set[Any]]:
    return [set(case[key][case["is_object"] == side].tolist()) for side in (0, 1)]


def has_empty_image(case: Case) -> bool:
    return any(len(filled) < case["images"] for filled in _on_each_side(case, "image"))


def has_absent_class(case: Case) -> bool:
    predicted, present = _on_each_side(case, "labels")
    return predicted != present


LIMITS = (
    *count_limits("images", lambda case: [case["images"]], 1, 20, narrower=(1,)),
    *count_limits("objects", lambda case: [np.sum(case["is_object"] == 1)], 1, 300),
    *count_limits(
        "predictions", lambda case: [np.sum(case["is_object"] == 0)], 0, 1000, narrower=(100,)
    ),
    Limit(
        "min_label",
        0,
        "the lowest label; 1 leaves 0 to the background",
        lambda case: case["labels"].min(initial=2**31),
        narrower=(1,),
        widest=0,
    ),
    Limit("max_label", 90, "the highest label", lambda case: case["labels"].max(initial=0)),
    Limit(
        "empty_images",
        True,
        "whether an image may lack objects or predictions",
        has_empty_image,
        narrower=(False,),
    ),
    Limit(
        "absent_classes",
        True,
        "whether a class may have only objects or only predictions",
        has_absent_class,
        narrower=(False,),
    ),
    *geometry_limits(lambda case: case["boxes"]),
)
