"""Heads that correct anchors: RetinaNet, FCOS, SSD, and both stages of Faster R-CNN."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from detspec.reference.heads import anchored as reference
from detspec.spec.anchors.offsets import CLAMP, WEIGHTS, weights_keyword
from detspec.spec.boxes.limits import geometry_limits
from detspec.spec.core import fields
from detspec.spec.core.axes import Axis
from detspec.spec.core.domain import Case, Limit, count_limits
from detspec.spec.core.dtypes import FLOATS
from detspec.spec.core.fields import Field, Layout
from detspec.spec.core.operation import Operation
from detspec.spec.core.outputs import Returns
from detspec.spec.heads import axes, options
from detspec.spec.heads.anchored_cases import Maker
from detspec.spec.heads.anchored_judge import Head
from detspec.spec.heads.judge import RULES
from detspec.spec.heads.mistakes import SIZES_SWAPPED
from detspec.spec.heads.outputs import detections, read_proposals
from detspec.spec.suppression import cases
from detspec.spec.suppression.axes import ONE_CLASS_ORDER, OUTPUT_ORDER, OVERLAP_AXES
from detspec.spec.suppression.selection import KEPT_APART, LARGE_ENOUGH

_LOGITS = Field("logits", ("images", "boxes", "classes"))
_OFFSETS = Field("offsets", ("images", "boxes", 4))
_ANCHORS = Field("anchors", ("boxes", 4), "corners")
_LEVELS = Field("levels", ("boxes",), "labels", "integer", least=0)
_SETTINGS = (
    Field("image_sizes", ("images", 2), type="integer", least=1),
    fields.threshold("score_threshold"),
    fields.threshold("iou_threshold"),
    fields.integer("max_candidates", least=1),
    fields.integer("max_detections", least=1),
)


def _count(name: str, axis: int, low: int, high: int, *narrower: int) -> tuple[Limit, ...]:
    return count_limits(
        name, lambda case: [case["logits"].shape[axis]], low, high, narrower=narrower
    )


def _largest(*names: str) -> Callable[[Case], float]:
    return lambda case: max(abs(case[name]).max(initial=0) for name in names if name in case)


_COMMON_LIMITS = (
    *_count("images", 0, 1, 8, 1),
    *count_limits("detections", lambda case: [case["max_detections"]], 1, 3000),
    # These are about the anchors, which have area. A decoded and clipped box may have none.
    *(
        replace(limit, default=False, narrower=()) if limit.key == "zero_area" else limit
        for limit in geometry_limits(lambda case: case["anchors"])
    ),
    Limit("max_logit", 120.0, "the largest |logit|", _largest("logits", "centreness"), (17,)),
    Limit("max_offset", 32.0, "the largest |offset| or distance", _largest("offsets")),
    Limit("max_image_side", 8192, "the longest image side", _largest("image_sizes")),
    *cases.threshold_limits("score_threshold"),
    *cases.threshold_limits("iou_threshold"),
)
_DENSE_LIMITS = (
    *_COMMON_LIMITS,
    *_count("boxes", 1, 1, 3000, 1000, 64),
    *count_limits("candidates", lambda case: [case["max_candidates"]], 1, 3000),
)
_LEVEL_LIMITS = count_limits(
    "levels", lambda case: [len(np.unique(case["levels"]))], 1, 5, narrower=(1,)
)


def _levelled(own: Sequence[Field], **renamed: str) -> Layout:
    """Levels are passed as the number of anchors on each, and objectness without a class axis."""
    names = {f.name: (renamed | {"levels": "anchors_per_level"}).get(f.name, f.name) for f in own}
    classless = own[0].shape[2] == 1

    def pack(case: Case) -> tuple[Any, ...]:
        packed = case | {"levels": np.unique(case["levels"], return_counts=True)[1].tolist()}
        packed["logits"] = case["logits"][..., 0] if classless else case["logits"]
        return tuple(packed[name] for name in names)

    def unpack(**arguments: Any) -> Case:
        case = {name: arguments[argument] for name, argument in names.items()}
        if not all(0 <= count <= len(case["anchors"]) for count in case["levels"]):
            raise ValueError("a level cannot have that many anchors")
        case["levels"] = np.repeat(np.arange(len(case["levels"])), case["levels"])
        return case | ({"logits": np.asarray(case["logits"])[..., None]} if classless else {})

    return Layout(tuple(names.values()), pack, unpack)


def _pack_proposals(case: Case) -> tuple[Any, ...]:
    """Each image has only the first `counts` of its rows."""
    present = np.arange(case["logits"].shape[1]) < case["counts"][:, None]
    logits, offsets = case["logits"][present], case["offsets"][present]
    proposals = [boxes[rows] for boxes, rows in zip(case["anchors"], present, strict=True)]
    settings = (case[field.name] for field in _UNCUT_SETTINGS)
    return logits, offsets.reshape(len(logits), 4 * logits.shape[1]), proposals, *settings


def _unpack_proposals(logits: Any, offsets: Any, proposals: Any, **settings: Any) -> Case:
    counts = np.array([len(boxes) for boxes in proposals])
    present = np.arange(counts.max()) < counts[:, None]

    def padded(rows: Any) -> Any:
        rows = np.asarray(rows)
        table = np.zeros((*present.shape, *rows.shape[1:]), rows.dtype)
        table[present] = rows
        return table

    return {
        "logits": padded(logits),
        "offsets": padded(np.reshape(offsets, (*np.shape(logits), 4))),
        "anchors": padded(np.concatenate([np.reshape(boxes, (-1, 4)) for boxes in proposals])),
        "counts": counts,
        **settings,
    }


def _record(
    function: Callable[..., Any],
    head: Head,
    own: tuple[Field, ...],
    layout: Layout | None,
    *,
    summary: str,
    formula: str,
    limits: tuple[Limit, ...],
    more_axes: tuple[Axis, ...],
    returns: Returns | None = None,
) -> Operation:
    def answer(case: Case, conventions: Any) -> Any:
        arguments = layout.pack(case) if layout else case.values()
        return function(*arguments, **head.options(conventions))

    def is_possible(case: Case) -> bool:
        return "levels" not in case or bool((np.diff(case["levels"]) >= 0).all())

    sized = head.filters_sizes
    overlap = (axis for axis in OVERLAP_AXES if not (sized and axis.name == "empty_pair"))
    return Operation(
        name=function.__name__,
        summary=summary,
        formula=formula,
        fields=own,
        layout=layout,
        precondition=is_possible,
        returns=returns or detections(lambda case: len(case["logits"])),
        axes=(axes.SCORE_CMP, axes.CLIP_STAGE, *overlap, *more_axes),
        rules=(*RULES, KEPT_APART, *([LARGE_ENOUGH] if sized else [])),
        limits=limits,
        dtypes=FLOATS,
        probes=head.maker.probes,
        build=head.maker.build,
        build_large=head.maker.build_large,
        judge=head.judge,
        answer=answer,
        hard_cases=(
            "a score on the threshold",
            "a cap that binds",
            "IoU on the threshold",
            "a chain of overlaps",
            "a box over the edge",
            *(["a box too small"] if sized else []),
        ),
        mistakes=(SIZES_SWAPPED,),
        options=(
            *([weights_keyword(head.maker.weights)] if head.maker.weights else []),
            *([options.MIN_SIZE] if sized else []),
        ),
    )


_UNIT, _SCALED = reference.UNIT_CODER.weights, reference.SCALED_CODER.weights
_SCALED_WEIGHTS = axes.usually(WEIGHTS, "10,10,5,5")
_RETINANET = (_LOGITS, _OFFSETS, _ANCHORS, _LEVELS, *_SETTINGS)
_FCOS = (
    _LOGITS,
    Field("centreness", ("images", "boxes")),
    replace(_OFFSETS, least=0),
    *_RETINANET[2:],
)
_RPN = (Field("logits", ("images", "boxes", 1)), *_RETINANET[1:])
_UNCUT_SETTINGS = tuple(field for field in _SETTINGS if field.name != "max_candidates")

RETINANET_POSTPROCESS = _record(
    reference.retinanet_postprocess,
    Head(Maker("sigmoid", _UNIT), top_k_per="level"),
    _RETINANET,
    _levelled(_RETINANET),
    summary="From RetinaNet's logits (B, N, C) and offsets (B, N, 4) to each image's detections.",
    formula="Sigmoid; score filter; top-k on each level; decode; clip; NMS in each class; cap.",
    limits=(*_DENSE_LIMITS, *_LEVEL_LIMITS, *_count("classes", 2, 1, 91, 1)),
    more_axes=(WEIGHTS, CLAMP, OUTPUT_ORDER),
)
FCOS_POSTPROCESS = _record(
    reference.fcos_postprocess,
    Head(Maker("centreness", None), top_k_per="level"),
    _FCOS,
    _levelled(_FCOS, offsets="distances"),
    summary="From FCOS' logits, centreness and distances in anchor sizes to detections.",
    formula="score = sqrt(sigmoid(logit) sigmoid(centreness)); the sides lie the distances away "
    "from the anchor's centre; then as retinanet_postprocess.",
    limits=RETINANET_POSTPROCESS.limits,
    more_axes=(OUTPUT_ORDER,),
)
SSD_POSTPROCESS = _record(
    reference.ssd_postprocess,
    Head(Maker("softmax", _SCALED), top_k_per="class"),
    (_LOGITS, _OFFSETS, _ANCHORS, *_SETTINGS),
    None,
    summary="From SSD's logits, whose class 0 is the background, and offsets to detections.",
    formula="Softmax; score filter; top-k in each class; decode; clip; NMS in each class; cap.",
    limits=(*_DENSE_LIMITS, *_count("classes", 2, 2, 91, 2)),
    more_axes=(_SCALED_WEIGHTS, CLAMP, OUTPUT_ORDER),
)
RPN_PROPOSALS = _record(
    reference.rpn_proposals,
    Head(Maker("sigmoid", _UNIT), top_k_per="level", nms_per="level", filters_sizes=True),
    _RPN,
    _levelled(_RPN),
    summary="From an RPN's objectness logits (B, N) and offsets to each image's proposals.",
    formula="Sigmoid; score filter; top-k on each level; decode; clip; size filter; "
    "NMS on each level; cap.",
    limits=(*_DENSE_LIMITS, *_LEVEL_LIMITS),
    more_axes=(WEIGHTS, CLAMP, axes.MIN_SIZE, ONE_CLASS_ORDER),
    returns=Returns(
        "per image, (boxes, scores)", read_proposals, lambda case: {"images": len(case["logits"])}
    ),
)
FAST_RCNN_POSTPROCESS = _record(
    reference.fast_rcnn_postprocess,
    Head(Maker("softmax", _SCALED, box_per_class=True), filters_sizes=True),
    (
        _LOGITS,
        Field("offsets", ("images", "boxes", "classes", 4)),
        Field("anchors", ("images", "boxes", 4), "corners"),
        Field("counts", ("images",), type="integer", least=0),
        *_UNCUT_SETTINGS,
    ),
    Layout(
        ("logits", "offsets", "proposals", *(field.name for field in _UNCUT_SETTINGS)),
        _pack_proposals,
        _unpack_proposals,
    ),
    summary="The second stage of Fast and Faster R-CNN: from logits (R, C), whose class 0 is the "
    "background, offsets (R, 4 C) and a list of each image's proposals to detections.",
    formula="Softmax; score filter; decode each class's box; clip; size filter; "
    "NMS in each class; cap.",
    limits=(
        *_COMMON_LIMITS,
        *count_limits(
            "boxes",
            lambda case: case["counts"].clip(max=case["logits"].shape[1]),
            0,
            1000,
            narrower=(64,),
        ),
        *_count("classes", 2, 2, 91, 2),
    ),
    more_axes=(_SCALED_WEIGHTS, CLAMP, axes.usually(axes.MIN_SIZE, 0.01), OUTPUT_ORDER),
)

OPERATIONS = (
    RETINANET_POSTPROCESS,
    FCOS_POSTPROCESS,
    SSD_POSTPROCESS,
    RPN_PROPOSALS,
    FAST_RCNN_POSTPROCESS,
)
