"""ultralytics' assignment, and the matcher of its RT-DETR."""

from typing import Any

from detspec.libraries import TORCH, Adapter, stay_offline


def linear_sum_assignment(cost: Any) -> Any:
    stay_offline()
    from ultralytics.utils import ops

    return ops.linear_sum_assignment(cost)


def hungarian_matcher(logits: Any, boxes: Any, labels: Any, target_boxes: Any, weights: Any) -> Any:
    stay_offline()
    from ultralytics.models.utils.ops import HungarianMatcher

    matcher = HungarianMatcher(dict(zip(("class", "bbox", "giou"), weights, strict=True)))
    return matcher(boxes[None], logits[None], target_boxes, labels, [len(labels)])[0]


ADAPTERS = (
    Adapter("assignment", "ultralytics.utils.ops.linear_sum_assignment", linear_sum_assignment),
    Adapter(
        "detr_match",
        "ultralytics.models.utils.ops.HungarianMatcher",
        hungarian_matcher,
        TORCH,
    ),
)
CONVENTIONS: dict[str, dict[str, object]] = {
    "assignment": {},
    "detr_match": {"class_cost": "focal"},
}
