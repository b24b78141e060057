"""faster-coco-eval's run-length encoded masks, which have the interface of pycocotools."""

from typing import Any

from detspec.libraries.pycocotools.masks import MASK_CONVENTIONS, mask_adapters


def mask_tools() -> Any:
    from faster_coco_eval.core import mask

    return mask


ADAPTERS = mask_adapters("faster_coco_eval.core.mask", mask_tools)
CONVENTIONS = MASK_CONVENTIONS
