"""The conventions of a post-processor's stages."""

from typing import Any

from detspec.reference.heads import Selection
from detspec.spec.core.axes import UNSPECIFIED, Axis, Conventions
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
