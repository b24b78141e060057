"""detspec's heads of named detectors. They take each operation's arguments as they are."""

from collections.abc import Callable, Mapping
from typing import Any

from detspec.libraries import Adapter
from detspec.libraries.torchvision import heads as torchvision
from detspec.libraries.ultralytics import detect_head as ultralytics
from detspec.subjects import Settings


def implementation(name: str) -> Callable[..., Any]:
    def call(*arguments: Any) -> Any:
        from detspec import implementations

        return getattr(implementations, name)(*arguments)

    return call


CONVENTIONS: dict[str, Mapping[str, object]] = {
    **{name: {**own, "score_cmp": ">"} for name, own in torchvision.CONVENTIONS.items()},
    **ultralytics.CONVENTIONS,
    "yolov1_cells": {},
    "yolov1_decode": {"sizes": "sqrt"},
    "yolov3_decode": {"scoring": "sigmoid", "coder": "exp", "box_order": "anchor"},
}
ADAPTERS = tuple(
    Adapter(name, f"detspec.implementations.{name}", implementation(name), Settings(arrays="torch"))
    for name in CONVENTIONS
)
