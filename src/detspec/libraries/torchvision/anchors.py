"""The anchors of torchvision's detectors."""

from typing import Any

from detspec.libraries import Adapter
from detspec.subjects import Settings


def encode_boxes(boxes: Any, anchors: Any) -> Any:
    from torchvision.models.detection._utils import BoxCoder

    return BoxCoder((1.0, 1.0, 1.0, 1.0)).encode_single(boxes, anchors)


def decode_boxes(offsets: Any, anchors: Any) -> Any:
    from torchvision.models.detection._utils import BoxCoder

    return BoxCoder((1.0, 1.0, 1.0, 1.0)).decode_single(offsets, anchors)


_UTILS = "torchvision.models.detection._utils"
_TORCH = Settings(arrays="torch")

ADAPTERS = (
    Adapter("encode_boxes", f"{_UTILS}.BoxCoder.encode_single", encode_boxes, _TORCH),
    Adapter("decode_boxes", f"{_UTILS}.BoxCoder.decode_single", decode_boxes, _TORCH),
)
CONVENTIONS = {
    # The weights are the caller's choice: they differ between the two stages of one detector.
    "encode_boxes": {"pixel_offset": 0, "eps": 0},
    "decode_boxes": {"pixel_offset": 0, "clamp": "upper"},
}
