"""Faults in NMS and its variants."""

import numpy as np

from detspec import implementations as ours
from tests.planted.batches import Batch

FAULTS = Batch("third")


def _ranked(scores):
    return np.argsort(-scores, kind="stable")


def _greedy(clashes, scores):
    """The kept indices, where `clashes[i, j]` says that i, if kept, drops j."""
    alive, kept = np.ones(len(scores), bool), []
    for index in _ranked(scores):
        if alive[index]:
            kept.append(index)
            alive &= ~clashes[index]
    return np.array(kept, np.int64)


@FAULTS.add("nms", arrays="numpy")
def sweep_looks_back_only_its_own_width(boxes, scores, threshold):
    reach = boxes[:, 0] - (boxes[:, 2] - boxes[:, 0])
    near = boxes[None, :, 0] >= reach[:, None]
    return _greedy(near & (ours.box_iou(boxes, boxes) > threshold), scores)


@FAULTS.add("nms", arrays="numpy")
def grid_cells_are_sized_by_the_mean_box(boxes, scores, threshold):
    side = (boxes[:, 2:] - boxes[:, :2]).max(1).mean() if len(boxes) else 1
    x, y = ((boxes[:, :2] + boxes[:, 2:]) / 2 // max(side, 1)).T
    near = (abs(x[:, None] - x) <= 1) & (abs(y[:, None] - y) <= 1)
    return _greedy(near & (ours.box_iou(boxes, boxes) > threshold), scores)


@FAULTS.add("nms", arrays="numpy")
def a_tile_suppresses_itself_before_earlier_tiles_do(boxes, scores, threshold):
    order, kept = _ranked(scores), np.empty(0, np.int64)
    for start in range(0, len(order), 512):
        tile = order[start : start + 512]
        tile = tile[ours.nms(boxes[tile], scores[tile], threshold)]
        covered = (ours.box_iou(boxes[kept], boxes[tile]) > threshold).any(0)
        kept = np.concatenate([kept, tile[~covered]])
    return kept


@FAULTS.add("nms", arrays="numpy")
def matrix_iteration_is_unrolled_ten_times(boxes, scores, threshold):
    order = _ranked(scores)
    clashes = np.triu(ours.box_iou(boxes[order], boxes[order]) > threshold, 1)
    alive = np.ones(len(order), bool)
    for _ in range(10):
        alive = ~clashes[alive].any(0)
    return order[alive]


@FAULTS.add("nms")
def overlaps_are_stored_in_half_precision(boxes, scores, threshold):
    return _greedy((ours.box_iou(boxes, boxes).half() > threshold).numpy(), scores.numpy())


@FAULTS.add("nms", arrays="numpy")
def radix_sort_keys_have_sixteen_bits(boxes, scores, threshold):
    keys = (scores * 65535).astype(np.uint16)
    return ours.nms(boxes, keys.astype(np.float32), threshold)


@FAULTS.add("nms", arrays="numpy")
def a_zero_threshold_counts_as_unset(boxes, scores, threshold):
    return ours.nms(boxes, scores, threshold or 0.5)


@FAULTS.add("batched_nms")
def class_offset_is_the_largest_x2(boxes, scores, labels, threshold):
    if not len(boxes):
        return labels
    step = boxes[:, 2].max().double() + 1
    return ours.nms(boxes.double() + labels[:, None] * step, scores.double(), threshold)


@FAULTS.add("batched_nms")
def labels_are_packed_into_a_byte(boxes, scores, labels, threshold):
    return ours.batched_nms(boxes, scores, labels.byte().long(), threshold)


@FAULTS.add("batched_nms")
def one_class_is_inferred_from_the_first_and_last_label(boxes, scores, labels, threshold):
    if len(labels) and labels[0] == labels[-1]:
        return ours.nms(boxes, scores, threshold)
    return ours.batched_nms(boxes, scores, labels, threshold)


@FAULTS.add("batched_nms", arrays="numpy")
def duplicate_boxes_are_merged_across_classes(boxes, scores, labels, threshold):
    order = _ranked(scores)
    rows = order[np.sort(np.unique(boxes[order], axis=0, return_index=True)[1])]
    return rows[ours.batched_nms(boxes[rows], scores[rows], labels[rows], threshold)]


def _soft(decay, scores, floor, rivals=None):
    scores, left, picked = scores.astype(np.float64), np.arange(len(scores)), []
    while len(left := left[scores[left] > floor]):
        best = left[scores[left].argmax()]
        picked.append(best)
        left = left[left != best]
        scores[left[:rivals]] *= decay[best, left[:rivals]]
    picked = np.array(picked, np.int64)
    return picked, scores[picked]


@FAULTS.add("soft_nms", arrays="numpy")
def slight_overlaps_are_left_out_of_the_sparse_graph(boxes, scores, sigma, floor):
    ious = ours.box_iou(boxes, boxes).astype(np.float64)
    return _soft(np.where(ious > 0.01, np.exp(-(ious**2) / sigma), 1), scores, floor)


@FAULTS.add("soft_nms", arrays="numpy")
def indices_refer_to_the_prefiltered_boxes(boxes, scores, sigma, floor):
    passing = scores > floor
    return ours.soft_nms(boxes[passing], scores[passing], sigma, floor)


@FAULTS.add("linear_soft_nms", arrays="numpy")
def one_block_of_threads_decays_the_rest(boxes, scores, threshold, floor):
    ious = ours.box_iou(boxes, boxes).astype(np.float64)
    return _soft(np.where(ious > threshold, 1 - ious, 1), scores, floor, rivals=1024)


@FAULTS.add("mask_nms", arrays="numpy")
def pairs_are_screened_by_the_iou_of_their_boxes(masks, scores, threshold):
    boxes = ours.masks_to_boxes(masks, pixel_offset=0).astype(np.float64)
    near = ours.box_iou(boxes, boxes) > threshold
    return _greedy(near & (ours.mask_iou(masks, masks) > threshold), scores)


@FAULTS.add("mask_nms", arrays="numpy", options=["labels"])
def labels_are_not_sorted_with_the_masks(masks, scores, threshold, labels=None):
    order = _ranked(scores)
    return order[ours.mask_nms(masks[order], scores[order], threshold, labels=labels)]
