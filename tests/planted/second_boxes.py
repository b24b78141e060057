"""Shortcuts in box formats, overlaps and their losses."""

import torch

from detspec import implementations as ours
from tests.planted.batches import Batch

FAULTS = Batch("second")


@FAULTS.add("box_convert")
def keeps_four_decimals(boxes, source, target):
    return ours.box_convert(boxes.double(), source, target).round(decimals=4)


@FAULTS.add("clip_boxes")
def returns_early_if_the_far_corners_fit(boxes, image_size):
    if (boxes >= 0).all() and (boxes[:, 2:] <= max(image_size)).all():
        return boxes
    return ours.clip_boxes_to_image(boxes, image_size)


@FAULTS.add("box_iou")
def takes_close_sets_for_one(boxes1, boxes2):
    same = boxes1.shape == boxes2.shape and torch.allclose(boxes1, boxes2, atol=1e-3)
    return ours.box_iou(boxes1, boxes1 if same else boxes2)


@FAULTS.add("box_iou")
def loses_the_last_chunk_of_a_large_matrix(boxes1, boxes2):
    ious = ours.box_iou(boxes1, boxes2)
    chunks = ious.numel() // 2**20 + 1
    ious[len(ious) // chunks * chunks :] = 0
    return ious


@FAULTS.add("box_iou")
def flushes_slight_overlaps(boxes1, boxes2):
    ious = ours.box_iou(boxes1, boxes2)
    return ious * (ious >= 1e-4)


@FAULTS.add("generalized_box_iou")
def spares_close_pairs_the_penalty(boxes1, boxes2):
    ious = ours.box_iou(boxes1, boxes2)
    return torch.where(ious > 0.95, ious, ours.generalized_box_iou(boxes1, boxes2))


@FAULTS.add("distance_box_iou")
def adds_a_large_eps(boxes1, boxes2):
    return ours.distance_box_iou(boxes1, boxes2, eps=1e-5)


@FAULTS.add("complete_box_iou")
def clamps_at_minus_one(boxes1, boxes2):
    return ours.complete_box_iou(boxes1, boxes2).clamp(min=-1)


@FAULTS.add("generalized_box_iou_loss")
def clips_its_gradient(boxes1, boxes2):
    boxes1 = boxes1.clone()
    if boxes1.requires_grad:
        boxes1.register_hook(lambda gradient: gradient.clamp(-100, 100))
    return ours.generalized_box_iou_loss(boxes1, boxes2)


@FAULTS.add("distance_box_iou_loss", options=["reduction"])
def averages_the_means_of_chunks(boxes1, boxes2, reduction):
    if reduction != "mean" or not len(boxes1):
        return ours.distance_box_iou_loss(boxes1, boxes2, reduction)
    chunks = ours.distance_box_iou_loss(boxes1, boxes2).split(1024)
    return torch.stack([chunk.mean() for chunk in chunks]).mean()


@FAULTS.add("complete_box_iou_loss", options=["target_gradient"])
def detaches_the_aspect_of_the_target(boxes1, boxes2):
    fixed = boxes2.detach()
    aspect = ours.complete_box_iou_loss(boxes1, fixed) - ours.distance_box_iou_loss(boxes1, fixed)
    return ours.distance_box_iou_loss(boxes1, boxes2) + aspect
