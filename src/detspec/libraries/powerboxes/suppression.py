"""powerboxes' NMS, which takes float64 scores."""

from typing import Any

import numpy as np

from detspec.libraries import Adapter
from detspec.libraries.powerboxes import NOT_EMPTY


def nms(boxes: Any, scores: Any, iou_threshold: float) -> Any:
    import powerboxes

    return powerboxes.nms(boxes, scores.astype(np.float64), iou_threshold, 0)


def rtree_nms(boxes: Any, scores: Any, iou_threshold: float) -> Any:
    import powerboxes

    return powerboxes.rtree_nms(boxes, scores.astype(np.float64), iou_threshold, 0)


ADAPTERS = (
    Adapter("nms", "powerboxes.nms", nms, NOT_EMPTY),
    Adapter("nms", "powerboxes.rtree_nms", rtree_nms, NOT_EMPTY),
)
CONVENTIONS = {
    "nms": {
        "iou_cmp": ">",
        "pixel_offset": 0,
        "eps": 0,
        "empty_pair": 0,
        "variant": "greedy",
        "output_order": "score",
    }
}
