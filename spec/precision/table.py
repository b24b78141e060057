"""A scene as one table of boxes, and as the lists of images that a subject gets.

Objects and predictions share the table, so that shrinking renumbers their images and labels
together.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from detspec.reference.precision import Image
from detspec.spec.boxes.limits import geometry_limits
from detspec.spec.core.domain import Case, Limit, count_limits
from detspec.spec.core.dtypes import FLOAT32, Array, Dtype
from detspec.spec.core.fields import Field, integer, threshold

BOXES = Field("boxes", ("boxes", 4), "corners")
COLUMNS = (
    Field("scores", ("boxes",), "scores", "real", least=0, most=1),
    Field("labels", ("boxes",), "labels", "integer", least=0),
    Field("is_object", ("boxes",), type="integer", least=0, most=1),
)
IMAGES = (Field("image", ("boxes",), "labels", "integer", least=0), integer("images", 1))
IOU_THRESHOLD = threshold("iou_threshold")
FLAGS = ("iscrowd", "difficult")
"""Columns that options add. Like `area`, they mean something for objects only."""


def flagged(case: Case, *flags: str) -> Array:
    """Which rows are objects with one of these flags. A case may lack their columns."""
    return np.asarray(case["is_object"] * sum(case.get(flag, 0) for flag in flags) > 0)


def is_scene(case: Case) -> bool:
    counted = case["is_object"].sum() - flagged(case, *FLAGS).sum()
    return bool(counted and case["image"].max() < case["images"])


def pack(case: Case) -> tuple[list[Image], list[Image]]:
    def images(is_object: int, *keys: str) -> list[Image]:
        side = case["is_object"] == is_object
        chosen = (side & (case["image"] == image) for image in range(case["images"]))
        return [{key: case[key][rows] for key in keys if key in case} for rows in chosen]

    predictions = images(0, "boxes", "scores", "labels", "masks")
    return predictions, images(1, "boxes", "labels", *FLAGS, "area", "masks")


def unpack(predictions: Sequence[Image], targets: Sequence[Image], **others: Any) -> Case:
    if len(predictions) != len(targets):
        raise ValueError("predictions and targets have different numbers of images")
    entries = [*predictions, *targets]
    counts = [len(entry["labels"]) for entry in entries]
    is_object, image = np.divmod(np.repeat(np.arange(len(entries)), counts), len(targets))

    def column(key: str, sides: tuple[int, ...] = (0, 1)) -> Array:
        parts = []
        for index, (entry, count) in enumerate(zip(entries, counts, strict=True)):
            part = np.asarray(entry[key]) if index // len(targets) in sides else np.zeros(count)
            if len(part) != count:
                raise ValueError(f"an image has different numbers of {key} and labels")
            # Empty entries are often made without a shape or a dtype, and must not decide either.
            if count:
                parts.append(part if len(sides) == 2 else part.astype(np.float64))
        return np.concatenate(parts) if parts else np.zeros((0, 4) if key == "boxes" else 0)

    optional = {**dict.fromkeys((*FLAGS, "area"), (1,)), "masks": (0, 1)}
    present = {key for target in targets for key in target}
    return {
        "boxes": column("boxes"),
        "scores": column("scores", (0,)),
        "labels": column("labels"),
        "image": image,
        "is_object": is_object,
        "images": len(targets),
        **{key: column(key, sides) for key, sides in optional.items() if key in present},
        **others,
    }


def working_dtype(dtype: Dtype) -> Dtype:
    """Many functions work in float32 whatever they are given, and their result does not show it."""
    return dtype if dtype.is_coarse else FLOAT32


def _on_each_side(case: Case, key: str) -> list[set[Any]]:
    return [set(case[key][case["is_object"] == side].tolist()) for side in (0, 1)]


def has_empty_image(case: Case) -> bool:
    return any(len(filled) < case["images"] for filled in _on_each_side(case, "image"))


def has_absent_class(case: Case) -> bool:
    predicted, present = _on_each_side(case, "labels")
    return predicted != present


def box_count_limits(least_objects: int, objects: int, predictions: int) -> tuple[Limit, ...]:
    def on_side(side: int) -> Callable[[Case], list[int]]:
        return lambda case: [int(np.count_nonzero(case["is_object"] == side))]

    return (
        *count_limits("objects", on_side(1), least_objects, objects),
        *count_limits("predictions", on_side(0), 0, predictions, narrower=(100,)),
    )


IMAGE_COUNT_LIMITS = count_limits("images", lambda case: [case["images"]], 1, 20, narrower=(1,))
LABEL_LIMITS = (
    Limit(
        "min_label",
        0,
        "the lowest label; 1 leaves 0 to the background",
        lambda case: case["labels"].min(initial=2**31),
        narrower=(1,),
        widest=0,
    ),
    Limit("max_label", 90, "the highest label", lambda case: case["labels"].max(initial=0)),
)
GEOMETRY_LIMITS = geometry_limits(lambda case: case["boxes"])


def scene_limits(objects: int, predictions: int) -> tuple[Limit, ...]:
    """All but those on geometry, for up to this many objects and predictions."""
    return (
        *IMAGE_COUNT_LIMITS,
        *box_count_limits(1, objects, predictions),
        *LABEL_LIMITS,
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
    )
