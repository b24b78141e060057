"""detspec's functions of masks and label maps."""

from typing import Any

from detspec.libraries import TORCH, Adapter
from detspec.libraries.detspec import own


def rle_to_box(counts: Any, size: tuple[int, int]) -> Any:
    from detspec import implementations

    return implementations.pack_rles([{"size": size, "counts": counts}]).boxes[0]


ADAPTERS = (
    own("mask_iou"),
    own("dice"),
    own("masks_to_boxes"),
    own("rle_encode"),
    own("rle_decode"),
    Adapter("rle_to_box", "detspec.implementations.pack_rles", rle_to_box, TORCH),
    own("confusion_matrix", options=["ignore_index"]),
    own("mean_iou", options=["ignore_index"]),
    own("mean_dice", options=["ignore_index"]),
    own("panoptic_quality", options=["crowd_ids"]),
)
_PLAIN = {"smoothing": 0, "both_empty": 0, "truth_empty": 0}
_POOLED = {"aggregation": "pooled", "absent_class": "skipped", "truth_empty": 0, "smoothing": 0}
CONVENTIONS = {
    "mask_iou": _PLAIN,
    "dice": _PLAIN,
    "masks_to_boxes": {"pixel_offset": 1, "empty_mask": "zeros"},
    "rle_encode": {},
    "rle_decode": {},
    "rle_to_box": {"pixel_offset": 0, "empty_mask": "zeros"},
    "confusion_matrix": {"rows": "truth"},
    "mean_iou": _POOLED,
    "mean_dice": _POOLED,
    "panoptic_quality": {"truth_void": "excused", "predicted_void": "counted", "smoothing": 0},
}
