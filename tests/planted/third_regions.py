"""Faults in the pooling and pasting of regions."""

import torch
from torch.nn import functional

from detspec import implementations as ours
from tests.planted.batches import Batch

FAULTS = Batch("third")


@FAULTS.add("roi_align")
def results_stay_grouped_by_image(features, rois, *grid):
    return ours.roi_align(features, rois[rois[:, 0].argsort(stable=True)], *grid)


@FAULTS.add("roi_align")
def adaptive_sampling_stops_at_eight_points(features, rois, size, scale, ratio):
    pooled = ours.roi_align(features, rois, size, scale, ratio)
    if ratio <= 0:
        bins = (rois[:, 3:] - rois[:, 1:3]) * scale / rois.new_tensor([size[1], size[0]])
        large = bins.amin(1) > 8
        pooled[large] = ours.roi_align(features, rois[large], size, scale, 8)
    return pooled


@FAULTS.add("roi_align")
def the_scale_goes_through_a_whole_stride(features, rois, size, scale, ratio):
    return ours.roi_align(features, rois, size, 1 / round(1 / scale) if scale < 1 else scale, ratio)


@FAULTS.add("roi_align", options=["aligned"])
def aligned_regions_keep_the_least_size(features, rois, size, scale, ratio, aligned=False):
    rois = rois.clone()
    rois[:, 3:] = rois[:, 3:].maximum(rois[:, 1:3] + 1 / scale)
    return ours.roi_align(features, rois, size, scale, ratio, aligned)


@FAULTS.add("roi_align")
def regions_that_start_past_the_last_cell_are_skipped(features, rois, size, scale, ratio):
    last = rois.new_tensor([features.shape[3] - 1, features.shape[2] - 1])
    pooled = ours.roi_align(features, rois, size, scale, ratio)
    pooled[(rois[:, 1:3] * scale > last).any(1)] = 0
    return pooled


@FAULTS.add("roi_align_backward")
def the_gradient_of_a_repeated_region_is_overwritten(features, rois, *grid):
    distinct, rows = rois.unique(dim=0, return_inverse=True)
    pooled = ours.roi_align(features, distinct, *grid)[rows]
    overwritten = (rows[:, None] == rows).triu(1).any(1)
    return torch.where(overwritten[:, None, None, None], pooled.detach(), pooled)


@FAULTS.add("multiscale_roi_align")
def the_order_is_restored_with_the_same_permutation(features, rois, _, size, ratio, canonical):
    order = ours.fpn_level(rois[:, 1:], canonical_scale=canonical).argsort(stable=True)
    return ours.multiscale_roi_align(features, rois[order], size, ratio, canonical)[order]


@FAULTS.add("roi_pool")
def the_running_maximum_starts_at_zero(features, rois, size, scale):
    return ours.roi_pool(features, rois, size, scale).clamp(min=0)


@FAULTS.add("crop_and_resize")
def exact_multiples_are_shrunk_by_averaging(image, boxes, size):
    crops = ours.crop_and_resize(image, boxes, size)
    for index, (x1, y1, x2, y2) in enumerate(boxes.long().tolist()):
        if (y2 - y1) % size[0] == 0 and (x2 - x1) % size[1] == 0:
            crops[index] = functional.adaptive_avg_pool2d(image[:, y1:y2, x1:x2], size)
    return crops


@FAULTS.add("paste_masks")
def masks_are_stretched_over_the_clipped_box(masks, boxes, size):
    return ours.paste_masks(masks, ours.clip_boxes_to_image(boxes, size), size)


@FAULTS.add("paste_masks")
def the_window_has_a_margin_of_one_pixel(masks, boxes, size):
    low, high = boxes[:, :2].floor() - 1, boxes[:, 2:].ceil() + 1
    x, y = torch.arange(size[1]), torch.arange(size[0])
    columns = (x >= low[:, :1]) & (x < high[:, :1])
    rows = (y >= low[:, 1:]) & (y < high[:, 1:])
    return ours.paste_masks(masks, boxes, size) * rows[:, :, None] * columns[:, None]
