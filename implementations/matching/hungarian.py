"""DETR's matching. Costs are worked out on the inputs' device, and solved by `assignment`."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F

from detspec.implementations._checks import check_choice, check_range, check_shapes
from detspec.implementations._dtypes import widened
from detspec.implementations.boxes.formats import box_convert
from detspec.implementations.boxes.variants import generalized_box_iou
from detspec.implementations.losses._shared import checked_labels
from detspec.implementations.matching.solver import assignment

__all__ = ["detr_cost", "detr_match", "padded_assignment"]

_ALPHA, _GAMMA = 0.25, 2


def padded_assignment(cost: torch.Tensor, no_object: torch.Tensor) -> torch.Tensor:
    """Each query's object, or -1, where a query without an object costs its `no_object`."""
    check_shapes(cost=(cost, ("Q", "G")), no_object=(no_object, ("Q",)))
    check_range("the number of objects in cost", cost.shape[1], 0, len(cost))
    # Every query pays for "no object" unless it gets one, so no padding is needed.
    extra = cost.cpu().double() - no_object.cpu().double()[:, None]
    queries, objects = assignment(extra)
    return torch.full((len(cost),), -1).index_put((queries,), objects).to(cost.device)


def detr_cost(
    logits: torch.Tensor,
    boxes: torch.Tensor,
    labels: torch.Tensor,
    target_boxes: torch.Tensor,
    weights: Sequence[float] = (1, 5, 2),
    *,
    class_cost: str = "softmax",
) -> torch.Tensor:
    """The (Q, G) costs, from boxes (cx, cy, w, h) and the `weights` of class, L1 and GIoU.

    The class cost is that of a "softmax", or the "focal" one. A NaN stays in its row or column.
    """
    check_shapes(
        logits=(logits, ("Q", "C")),
        boxes=(boxes, ("Q", 4)),
        labels=(labels, ("G",)),
        target_boxes=(target_boxes, ("G", 4)),
    )
    labels = checked_labels(labels, 0, logits.shape[1])
    check_choice("class_cost", class_cost, ("softmax", "focal"))
    if len(weights) != 3 or not all(weight >= 0 for weight in weights):
        raise ValueError(f"weights must be three numbers of at least 0, not {weights}")
    logits, boxes, target_boxes = widened(logits, boxes, target_boxes)
    if class_cost == "softmax":
        by_class = -logits.softmax(1).index_select(1, labels)
    else:
        own = logits.index_select(1, labels)
        log_p, log_not_p = F.logsigmoid(own), F.logsigmoid(-own)
        by_class = (1 - _ALPHA) * (_GAMMA * log_p).exp() * log_not_p
        by_class = by_class - _ALPHA * (_GAMMA * log_not_p).exp() * log_p
    # Coordinates go first, since torch is slow along a last axis of four.
    distance = (
        (boxes.T.contiguous()[:, :, None] - target_boxes.T.contiguous()[:, None]).abs().sum(0)
    )
    overlap = generalized_box_iou(
        *(box_convert(b, "cxcywh", "xyxy") for b in (boxes, target_boxes))
    )
    return weights[0] * by_class + weights[1] * distance - weights[2] * overlap


def detr_match(
    logits: torch.Tensor,
    boxes: torch.Tensor,
    labels: torch.Tensor,
    target_boxes: torch.Tensor,
    weights: Sequence[float] = (1, 5, 2),
    *,
    class_cost: str = "softmax",
) -> tuple[torch.Tensor, torch.Tensor]:
    """Queries, and the object of each, at the least total `detr_cost`."""
    with torch.no_grad():
        cost = detr_cost(logits, boxes, labels, target_boxes, weights, class_cost=class_cost)
    return assignment(cost)
