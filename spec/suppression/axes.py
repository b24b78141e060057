"""The conventions of suppression."""

from collections import ChainMap
from dataclasses import replace
from typing import cast

from detspec.reference.suppression import Overlap
from detspec.spec.boxes.iou import EPS, PIXEL_OFFSET
from detspec.spec.core.axes import UNSPECIFIED, Axis, Conventions

OVERLAP_AXES = (
    Axis(
        "iou_cmp",
        {">": "an IoU equal to the threshold keeps", ">=": "an IoU equal to the threshold drops"},
    ),
    PIXEL_OFFSET,
    EPS,
    Axis(
        "empty_pair",
        {
            0: "boxes without area never suppress each other",
            1: "boxes without area suppress each other at any distance",
            UNSPECIFIED: "boxes without area sometimes suppress each other",
        },
    ),
    Axis(
        "variant",
        {
            "greedy": "only kept boxes suppress",
            "fast": "boxes that were dropped still suppress others",
        },
        deviations=("fast",),
    ),
)
SCORE_CMP = Axis(
    "score_cmp",
    {">": "a score equal to the threshold fails", ">=": "a score equal to the threshold passes"},
)
OUTPUT_ORDER = Axis(
    "output_order",
    {
        "score": "the output is sorted by falling score",
        "input": "the output keeps the input's order",
        "class": "the output is sorted by class, then by falling score",
        UNSPECIFIED: "the output has no recognised order",
    },
)
ONE_CLASS_ORDER = replace(
    OUTPUT_ORDER,
    values={order: text for order, text in OUTPUT_ORDER.values.items() if order != "class"},
)
TIE = Axis(
    "tie",
    {
        "lowest_index": "of equal scores, the first wins",
        "highest_index": "of equal scores, the last wins",
        UNSPECIFIED: "equal scores come in no fixed order",
    },
)


def fixing(conventions: Conventions, **values: object) -> Conventions:
    """For an operation that leaves no choice on some axes. The others are still read one by one."""
    return ChainMap(values, cast(dict[str, object], conventions))


def overlap_of(conventions: Conventions) -> Overlap:
    return Overlap(
        conventions["iou_cmp"], conventions["pixel_offset"], int(conventions["empty_pair"] == 1)
    )
