"""Faults in the post-processing of detectors."""

import math

import torch

from detspec import implementations as ours
from tests.planted.batches import Batch

FAULTS = Batch("third")


@FAULTS.add("postprocess")
def only_ten_times_the_cap_enter_nms(boxes, scores, floor, threshold, cap):
    return ours.postprocess(boxes, scores, floor, threshold, cap, max_candidates=10 * cap)


@FAULTS.add("postprocess")
def the_batch_shares_one_budget_of_detections(boxes, scores, floor, threshold, cap):
    found = ours.postprocess(boxes, scores, floor, threshold, None)
    best = torch.cat([image[1] for image in found]).sort(descending=True).values
    least = best[: cap * len(found)][-1] if len(best) else 0
    return [[part[image[1] >= least][:cap] for part in image] for image in found]


@FAULTS.add("postprocess", options=["classes"])
def classes_are_filtered_after_the_cap(boxes, scores, floor, threshold, cap, classes=None):
    found = ours.postprocess(boxes, scores, floor, threshold, cap)
    if classes is None:
        return found
    wanted = torch.tensor(classes, dtype=torch.int64)
    return [[part[torch.isin(image[2], wanted)] for part in image] for image in found]


@FAULTS.add("postprocess", options=["multi_label"])
def multi_label_looks_at_the_five_best_classes(boxes, scores, *limits, multi_label=False):
    best = scores.topk(min(5, scores.shape[2]), dim=2)
    sparse = torch.zeros_like(scores).scatter(2, best.indices, best.values)
    return ours.postprocess(boxes, sparse, *limits, multi_label=multi_label)


@FAULTS.add("postprocess")
def an_empty_image_ends_the_loop(boxes, scores, floor, threshold, cap):
    found = ours.postprocess(boxes, scores, floor, threshold, cap)
    for index, image in enumerate(found):
        if not len(image[1]):
            return found[:index] + [image] * (len(found) - index)
    return found


@FAULTS.add("yolo_postprocess")
def the_layout_is_guessed_from_the_shape(prediction, *limits):
    _, channels, anchors = prediction.shape
    return ours.yolo_postprocess(prediction.mT if channels > anchors > 4 else prediction, *limits)


@FAULTS.add("yolo_postprocess")
def classes_are_kept_apart_by_a_fixed_4096(prediction, floor, threshold, cap):
    found = []
    for boxes, scores, labels in ours.yolo_postprocess(prediction, floor, 1.0, None):
        kept = ours.nms(boxes.double() + 4096 * labels[:, None], scores.double(), threshold)[:cap]
        found.append((boxes[kept], scores[kept], labels[kept]))
    return found


@FAULTS.add("yolo_postprocess")
def the_vector_loop_skips_the_last_classes(prediction, *limits):
    classes = prediction.shape[1] - 4
    scanned = classes if classes < 8 else classes // 8 * 8
    return ours.yolo_postprocess(prediction[:, : 4 + scanned], *limits)


@FAULTS.add("detr_postprocess")
def queries_whose_best_class_is_no_object_are_dropped(logits, boxes, floor, sizes):
    logits = logits.clone()
    logits[..., :-1][logits[..., -1] > logits[..., :-1].amax(2)] = -math.inf
    return ours.detr_postprocess(logits, boxes, floor, sizes)


@FAULTS.add("detr_postprocess")
def softmax_subtracts_the_maximum_of_the_image(logits, boxes, floor, sizes):
    powers = (logits - logits.amax((1, 2), keepdim=True)).exp()
    return ours.detr_postprocess(powers.log(), boxes, floor, sizes)


@FAULTS.add("retinanet_postprocess")
def top_k_counts_anchors_by_their_best_class(logits, offsets, anchors, levels, sizes, *limits):
    floor, threshold, top, cap = limits
    logits = logits.clone()
    for level in logits.split(list(levels), dim=1):
        ranks = level.amax(2).argsort(dim=1, descending=True, stable=True).argsort(dim=1)
        level[ranks >= top] = -math.inf
    pairs = top * logits.shape[2]
    return ours.retinanet_postprocess(
        logits, offsets, anchors, levels, sizes, floor, threshold, pairs, cap
    )


@FAULTS.add("retinanet_postprocess")
def boxes_are_clipped_to_the_padded_batch(logits, offsets, anchors, levels, sizes, *limits):
    padded = sizes.amax(0).expand_as(sizes)
    return ours.retinanet_postprocess(logits, offsets, anchors, levels, padded, *limits)


@FAULTS.add("fcos_postprocess")
def the_class_score_is_filtered_before_centreness(logits, centreness, *rest):
    floor = rest[4]
    logits = logits.masked_fill(logits.sigmoid() <= floor, -math.inf)
    return ours.fcos_postprocess(logits, centreness, *rest)


@FAULTS.add("ssd_postprocess")
def top_k_is_bounded_by_the_cap(logits, offsets, anchors, sizes, floor, threshold, top, cap):
    return ours.ssd_postprocess(
        logits, offsets, anchors, sizes, floor, threshold, min(top, cap), cap
    )


@FAULTS.add("rpn_proposals")
def a_small_level_lowers_top_k_for_later_ones(logits, offsets, anchors, levels, sizes, *limits):
    logits, top = logits.clone(), limits[2]
    for level in logits.split(list(levels), dim=1):
        top = min(top, level.shape[1])
        level[level.argsort(dim=1, descending=True, stable=True).argsort(dim=1) >= top] = -math.inf
    return ours.rpn_proposals(logits, offsets, anchors, levels, sizes, *limits)


@FAULTS.add("rpn_proposals", options=["min_size"])
def small_boxes_are_removed_after_nms(*arguments, min_size=0.001):
    found = []
    for boxes, scores in ours.rpn_proposals(*arguments, min_size=min(min_size, 0.001)):
        large = (boxes[:, 2:] - boxes[:, :2] >= min_size).all(1)
        found.append((boxes[large], scores[large]))
    return found


@FAULTS.add("fast_rcnn_postprocess")
def the_size_clamp_comes_before_the_weights(logits, offsets, *rest):
    offsets = offsets.clone()
    for side in (2, 3):
        offsets[:, side::4].clamp_(max=math.log(1000 / 16))
    return ours.fast_rcnn_postprocess(logits, offsets, *rest)


@FAULTS.add("yolov8_decode")
def the_softmax_over_bins_is_not_shifted(box_logits, class_logits, stride):
    if box_logits.shape[1] > 4:
        box_logits = box_logits.exp().log()
    return ours.yolov8_decode(box_logits, class_logits, stride)
