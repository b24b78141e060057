"""detspec's decoders and post-processors."""

from collections.abc import Mapping

from detspec.libraries.detspec import own
from detspec.libraries.detspec.suppression import GREEDY
from detspec.libraries.torchvision.heads import DETECTORS
from detspec.libraries.ultralytics import heads as ultralytics

_FILTER = {"score_cmp": ">", "multi_label": False, "output_order": "score"}
_DENSE = {**_FILTER, **GREEDY, "max_candidates": "all", "class_mode": "per_class", "top_k": "after"}

CONVENTIONS: dict[str, Mapping[str, object]] = {
    "postprocess": _DENSE,
    "yolo_postprocess": _DENSE,
    "detr_postprocess": {
        **_FILTER,
        "scoring": "softmax",
        "max_candidates": "queries",
        "clip": False,
    },
    **{name: {**axes, "score_cmp": ">"} for name, axes in DETECTORS.items()},
    "nms_free_postprocess": ultralytics.CONVENTIONS["nms_free_postprocess"],
    "yolov1_cells": {},
    "yolov1_decode": {"sizes": "sqrt"},
    "yolov3_decode": {"scoring": "sigmoid", "coder": "exp", "box_order": "anchor"},
    "yolov8_decode": {},
}
ADAPTERS = (
    *map(own, CONVENTIONS),
    own("postprocess", options=["classes", "class_agnostic", "multi_label", "max_candidates"]),
    own("detr_postprocess", options=["multi_label", "max_candidates"]),
    own("nms_free_postprocess", options=["classes", "multi_label"]),
)
