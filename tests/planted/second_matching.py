"""Shortcuts in assignment and DETR's matcher."""

import numpy as np
import torch

from detspec import implementations as ours
from tests.planted.batches import Batch

FAULTS = Batch("second")


@FAULTS.add("assignment", arrays="numpy")
def scales_costs_to_integers(cost):
    return ours.assignment(np.round(cost.astype(float) * 1e4))


@FAULTS.add("assignment", arrays="numpy")
def shortlists_16_rows_a_column(cost):
    listed = np.unique(cost.argsort(0, kind="stable")[:16])
    if len(listed) < cost.shape[1]:
        return ours.assignment(cost)
    rows, columns = ours.assignment(cost[listed])
    return listed[rows], columns


@FAULTS.add("assignment", arrays="numpy")
def caps_costs_at_its_infinity(cost):
    return ours.assignment(cost.clip(max=1e5))


@FAULTS.add("padded_assignment")
def counts_only_gains(cost, no_object):
    gains = (cost.double() - no_object[:, None]).clamp(max=0)
    return ours.padded_assignment(gains, torch.zeros(len(cost), dtype=gains.dtype))


@FAULTS.add("detr_cost")
def clips_corners_to_the_image(logits, boxes, labels, target_boxes, weights):
    corners = (ours.box_convert(one, "cxcywh", "xyxy").clamp(0, 1) for one in (boxes, target_boxes))
    cost = ours.detr_cost(logits, boxes, labels, target_boxes, (*weights[:2], 0))
    return cost - weights[2] * ours.generalized_box_iou(*corners)


@FAULTS.add("detr_match")
def copies_costs_in_half_precision(*arguments):
    return ours.assignment(ours.detr_cost(*arguments).half().float())
