"""ultrafast-pycocotools's run-length encoded masks, which have the interface of pycocotools."""

from typing import Any

from detspec.libraries.pycocotools.masks import MASK_CONVENTIONS, mask_adapters


def mask_tools() -> Any:
    from ultrafast_pycocotools import mask

    return mask


ADAPTERS = mask_adapters("ultrafast_pycocotools.mask", mask_tools)
CONVENTIONS = MASK_CONVENTIONS
