"""Shortcuts in pooling, cropping, pasting and the letterbox."""

import torch

from detspec import implementations as ours
from tests.planted.batches import Batch

FAULTS = Batch("second")
_INPUT_SIZES = {}


@FAULTS.add("roi_align")
def takes_16_adaptive_samples_at_most(features, rois, output_size, scale, sampling_ratio):
    pooled = ours.roi_align(features, rois, output_size, scale, sampling_ratio)
    bins = (rois[:, 3:] - rois[:, 1:3]) * scale / torch.tensor(output_size).flip(0)
    capped = (bins > 16).all(1) & (sampling_ratio < 1)
    pooled[capped] = ours.roi_align(features, rois[capped], output_size, scale, 16)
    return pooled


@FAULTS.add("roi_align")
def skips_regions_that_end_before_the_map(features, rois, *rest):
    return ours.roi_align(features, rois, *rest) * (rois[:, 3:] >= 0).all(1)[:, None, None, None]


@FAULTS.add("roi_align")
def leaves_channels_past_the_last_full_block(features, rois, *rest):
    pooled = ours.roi_align(features, rois, *rest)
    pooled[:, features.shape[1] // 64 * 64 or features.shape[1] :] = 0
    return pooled


@FAULTS.add("roi_align_backward")
def sends_one_gradient_for_repeated_regions(features, rois, *rest):
    pooled = ours.roi_align(features, rois, *rest)
    repeated = (rois[:, None] == rois).all(-1).tril(-1).any(1)
    return torch.where(repeated[:, None, None, None], pooled.detach(), pooled)


@FAULTS.add("roi_pool")
def divides_by_a_whole_stride(features, rois, output_size, scale):
    return ours.roi_pool(features, rois, output_size, 1 / round(1 / scale) if scale < 1 else scale)


@FAULTS.add("roi_pool")
def reuses_the_result_of_an_equal_box(features, rois, *rest):
    repeats = (rois[1:, 1:] == rois[:-1, 1:]).all(1)  # whatever the image
    rois = rois.clone()
    rois[1:][repeats] = rois[:-1][repeats]
    return ours.roi_pool(features, rois, *rest)


@FAULTS.add("multiscale_roi_align")
def picks_the_level_of_the_clipped_box(features, rois, image_size, size, sampling_ratio, canonical):
    clipped = ours.clip_boxes_to_image(rois[:, 1:], image_size)
    levels = ours.fpn_level(clipped, canonical_scale=canonical)
    pooled = features[0].new_zeros(len(rois), features[0].shape[1], *size)
    for level, maps in enumerate(features, start=2):
        own = levels == level
        pooled[own] = ours.roi_align(maps, rois[own], size, 2.0**-level, sampling_ratio)
    return pooled


@FAULTS.add("crop_and_resize")
def copies_a_crop_of_the_transposed_size(image, boxes, output_size):
    crops = ours.crop_and_resize(image, boxes, output_size)
    for crop, (x1, y1, x2, y2) in zip(crops, boxes.long().tolist(), strict=True):
        if (x2 - x1, y2 - y1) == tuple(output_size):
            crop[:] = image[:, y1:y2, x1:x2].reshape(crop.shape)
    return crops


@FAULTS.add("crop_and_resize", options=["antialias"])
def antialiases_only_if_both_sides_shrink(image, boxes, output_size, antialias):
    shrinks = (boxes[:, 2:] - boxes[:, :2] >= torch.tensor(output_size).flip(0)).all(1)
    crops = ours.crop_and_resize(image, boxes, output_size)
    crops[shrinks] = ours.crop_and_resize(image, boxes[shrinks], output_size, antialias)
    return crops


@FAULTS.add("paste_masks")
def paints_one_pixel_around_the_box(masks, boxes, image_size):
    rows, columns = (
        (pixels >= boxes[:, [axis]].floor() - 1) & (pixels < boxes[:, [axis + 2]].ceil() + 1)
        for axis, pixels in zip((1, 0), map(torch.arange, image_size), strict=True)
    )
    return ours.paste_masks(masks, boxes, image_size) * rows[:, :, None] * columns[:, None]


@FAULTS.add("letterbox")
def skips_a_resize_of_under_a_hundredth(boxes, input_size, image_size):
    (height, width), (rows, columns) = input_size, image_size
    if 1 <= min(height / rows, width / columns) < 1.01:
        return boxes + torch.tensor([(width - columns) // 2, (height - rows) // 2] * 2)
    return ours.letterbox(boxes, input_size, image_size)


@FAULTS.add("unletterbox")
def stretches_if_the_shapes_nearly_agree(boxes, input_size, image_size):
    gains = torch.tensor(input_size).double() / torch.tensor(image_size)
    if torch.isclose(*gains, rtol=0.01):
        return ours.clip_boxes_to_image(boxes / gains.flip(0).repeat(2), image_size)
    return ours.unletterbox(boxes, input_size, image_size)


@FAULTS.add("unletterbox")
def caches_the_fit_by_the_image_size(boxes, input_size, image_size):
    if image_size not in _INPUT_SIZES:
        _INPUT_SIZES.clear()
        _INPUT_SIZES[image_size] = input_size
    return ours.unletterbox(boxes, _INPUT_SIZES[image_size], image_size)
