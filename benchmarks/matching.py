"""Assignment beside SciPy's, and DETR's matching beside the usual lines of torch."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from torchvision.ops import box_convert, generalized_box_iou

from benchmarks.duels import duel, integers, normal
from benchmarks.timing import Entry, Race, on
from benchmarks.workloads import detections, matching_cost
from detspec import implementations as ours


def _assignment(costs: Callable[[], Any], device: str) -> Race:
    def pairs(output: Any) -> Any:
        return torch.stack([torch.as_tensor(part) for part in output])

    entries = [
        Entry("detspec, tensors", lambda cost: partial(ours.assignment, *on(device, cost)), pairs),
        Entry("detspec, NumPy", lambda cost: partial(ours.assignment, cost), pairs),
        Entry("SciPy", lambda cost: partial(linear_sum_assignment, cost), pairs),
    ]
    return Race([[costs()]], entries, lambda cost: pairs(linear_sum_assignment(cost)))


def _cost(logits: Any, boxes: Any, labels: Any, targets: Any) -> torch.Tensor:
    overlap = generalized_box_iou(*(box_convert(b, "cxcywh", "xyxy") for b in (boxes, targets)))
    return 5 * torch.cdist(boxes, targets, p=1) - logits.softmax(1)[:, labels] - 2 * overlap


def _scene(queries: int, objects: int) -> list[Any]:
    boxes, targets = (detections(n, per_object=2, seed=n)[0] / 1333 for n in (queries, objects))
    return [normal(queries, 92), boxes, integers(0, 91, objects), targets]


def _races(queries: int, objects: int) -> dict[str, Any]:
    scene = partial(_scene, queries, objects)
    return {
        "assignment": partial(_assignment, partial(matching_cost, queries, objects)),
        "assignment-float32": partial(
            _assignment, lambda: matching_cost(queries, objects, False).astype(np.float32)
        ),
        "assignment-all-tied": partial(_assignment, partial(np.ones, (queries, objects))),
        "padded_assignment": duel(
            ours.padded_assignment, None, lambda: [matching_cost(queries, objects), normal(queries)]
        ),
        "detr_cost": duel(ours.detr_cost, _cost, scene),
        "detr_match": duel(
            ours.detr_match, lambda *given: linear_sum_assignment(_cost(*given).cpu()), scene
        ),
    }


RACES = {
    f"{name}-{queries}x{objects}": race
    for queries, objects in ((100, 5), (900, 100))
    for name, race in _races(queries, objects).items()
}
