"""Faults in box overlaps, formats, letterboxing, anchors and losses."""

import math

import numpy as np
import torch

from detspec import implementations as ours
from tests.planted.batches import Batch

FAULTS = Batch("third")


@FAULTS.add("box_iou")
def equal_shapes_are_taken_for_a_symmetric_matrix(first, second):
    ious = ours.box_iou(first, second)
    return ious.triu() + ious.triu(1).T if first.shape == second.shape else ious


@FAULTS.add("box_iou")
def the_union_is_at_least_one_pixel(first, second):
    low = torch.maximum(first[:, None, :2], second[:, :2])
    shared = (torch.minimum(first[:, None, 2:], second[:, 2:]) - low).clamp(min=0).prod(2)
    one, other = ((boxes[:, 2:] - boxes[:, :2]).prod(1) for boxes in (first, second))
    return shared / (one[:, None] + other - shared).clamp(min=1)


@FAULTS.add("box_iou", arrays="numpy")
def a_pair_needs_a_corner_inside_the_other_box(first, second):
    def has_corner_in(a, b):
        within = [
            (a[:, None, k] >= b[:, k % 2]) & (a[:, None, k] <= b[:, k % 2 + 2]) for k in range(4)
        ]
        return (within[0] | within[2]) & (within[1] | within[3])

    near = has_corner_in(first, second) | has_corner_in(second, first).T
    return ours.box_iou(first, second) * near


@FAULTS.add("box_iou")
def the_last_partial_chunk_of_columns_stays_zero(first, second):
    if len(first) * len(second) <= 2**16:
        return ours.box_iou(first, second)
    ious, step = first.new_zeros(len(first), len(second)), 2**16 // len(first)
    for chunk in range(len(second) // step):
        columns = slice(chunk * step, (chunk + 1) * step)
        ious[:, columns] = ours.box_iou(first, second[columns])
    return ious


@FAULTS.add("box_iou", arrays="numpy", dtypes=["int16"])
def areas_are_widened_after_the_product(first, second):
    low = np.maximum(first[:, None, :2], second[:, :2])
    shared = (np.minimum(first[:, None, 2:], second[:, 2:]) - low).clip(0).prod(2, dtype=float)
    one, other = (
        ((b[:, 2] - b[:, 0]) * (b[:, 3] - b[:, 1])).astype(float) for b in (first, second)
    )
    return shared / (one[:, None] + other - shared + 1e-9)


@FAULTS.add("generalized_box_iou")
def nothing_overlapping_returns_zeros_early(first, second):
    ious = ours.box_iou(first, second)
    return ours.generalized_box_iou(first, second) if ious.any() else ious


@FAULTS.add("complete_box_iou_loss")
def predictions_are_clamped_to_positive_coordinates(boxes, targets):
    return ours.complete_box_iou_loss(boxes.clamp(min=0), targets)


@FAULTS.add("box_convert")
def four_boxes_are_taken_for_four_rows_of_coordinates(boxes, source, target):
    if boxes.shape[0] == 4:
        return ours.box_convert(boxes.T, source, target).T
    return ours.box_convert(boxes, source, target)


@FAULTS.add("box_convert", dtypes=["int32"])
def the_result_is_cast_back_to_integers(boxes, source, target):
    return ours.box_convert(boxes, source, target).to(boxes.dtype)


@FAULTS.add("clip_boxes")
def each_corner_is_clipped_on_its_outer_side_alone(boxes, size):
    limit = boxes.new_tensor([size[1], size[0]])
    return torch.cat([boxes[:, :2].clamp(min=0), boxes[:, 2:].minimum(limit)], dim=1)


def _placed(boxes, resized, input_size, image_size):
    gain = [new / old for new, old in zip(resized, image_size, strict=True)]
    pad = [(room - new) // 2 for room, new in zip(input_size, resized, strict=True)]
    return boxes * np.array(gain[::-1] * 2) + np.array(pad[::-1] * 2)


@FAULTS.add("letterbox", arrays="numpy")
def the_longer_side_of_the_image_sets_the_ratio(boxes, input_size, image_size):
    longer = int(image_size[1] > image_size[0])
    resized = [round(side * input_size[longer] / image_size[longer]) for side in image_size]
    return _placed(boxes, resized, input_size, image_size)


@FAULTS.add("letterbox", arrays="numpy")
def resized_sides_take_the_ceiling_of_a_float(boxes, input_size, image_size):
    ratio = min(room / side for room, side in zip(input_size, image_size, strict=True))
    return _placed(boxes, [math.ceil(side * ratio) for side in image_size], input_size, image_size)


@FAULTS.add("unletterbox")
def boxes_within_the_unit_square_are_taken_as_normalised(boxes, input_size, image_size):
    if len(boxes) and boxes.abs().max() <= 1:
        boxes = boxes * boxes.new_tensor([input_size[1], input_size[0]] * 2)
    return ours.unletterbox(boxes, input_size, image_size)


@FAULTS.add("unletterbox")
def equal_sizes_return_before_the_clip(boxes, input_size, image_size):
    if tuple(input_size) == tuple(image_size):
        return boxes
    return ours.unletterbox(boxes, input_size, image_size)


@FAULTS.add("unletterbox")
def nearly_equal_aspect_ratios_skip_the_padding(boxes, input_size, image_size):
    (rows, columns), (height, width) = input_size, image_size
    if not math.isclose(columns / rows, width / height, rel_tol=0.01):
        return ours.unletterbox(boxes, input_size, image_size)
    scaled = boxes * boxes.new_tensor([width / columns, height / rows] * 2)
    return ours.clip_boxes_to_image(scaled, image_size)


@FAULTS.add("decode_boxes", options=["weights"])
def one_weight_serves_both_directions(offsets, anchors, weights=(1, 1, 1, 1)):
    centre, _, size, _ = weights
    return ours.decode_boxes(offsets, anchors, (centre, centre, size, size))


@FAULTS.add("match_anchors")
def object_indices_are_kept_in_a_signed_byte(ious, high, low):
    return ours.match_anchors(ious, high, low).to(torch.int8)


@FAULTS.add("focal_loss")
def the_modulating_factor_is_detached(logits, targets, alpha, gamma):
    missed = (logits * (1 - 2 * targets)).sigmoid().detach()
    return missed**gamma * ours.sigmoid_focal_loss(logits, targets, alpha, 0)
