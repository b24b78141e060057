"""detspec's heads of named detectors. They take each operation's arguments as they are."""

from collections.abc import Mapping

from detspec.libraries.detspec import own
from detspec.libraries.torchvision import heads as torchvision
from detspec.libraries.ultralytics import detect_head as ultralytics

CONVENTIONS: dict[str, Mapping[str, object]] = {
    **{name: {**axes, "score_cmp": ">"} for name, axes in torchvision.CONVENTIONS.items()},
    **ultralytics.CONVENTIONS,
    "yolov1_cells": {},
    "yolov1_decode": {"sizes": "sqrt"},
    "yolov3_decode": {"scoring": "sigmoid", "coder": "exp", "box_order": "anchor"},
}
ADAPTERS = (*map(own, CONVENTIONS), own("nms_free_postprocess", options=["classes", "multi_label"]))
