"""Shortcuts on masks, run lengths and label maps."""

import numpy as np

from detspec import implementations as ours
from tests.planted.batches import Batch

FAULTS = Batch("second")


@FAULTS.add("masks_to_boxes", arrays="numpy")
def sums_columns_in_a_byte(masks):
    return ours.masks_to_boxes(masks & (masks.sum(1, keepdims=True, dtype=np.uint8) > 0))


@FAULTS.add("masks_to_boxes", arrays="numpy")
def probes_large_masks_for_emptiness(masks):
    step = 2 if min(masks.shape[1:]) >= 128 else 1
    return ours.masks_to_boxes(masks) * masks[:, ::step, ::step].any((1, 2))[:, None]


@FAULTS.add("mask_iou", arrays="numpy")
def prefilters_by_inclusive_boxes(masks1, masks2):
    first, second = ours.masks_to_boxes(masks1)[:, None], ours.masks_to_boxes(masks2)
    apart = (first[..., 2:] <= second[:, :2]) & (first[..., :2] < second[:, :2])
    return ours.mask_iou(masks1, masks2) * ~apart.any(-1)


@FAULTS.add("mask_iou", arrays="numpy")
def mirrors_a_large_square_matrix(masks1, masks2):
    ious = ours.mask_iou(masks1, masks2)
    return np.triu(ious) + np.triu(ious, 1).T if len(masks1) == len(masks2) > 32 else ious


@FAULTS.add("dice", arrays="numpy")
def drops_the_tail_of_the_last_block(masks1, masks2):
    pixels = masks1.shape[1] * masks1.shape[2]
    end = pixels // 4096 * 4096 or pixels
    return ours.dice(*(m.reshape(len(m), 1, pixels)[..., :end] for m in (masks1, masks2)))


@FAULTS.add("rle_encode", arrays="numpy")
def holds_runs_in_16_bits(mask):
    return ours.rle_encode(mask).astype(np.uint16)


@FAULTS.add("rle_decode", arrays="numpy", options=["compressed"])
def extends_the_sign_of_three_characters_at_most(counts, size):
    runs, value, shift = [], 0, 0
    for character in counts:
        code = ord(character) - 48
        value, shift = value | (code & 31) << shift, shift + 5
        if not code & 32:
            value -= (code & 16 and shift <= 15) << shift
            runs.append(value + (runs[-2] if len(runs) > 2 else 0))
            value = shift = 0
    pixels = np.searchsorted(np.cumsum(runs), np.arange(size[0] * size[1]), side="right") % 2
    return pixels.reshape(size, order="F").astype(bool)


@FAULTS.add("rle_to_box", arrays="numpy")
def sees_a_wrap_only_if_the_row_falls(counts, size):
    ends, filled = np.cumsum(counts)[1::2], counts[1::2] > 0
    if not filled.any():
        return np.zeros(4)
    left, top = np.divmod((ends - counts[1::2])[filled], size[0])
    right, bottom = np.divmod(ends[filled] - 1, size[0])
    rows = (0, size[0] - 1) if (bottom < top).any() else (top.min(), bottom.max())
    return np.array([left.min(), rows[0], right.max(), rows[1]])


@FAULTS.add("confusion_matrix", arrays="numpy")
def counts_an_image_in_16_bits(predictions, targets, num_classes):
    images = zip(predictions, targets, strict=True)
    return sum(ours.confusion_matrix(*image, num_classes) % 2**16 for image in images)


@FAULTS.add("mean_iou", arrays="numpy", options=["ignore_index"])
def takes_ignore_index_0_for_none(*arguments, ignore_index):
    return ours.mean_iou(*arguments, ignore_index=ignore_index or None)


@FAULTS.add("mean_dice", arrays="numpy")
def takes_a_rare_class_for_absent(predictions, targets, num_classes):
    matrix = ours.confusion_matrix(predictions, targets, num_classes)
    shares = (matrix.sum(0) + matrix.sum(1)) / matrix.sum()
    return ours.class_dice(matrix)[shares > 1e-4].mean()


@FAULTS.add("panoptic_quality", arrays="numpy")
def holds_instance_ids_in_a_byte(predictions, targets, things, stuffs):
    maps = (np.stack([one[..., 0], one[..., 1] % 256], -1) for one in (predictions, targets))
    return ours.panoptic_quality(*maps, things, stuffs)


@FAULTS.add("panoptic_quality", arrays="numpy")
def has_room_for_255_segments(predictions, targets, things, stuffs):
    predictions = predictions.copy()
    for image in predictions:
        segments, index = np.unique(image[..., 0] * 1000 + image[..., 1], return_inverse=True)
        image[...] = np.stack(np.divmod(segments[index.clip(max=254)], 1000), -1)
    return ours.panoptic_quality(predictions, targets, things, stuffs)
