"""Shortcuts in laying out, matching, coding and sampling anchors."""

import math

import torch

from detspec import implementations as ours
from tests.planted.batches import Batch

FAULTS = Batch("second")
_GRIDS = {}


@FAULTS.add("cluster_anchors")
def measures_distance_between_logarithms(sizes, anchors):
    nearest = torch.cdist(sizes.double().log(), anchors.double().log(), p=1).argmin(1)
    own = [sizes[nearest == index].double() for index in range(len(anchors))]
    moved = [s.mean(0) if len(s) else a.double() for s, a in zip(own, anchors, strict=True)]
    return nearest, torch.stack(moved)


@FAULTS.add("anchor_grid")
def caches_without_the_stride(image_size, stride, sizes, aspect_ratios):
    cells = [math.ceil(side / stride) for side in image_size]
    key = (*cells, tuple(sizes.tolist()), tuple(aspect_ratios.tolist()))
    if key not in _GRIDS:
        _GRIDS.clear()
        _GRIDS[key] = ours.anchor_grid(image_size, stride, sizes, aspect_ratios)
    return _GRIDS[key]


@FAULTS.add("anchor_grid")
def sorts_the_sizes(image_size, stride, sizes, aspect_ratios):
    return ours.anchor_grid(image_size, stride, sizes.sort().values, aspect_ratios)


@FAULTS.add("default_boxes")
def always_lists_the_wide_box_first(image_size, grid_size, scales, aspect_ratios):
    wide = torch.maximum(aspect_ratios, 1 / aspect_ratios)
    return ours.default_boxes(image_size, grid_size, scales, wide)


@FAULTS.add("match_anchors")
def holds_the_object_in_a_byte(ious, high_threshold, low_threshold):
    matches = ours.match_anchors(ious, high_threshold, low_threshold)
    return torch.where(matches < 0, matches, matches % 256)


@FAULTS.add("match_anchors")
def rescues_near_ties(ious, high_threshold, low_threshold):
    matches = ours.match_anchors(ious, high_threshold, low_threshold)
    if not ious.numel():
        return matches
    tied = torch.isclose(ious, ious.amax(1, keepdim=True), rtol=1e-4, atol=0) & (ious > 0)
    return torch.where(tied.any(0), ious.argmax(0), matches)


@FAULTS.add("match_anchors")
def rescues_in_each_chunk(ious, high_threshold, low_threshold):
    chunks = ious.split(8192, dim=1)
    return torch.cat([ours.match_anchors(one, high_threshold, low_threshold) for one in chunks])


@FAULTS.add("encode_boxes")
def clamps_like_the_decoder(boxes, anchors):
    offsets = ours.encode_boxes(boxes, anchors)
    offsets[:, 2:].clamp_(max=math.log(1000 / 16))
    return offsets


@FAULTS.add("encode_boxes", options=["weights"])
def reads_two_of_the_four_weights(boxes, anchors, weights):
    centre, _, size, _ = weights
    return ours.encode_boxes(boxes, anchors, (centre, centre, size, size))


@FAULTS.add("decode_boxes")
def linearises_a_small_exponent(offsets, anchors):
    shifts, growths = offsets.split(2, dim=1)
    growths = torch.where(growths.abs() < 0.02, growths.log1p(), growths)
    return ours.decode_boxes(torch.cat([shifts, growths], 1), anchors)


@FAULTS.add("sample_anchors")
def draws_negatives_from_a_shortlist(labels, batch_size, positive_fraction):
    shuffled = torch.randperm(len(labels), generator=torch.Generator().manual_seed(0))
    unlisted = shuffled[8 * batch_size :]
    labels = labels.index_fill(0, unlisted[labels[unlisted] == 0], -1)
    return ours.sample_anchors(labels, batch_size, positive_fraction)


@FAULTS.add("hard_negatives")
def masks_others_with_a_loss_of_zero(losses, labels, negatives_per_positive):
    count = len(ours.hard_negatives(losses, labels, negatives_per_positive))
    return (losses * (labels == 0)).argsort(descending=True, stable=True)[:count]


@FAULTS.add("hard_negatives")
def ranks_in_half_precision(losses, labels, negatives_per_positive):
    return ours.hard_negatives(losses.half().float(), labels, negatives_per_positive)
