"""pycocotools' run-length encoded masks. Its faster successors have the same interface."""

from collections.abc import Callable
from typing import Any

from detspec.libraries import Adapter
from detspec.subjects import Settings


def mask_adapters(name: str, tools: Callable[[], Any]) -> tuple[Adapter, ...]:
    """`tools` imports the module of this name."""

    def rle_encode(mask: Any) -> Any:
        import numpy as np

        return tools().encode(np.asfortranarray(mask, np.uint8))

    def mask_iou(masks1: Any, masks2: Any) -> Any:
        first, second = ([rle_encode(one) for one in masks] for masks in (masks1, masks2))
        return tools().iou(first, second, [False] * len(second))

    def rle_decode(counts: str, size: tuple[int, int]) -> Any:
        return tools().decode({"size": [*size], "counts": counts.encode()})

    def rle_to_box(counts: str, size: tuple[int, int]) -> Any:
        x, y, width, height = tools().toBbox({"size": [*size], "counts": counts.encode()})
        return x, y, x + width, y + height

    return (
        Adapter("mask_iou", f"{name}.iou", mask_iou),
        Adapter("rle_encode", f"{name}.encode", rle_encode),
        Adapter("rle_decode", f"{name}.decode", rle_decode, Settings(options=["compressed"])),
        Adapter("rle_to_box", f"{name}.toBbox", rle_to_box, Settings(options=["compressed"])),
    )


def mask_tools() -> Any:
    from pycocotools import mask

    return mask


ADAPTERS = mask_adapters("pycocotools.mask", mask_tools)
CONVENTIONS = MASK_CONVENTIONS = {
    "mask_iou": {"smoothing": 0, "both_empty": 0, "truth_empty": 0},
    "rle_encode": {},
    "rle_decode": {},
    # An empty mask gives zeros, unless it has foreground runs of length 0.
    "rle_to_box": {"pixel_offset": 0, "empty_mask": "unspecified"},
}
