"""The box overlaps that transformers' detectors are trained with."""

from typing import Any

from detspec.libraries import TORCH, Adapter


def box_iou(boxes1: Any, boxes2: Any) -> Any:
    from transformers.loss import loss_for_object_detection

    return loss_for_object_detection.box_iou(boxes1, boxes2)[0]


def generalized_box_iou(boxes1: Any, boxes2: Any) -> Any:
    from transformers.loss import loss_for_object_detection

    return loss_for_object_detection.generalized_box_iou(boxes1, boxes2)


ADAPTERS = tuple(
    Adapter(
        function.__name__,
        f"transformers.loss.loss_for_object_detection.{function.__name__}",
        function,
        TORCH,
    )
    for function in (box_iou, generalized_box_iou)
)
CONVENTIONS = {
    "box_iou": {"pixel_offset": 0, "eps": 0, "empty_pair": "nan"},
    "generalized_box_iou": {"eps": 0},
}
