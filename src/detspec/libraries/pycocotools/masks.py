"""pycocotools' IoU of run-length encoded masks."""

from typing import Any

from detspec.libraries import Adapter


def mask_iou(masks1: Any, masks2: Any) -> Any:
    import numpy as np
    from pycocotools import mask

    first, second = (
        [mask.encode(np.asfortranarray(one, np.uint8)) for one in masks]
        for masks in (masks1, masks2)
    )
    return mask.iou(first, second, [False] * len(second))


ADAPTERS = (Adapter("mask_iou", "pycocotools.mask.iou", mask_iou),)
CONVENTIONS = {"mask_iou": {"smoothing": 0, "both_empty": 0, "truth_empty": 0}}
