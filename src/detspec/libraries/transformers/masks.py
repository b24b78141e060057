"""The mask utilities of transformers' DETR and SAM."""

from typing import Any

from detspec.libraries import TORCH, Adapter


def masks_to_boxes(masks: Any) -> Any:
    from transformers.models.detr import image_processing_detr

    return image_processing_detr.masks_to_boxes(masks)


def rle_encode(mask: Any) -> Any:
    from transformers.models.sam import image_processing_sam

    return image_processing_sam._mask_to_rle(mask[None])[0]


def rle_decode(counts: Any, size: tuple[int, int]) -> Any:
    from transformers.models.sam import image_processing_sam

    return image_processing_sam._rle_to_mask({"size": size, "counts": counts.tolist()})


_DETR = "transformers.models.detr.image_processing_detr"
_SAM = "transformers.models.sam.image_processing_sam"

ADAPTERS = (
    Adapter("masks_to_boxes", f"{_DETR}.masks_to_boxes", masks_to_boxes, TORCH),
    Adapter("rle_encode", f"{_SAM}._mask_to_rle", rle_encode, TORCH),
    Adapter("rle_decode", f"{_SAM}._rle_to_mask", rle_decode),
)
CONVENTIONS = {"masks_to_boxes": {"pixel_offset": 1, "empty_mask": "unspecified"}}
