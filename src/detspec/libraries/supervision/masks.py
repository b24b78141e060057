"""supervision's mask IoU, run lengths and box around a mask."""

from typing import Any

from detspec.libraries import Adapter
from detspec.subjects import Settings


def mask_iou(masks1: Any, masks2: Any) -> Any:
    import supervision

    return supervision.mask_iou_batch(masks1, masks2)


def masks_to_boxes(masks: Any) -> Any:
    import supervision

    return supervision.mask_to_xyxy(masks)


def rle_encode(mask: Any) -> Any:
    import supervision

    return supervision.mask_to_rle(mask, compressed=True)


def rle_decode(counts: str, size: tuple[int, int]) -> Any:
    import supervision

    return supervision.rle_to_mask(counts, resolution_wh=size[::-1])


ADAPTERS = (
    Adapter("mask_iou", "supervision.mask_iou_batch", mask_iou),
    Adapter("masks_to_boxes", "supervision.mask_to_xyxy", masks_to_boxes),
    Adapter("rle_encode", "supervision.mask_to_rle", rle_encode),
    Adapter("rle_decode", "supervision.rle_to_mask", rle_decode, Settings(options=["compressed"])),
)
CONVENTIONS = {
    "mask_iou": {"smoothing": 0, "both_empty": 0, "truth_empty": 0},
    "masks_to_boxes": {"pixel_offset": 1, "empty_mask": "zeros"},
}
