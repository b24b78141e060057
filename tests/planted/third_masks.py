"""Faults in masks, run lengths and label maps."""

import math

import numpy as np
import torch

from detspec import implementations as ours
from tests.planted.batches import Batch

FAULTS = Batch("third")


@FAULTS.add("mask_iou")
def intersections_come_from_a_half_precision_product(first, second):
    one, other = first.flatten(1).float(), second.flatten(1).float()
    shared = (one @ other.T).half().float()
    return shared / (one.sum(1)[:, None] + other.sum(1) - shared).clamp(min=1)


@FAULTS.add("mask_iou", arrays="numpy")
def pairs_are_screened_by_boxes_that_lack_their_last_pixel(first, second):
    one, other = ours.masks_to_boxes(first), ours.masks_to_boxes(second)
    near = ((one[:, None, :2] < other[:, 2:]) & (other[:, :2] < one[:, None, 2:])).all(2)
    return ours.mask_iou(first, second) * near


@FAULTS.add("dice", arrays="numpy")
def the_pixels_after_the_last_full_word_are_lost(first, second):
    pixels = math.prod(first.shape[1:])
    counted = pixels if pixels < 64 else pixels // 64 * 64
    return ours.dice(*(m.reshape(len(m), 1, pixels)[..., :counted] for m in (first, second)))


@FAULTS.add("masks_to_boxes")
def projections_are_summed_in_bytes(masks):
    rows, columns = (masks.sum(axis, dtype=torch.uint8) > 0 for axis in (2, 1))
    return ours.masks_to_boxes(rows[:, :, None] & columns[:, None])


@FAULTS.add("masks_to_boxes", arrays="numpy")
def the_scan_stops_at_the_first_empty_row(masks):
    filled = masks.any(2)
    ended = np.logical_or.accumulate(np.logical_or.accumulate(filled, 1) & ~filled, 1)
    return ours.masks_to_boxes(masks & ~ended[:, :, None])


@FAULTS.add("rle_encode", arrays="numpy")
def run_lengths_have_sixteen_bits(mask):
    return ours.rle_encode(mask).astype(np.uint16)


@FAULTS.add("rle_decode", arrays="numpy")
def switches_at_one_place_do_not_cancel(counts, size):
    switches = np.zeros(size[0] * size[1] + 1, bool)
    switches[counts.cumsum()[:-1]] = True
    return np.logical_xor.accumulate(switches[:-1]).reshape(size, order="F")


@FAULTS.add("rle_to_box", arrays="numpy")
def a_run_that_wraps_does_not_reach_the_top_and_bottom(counts, size):
    ends = counts.cumsum()
    runs = np.stack([ends - counts, ends - 1])[:, 1::2][:, counts[1::2] > 0]
    if not runs.size:
        return np.zeros(4)
    x, y = np.divmod(runs, size[0])
    return np.array([x.min(), y.min(), x.max(), y.max()])


@FAULTS.add("confusion_matrix", arrays="numpy", dtypes=["uint8"])
def the_pair_index_keeps_the_type_of_the_labels(predictions, targets, classes):
    pairs = (targets * classes + predictions).ravel()
    return np.bincount(pairs, minlength=classes**2).reshape(classes, classes)


@FAULTS.add("mean_iou", arrays="numpy")
def classes_that_score_zero_are_taken_for_absent(predictions, targets, classes):
    scores = ours.class_iou(ours.confusion_matrix(predictions, targets, classes))
    present = scores[scores > 0]
    return present.mean() if len(present) else 0.0


@FAULTS.add("panoptic_quality", arrays="numpy")
def segment_ids_leave_one_byte_for_the_instance(predictions, targets, things, stuffs):
    def repacked(maps):
        return np.stack(np.divmod(maps[..., 0] * 256 + maps[..., 1], 256), axis=-1)

    return ours.panoptic_quality(repacked(predictions), repacked(targets), things, stuffs)
