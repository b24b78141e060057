"""Optimal assignment, and DETR's matching.

Costs are worked out on the inputs' device. The solver is SciPy's and runs on the host; its answer
goes back to the device. A cost of +inf forbids its pair. NaN, -inf, or so many forbidden pairs
that no assignment is left raise ValueError.
"""

from collections.abc import Sequence

import torch
import torch.nn.functional as F

from detspec.implementations._checks import check_choice, check_range, check_shapes
from detspec.implementations._dtypes import widened
from detspec.implementations.boxes.formats import box_convert
from detspec.implementations.boxes.variants import generalized_box_iou
from detspec.implementations.losses._shared import check_labels

__all__ = ["assignment", "detr_cost", "detr_match", "padded_assignment"]

_ALPHA, _GAMMA = 0.25, 2


def assignment(cost: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """The rising rows, and their columns, of min(N, M) pairs of the least total cost."""
    from scipy.optimize import linear_sum_assignment

    check_shapes(cost=(cost, ("N", "M")))
    try:
        rows, columns = linear_sum_assignment(cost.detach().cpu().double().numpy())
    except ValueError as error:
        raise ValueError(f"cost has no optimal assignment: {error}") from None
    return torch.as_tensor(rows, device=cost.device), torch.as_tensor(columns, device=cost.device)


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
    check_labels(labels, 0, logits.shape[1])
    check_choice("class_cost", class_cost, ("softmax", "focal"))
    if len(weights) != 3 or not all(weight >= 0 for weight in weights):
        raise ValueError(f"weights must be three numbers of at least 0, not {weights}")
    logits, boxes, target_boxes = widened(logits, boxes, target_boxes)
    if class_cost == "softmax":
        by_class = -logits.softmax(1)[:, labels.long()]
    else:
        log_p, log_not_p = (F.logsigmoid(sign * logits[:, labels.long()]) for sign in (1, -1))
        by_class = (1 - _ALPHA) * (_GAMMA * log_p).exp() * log_not_p
        by_class = by_class - _ALPHA * (_GAMMA * log_not_p).exp() * log_p
    distance = (boxes[:, None] - target_boxes).abs().sum(-1)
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
