"""supervision's box operators."""

from typing import Any

from detspec.libraries import Adapter


def box_iou_batch(boxes1: Any, boxes2: Any) -> Any:
    import supervision

    return supervision.box_iou_batch(boxes1, boxes2)


def clip_boxes(boxes: Any, image_size: tuple[int, int]) -> Any:
    import supervision

    return supervision.clip_boxes(boxes, resolution_wh=image_size[::-1])


ADAPTERS = (
    Adapter("box_iou", "supervision.box_iou_batch", box_iou_batch),
    Adapter("clip_boxes", "supervision.clip_boxes", clip_boxes),
)
CONVENTIONS = {
    "box_iou": {"pixel_offset": 0, "eps": 0, "empty_pair": 0},
    "clip_boxes": {"pixel_offset": 0},
}
