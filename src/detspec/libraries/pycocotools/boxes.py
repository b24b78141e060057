"""pycocotools' box IoU."""

from typing import Any

import numpy as np

from detspec.libraries import Adapter


def box_iou(boxes1: Any, boxes2: Any) -> Any:
    from pycocotools import mask

    def corner_and_size(boxes: Any) -> Any:
        corners = boxes.astype(np.float64)
        return np.hstack([corners[:, :2], corners[:, 2:] - corners[:, :2]])

    return mask.iou(corner_and_size(boxes1), corner_and_size(boxes2), [0] * len(boxes2))


ADAPTERS = (Adapter("box_iou", "pycocotools.mask.iou", box_iou),)
CONVENTIONS = {"box_iou": {"pixel_offset": 0, "eps": 0, "empty_pair": 0}}
