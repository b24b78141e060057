"""torchvision's box around a mask."""

from typing import Any

from detspec.libraries import Adapter
from detspec.subjects import Settings


def masks_to_boxes(masks: Any) -> Any:
    import torchvision

    return torchvision.ops.masks_to_boxes(masks)


ADAPTERS = (
    Adapter(
        "masks_to_boxes", "torchvision.ops.masks_to_boxes", masks_to_boxes, Settings(arrays="torch")
    ),
)
CONVENTIONS = {"masks_to_boxes": {"pixel_offset": 1, "empty_mask": "zeros"}}
