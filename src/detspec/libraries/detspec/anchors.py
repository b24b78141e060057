"""detspec's anchors."""

from typing import Any

from detspec.libraries import Adapter
from detspec.subjects import Settings


def encode_boxes(boxes: Any, anchors: Any) -> Any:
    from detspec import implementations

    return implementations.encode_boxes(boxes, anchors)


def decode_boxes(offsets: Any, anchors: Any) -> Any:
    from detspec import implementations

    return implementations.decode_boxes(offsets, anchors)


ADAPTERS = tuple(
    Adapter(f.__name__, f"detspec.implementations.{f.__name__}", f, Settings(arrays="torch"))
    for f in (encode_boxes, decode_boxes)
)
CONVENTIONS = {
    "encode_boxes": {"weights": "1,1,1,1", "pixel_offset": 0, "eps": 0},
    "decode_boxes": {"weights": "1,1,1,1", "pixel_offset": 0, "clamp": "upper"},
}
