"""kornia's NMS."""

from typing import Any

from detspec.libraries import TORCH, Adapter


def nms(boxes: Any, scores: Any, iou_threshold: float) -> Any:
    from kornia.geometry import bbox

    return bbox.nms(boxes, scores, iou_threshold)


ADAPTERS = (Adapter("nms", "kornia.geometry.bbox.nms", nms, TORCH),)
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
