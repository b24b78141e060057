"""torchvision's box around a mask."""

from typing import Any

from detspec.libraries import TORCH, Adapter


def masks_to_boxes(masks: Any) -> Any:
    import torchvision

    return torchvision.ops.masks_to_boxes(masks)


ADAPTERS = (Adapter("masks_to_boxes", "torchvision.ops.masks_to_boxes", masks_to_boxes, TORCH),)
CONVENTIONS = {"masks_to_boxes": {"pixel_offset": 1, "empty_mask": "zeros"}}
