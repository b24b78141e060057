"""The matchers of transformers' DETR and RT-DETR."""

from types import SimpleNamespace
from typing import Any

from detspec.libraries import TORCH, Adapter
from detspec.subjects import Settings


def _match(matcher: Any, logits: Any, boxes: Any, labels: Any, target_boxes: Any) -> Any:
    if boxes.element_size() < 4:  # as under autocast: the CPU has no cdist in 16 bits
        boxes, target_boxes = boxes.float(), target_boxes.float()
    outputs = {"logits": logits[None], "pred_boxes": boxes[None]}
    return matcher(outputs, [{"class_labels": labels, "boxes": target_boxes}])[0]


def detr(logits: Any, boxes: Any, labels: Any, target_boxes: Any, weights: Any) -> Any:
    from transformers.loss.loss_for_object_detection import HungarianMatcher

    return _match(HungarianMatcher(*weights), logits, boxes, labels, target_boxes)


def rt_detr(logits: Any, boxes: Any, labels: Any, target_boxes: Any, weights: Any) -> Any:
    from transformers.loss.loss_rt_detr import RTDetrHungarianMatcher

    config = SimpleNamespace(use_focal_loss=True, matcher_alpha=0.25, matcher_gamma=2.0)
    config.matcher_class_cost, config.matcher_bbox_cost, config.matcher_giou_cost = weights
    return _match(RTDetrHungarianMatcher(config), logits, boxes, labels, target_boxes)


ADAPTERS = (
    Adapter(
        "detr_match",
        "transformers.loss.loss_for_object_detection.HungarianMatcher",
        detr,
        TORCH,
    ),
    Adapter(
        "detr_match",
        "transformers.loss.loss_rt_detr.RTDetrHungarianMatcher",
        rt_detr,
        Settings(arrays="torch", conventions={"class_cost": "focal"}),
    ),
)
CONVENTIONS = {"detr_match": {"class_cost": "softmax"}}
