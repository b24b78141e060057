"""The post-processing of DETR and RT-DETR in transformers."""

from types import SimpleNamespace
from typing import Any

from detspec.libraries import TORCH, Adapter


def detr(logits: Any, boxes: Any, score_threshold: float, image_sizes: Any) -> Any:
    from transformers import DetrImageProcessor

    outputs = SimpleNamespace(logits=logits, pred_boxes=boxes)
    return DetrImageProcessor().post_process_object_detection(outputs, score_threshold, image_sizes)


def rt_detr(
    logits: Any, boxes: Any, score_threshold: float, image_sizes: Any, focal: bool = True
) -> Any:
    from transformers import RTDetrImageProcessor

    outputs = SimpleNamespace(logits=logits, pred_boxes=boxes)
    return RTDetrImageProcessor().post_process_object_detection(
        outputs, score_threshold, image_sizes, use_focal_loss=focal
    )


def rt_detr_softmax(logits: Any, boxes: Any, score_threshold: float, image_sizes: Any) -> Any:
    return rt_detr(logits, boxes, score_threshold, image_sizes, focal=False)


_RT_DETR = "transformers.RTDetrImageProcessor.post_process_object_detection"

ADAPTERS = (
    Adapter(
        "detr_postprocess",
        "transformers.DetrImageProcessor.post_process_object_detection",
        detr,
        TORCH,
    ),
    Adapter("detr_postprocess", _RT_DETR, rt_detr, TORCH),
    Adapter("detr_postprocess", f"{_RT_DETR}(use_focal_loss=False)", rt_detr_softmax, TORCH),
)
CONVENTIONS = {
    "detr_postprocess": {
        "scoring": "softmax",
        "score_cmp": ">",
        "multi_label": False,
        "clip": False,
        "output_order": "input",
    }
}
