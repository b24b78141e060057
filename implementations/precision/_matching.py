"""Matching predictions to objects, for all images and classes at once."""

import torch


def _paired_iou(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    sides = torch.minimum(a[:, 2:], b[:, 2:]) - torch.maximum(a[:, :2], b[:, :2])
    shared = sides.clamp(min=0).prod(1)
    joint = (a[:, 2:] - a[:, :2]).prod(1) + (b[:, 2:] - b[:, :2]).prod(1) - shared
    return shared / joint.masked_fill(joint == 0, 1)


def _same_group(
    predicted: torch.Tensor, objects: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor]:
    """Every pair of a prediction and an object of its group, by prediction and then by object."""
    groups, order = objects.sort(stable=True)
    start = torch.searchsorted(groups, predicted)
    counts = torch.searchsorted(groups, predicted, right=True) - start
    prediction = torch.repeat_interleave(counts)
    skipped = start - (counts.cumsum(0) - counts)
    return prediction, order[
        torch.arange(len(prediction), device=order.device) + skipped[prediction]
    ]


def find_hits(
    boxes: torch.Tensor,
    groups: torch.Tensor,
    objects: torch.Tensor,
    object_groups: torch.Tensor,
    iou_threshold: float,
    *,
    second_choices: bool,
) -> torch.Tensor:
    """The indices, rising, of the predictions that hit. Within a group they come best first.

    Taking objects in turn gives the same pairs as deferred acceptance, which works in rounds: each
    prediction asks for its best remaining object, and each object turns down all but the best
    that has asked. VOC's rule is the first round alone.
    """
    prediction, target = _same_group(groups, object_groups)
    ious = _paired_iou(boxes[prediction], objects[target])
    passing = (ious >= iou_threshold).nonzero()[:, 0]
    # Of equal IoUs, COCO takes the last object and VOC the first.
    order = passing.flip(0) if second_choices else passing
    order = order[ious[order].argsort(descending=True, stable=True)]
    order = order[prediction[order].argsort(stable=True)]
    prediction, target = prediction[order], target[order]

    nobody = len(boxes)
    holder = torch.full_like(object_groups, nobody)
    while True:
        asks = prediction.diff(prepend=prediction.new_full((1,), -1)) != 0
        holder.scatter_reduce_(0, target, prediction.where(asks, nobody), "amin")
        hopeful = prediction <= holder[target]
        if not second_choices or hopeful[asks].all():
            return holder[holder < nobody].sort().values
        prediction, target = prediction[hopeful], target[hopeful]
