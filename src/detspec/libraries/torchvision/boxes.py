"""torchvision's box operators."""

from collections.abc import Callable
from typing import Any

from detspec.libraries import TORCH, Adapter
from detspec.libraries.torchvision import DOCUMENTED_BOXES
from detspec.subjects import Settings


def _calling(name: str) -> Callable[..., Any]:
    def operator(*arguments: Any, **keywords: Any) -> Any:
        import torchvision

        return getattr(torchvision.ops, name)(*arguments, **keywords)

    return operator


def convert_bounding_box_format(boxes: Any, source: str, target: str) -> Any:
    from torchvision.transforms.v2 import functional

    return functional.convert_bounding_box_format(boxes, source, target)


CONVENTIONS: dict[str, dict[str, object]] = {
    "box_iou": {"pixel_offset": 0, "eps": 0},
    "box_convert": {},
    "clip_boxes": {"pixel_offset": 0},
    "generalized_box_iou": {"eps": 0},
    "distance_box_iou": {"eps": 1e-7},
    "complete_box_iou": {"eps": 1e-7},
    "generalized_box_iou_loss": {"eps": 1e-7},
    "distance_box_iou_loss": {"eps": 1e-7},
    "complete_box_iou_loss": {"eps": 1e-7, "ciou_alpha": "constant"},
}
_LOSS = DOCUMENTED_BOXES | Settings(options=["reduction", "target_gradient"])
ADAPTERS = (
    *(
        Adapter(
            name,
            f"torchvision.ops.{name}",
            _calling(name),
            _LOSS if name.endswith("loss") else DOCUMENTED_BOXES,
        )
        for name in CONVENTIONS
        if name != "clip_boxes"
    ),
    Adapter(
        "clip_boxes",
        "torchvision.ops.clip_boxes_to_image",
        _calling("clip_boxes_to_image"),
        TORCH,
    ),
    Adapter(
        "box_convert",
        "torchvision.transforms.v2.functional.convert_bounding_box_format",
        convert_bounding_box_format,
        DOCUMENTED_BOXES,
    ),
)
