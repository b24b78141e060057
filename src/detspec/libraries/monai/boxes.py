"""MONAI's box operators."""

from typing import Any

from detspec.libraries import TORCH, Adapter
from detspec.libraries.monai import make_importable


def box_iou(boxes1: Any, boxes2: Any) -> Any:
    make_importable()
    from monai.data import box_utils

    return box_utils.box_iou(boxes1, boxes2)


def box_giou(boxes1: Any, boxes2: Any) -> Any:
    make_importable()
    from monai.data import box_utils

    return box_utils.box_giou(boxes1, boxes2)


def giou_loss(boxes1: Any, boxes2: Any) -> Any:
    make_importable()
    from monai.losses import BoxGIoULoss

    return BoxGIoULoss(reduction="none")(boxes1, boxes2)


def convert_box_mode(boxes: Any, source: str, target: str) -> Any:
    make_importable()
    from monai.data import box_utils

    modes = {"xyxy": "xyxy", "xywh": "xywh", "cxcywh": "ccwh"}
    return box_utils.convert_box_mode(boxes, modes[source], modes[target])


def clip_boxes_to_image(boxes: Any, image_size: tuple[int, int]) -> Any:
    make_importable()
    from monai.data import box_utils

    return box_utils.clip_boxes_to_image(boxes, image_size[::-1], remove_empty=False)[0]


_HOME = "monai.data.box_utils"

ADAPTERS = (
    Adapter("box_iou", f"{_HOME}.box_iou", box_iou, TORCH),
    Adapter("generalized_box_iou", f"{_HOME}.box_giou", box_giou, TORCH),
    Adapter("generalized_box_iou_loss", "monai.losses.BoxGIoULoss", giou_loss, TORCH),
    Adapter("box_convert", f"{_HOME}.convert_box_mode", convert_box_mode, TORCH),
    Adapter("clip_boxes", f"{_HOME}.clip_boxes_to_image", clip_boxes_to_image, TORCH),
)
CONVENTIONS: dict[str, dict[str, object]] = {
    "box_iou": {"pixel_offset": 0, "eps": 1e-6, "empty_pair": 0},
    "generalized_box_iou": {"eps": 1e-6},
    "generalized_box_iou_loss": {"eps": 1e-6},
    "box_convert": {},
    "clip_boxes": {"pixel_offset": 0},
}
