"""MONAI's NMS."""

from typing import Any

from detspec.libraries import TORCH, Adapter
from detspec.libraries.monai import make_importable


def nms(boxes: Any, scores: Any, iou_threshold: float) -> Any:
    make_importable()
    from monai.data import box_utils

    return box_utils.non_max_suppression(boxes, scores, iou_threshold)


def batched_nms(boxes: Any, scores: Any, labels: Any, iou_threshold: float) -> Any:
    make_importable()
    from monai.data import box_utils

    return box_utils.batched_nms(boxes, scores, labels, iou_threshold)


ADAPTERS = (
    Adapter("nms", "monai.data.box_utils.non_max_suppression", nms, TORCH),
    Adapter("batched_nms", "monai.data.box_utils.batched_nms", batched_nms, TORCH),
)
_NMS = {
    "iou_cmp": ">",
    "pixel_offset": 0,
    "eps": 1e-6,
    "empty_pair": 0,
    "variant": "greedy",
    "output_order": "score",
}
CONVENTIONS = {"nms": _NMS, "batched_nms": _NMS}
