"""The conventions of a post-processor's stages."""

from dataclasses import replace
from typing import Any

from detspec.reference.heads import Selection
from detspec.spec.core.axes import UNSPECIFIED, Axis, Conventions, Value
from detspec.spec.suppression.axes import SCORE_CMP as SCORE_CMP

MULTI_LABEL = Axis(
    "multi_label",
    {False: "a box competes in its best class only", True: "a box competes in every passing class"},
)
CLASS_MODE = Axis(
    "class_mode",
    {"per_class": "classes never suppress each other", "agnostic": "NMS ignores the classes"},
)
TOP_K = Axis(
    "top_k",
    {
        "after": "the cap applies to each image, after NMS",
        "before": "the cap applies before NMS",
        "per_class": "the cap applies to each class, after NMS",
    },
)
MAX_CANDIDATES = Axis(
    "max_candidates",
    {"all": "every passing candidate enters NMS"},
    number=(int, "only this many of the best candidates enter NMS"),
)


CLIP_STAGE = Axis(
    "clip",
    {
        True: "boxes are clipped to the image before NMS",
        False: "boxes may leave the image",
        "last": "boxes are clipped to the image after NMS",
    },
)
MIN_SIZE = Axis(
    "min_size",
    {
        0.001: "boxes with a side below 0.001 are dropped before NMS",
        0.01: "boxes with a side below 0.01 are dropped before NMS",
        0: "boxes without area are dropped before NMS",
        "none": "no box is too small",
    },
    number=(float, "boxes with a side below this are dropped before NMS"),
)


def usually(axis: Axis, value: Value) -> Axis:
    """The same axis, for an operation where `value` is the usual one."""
    return replace(axis, values={value: axis.values[value], **axis.values})


def max_candidates(conventions: Conventions) -> int | None:
    value = conventions["max_candidates"]
    return value if isinstance(value, int) else None


def selection_of(conventions: Conventions, **more: Any) -> Selection:
    order = conventions["output_order"]
    return Selection(
        score_cmp=conventions["score_cmp"],
        multi_label=conventions["multi_label"],
        max_candidates=max_candidates(conventions),
        output_order="score" if order == UNSPECIFIED else order,
        **more,
    )
