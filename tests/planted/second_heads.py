"""Shortcuts in decoders and post-processors."""

import torch

from detspec import implementations as ours
from tests.planted.batches import Batch

FAULTS = Batch("second")
_GRID_SHAPES = {}


def _rows(detections, chosen):
    return tuple(column[chosen] for column in detections)


@FAULTS.add("postprocess")
def shortlists_ten_times_the_cap(boxes, scores, score_threshold, iou_threshold, cap):
    return ours.postprocess(
        boxes, scores, score_threshold, iou_threshold, cap, max_candidates=10 * cap
    )


@FAULTS.add("postprocess")
def stops_at_the_first_empty_image(boxes, scores, *limits):
    images = ours.postprocess(boxes, scores, *limits)
    end = next((i for i, image in enumerate(images) if not len(image[0])), len(images))
    return images[:end] + [_rows(image, slice(0)) for image in images[end:]]


@FAULTS.add("postprocess")
def keeps_100_of_a_class(boxes, scores, score_threshold, iou_threshold, cap):
    def capped(image):
        earlier = (image[2] == image[2][:, None]).tril(-1).sum(1)
        return _rows(_rows(image, earlier < 100), slice(cap))

    uncapped = score_threshold, iou_threshold, boxes.shape[1] + 1
    return [*map(capped, ours.postprocess(boxes, scores, *uncapped))]


@FAULTS.add("postprocess", options=["classes"])
def takes_class_0_alone_for_no_filter(*arguments, classes):
    return ours.postprocess(*arguments, classes=None if classes and not any(classes) else classes)


@FAULTS.add("yolo_postprocess", options=["classes", "multi_label", "max_candidates"])
def shortlists_before_the_class_filter(prediction, *limits, classes, multi_label, max_candidates):
    images = ours.yolo_postprocess(
        prediction,
        *limits[:2],
        prediction[0].numel() + 1,
        classes=None if multi_label else classes,
        multi_label=multi_label,
        max_candidates=max_candidates,
    )
    if classes is not None:
        images = [_rows(one, torch.isin(one[2], torch.tensor(classes))) for one in images]
    return [_rows(one, slice(limits[2])) for one in images]


@FAULTS.add("yolo_postprocess")
def drops_boxes_wider_than_4096(prediction, *limits):
    prediction = prediction.clone()
    prediction[:, 4:] *= (prediction[:, 2:4] <= 4096).all(1, keepdim=True)
    return ours.yolo_postprocess(prediction, *limits)


@FAULTS.add("detr_postprocess")
def drops_queries_that_favour_no_object(logits, boxes, score_threshold, image_sizes):
    logits = logits.clone()
    logits[..., -1][logits[..., -1] > logits[..., :-1].amax(-1)] = 1e4
    return ours.detr_postprocess(logits, boxes, score_threshold, image_sizes)


@FAULTS.add("nms_free_postprocess")
def offers_five_classes_of_an_anchor(boxes, scores, *limits):
    ranks = scores.argsort(dim=-1, descending=True, stable=True).argsort(dim=-1)
    return ours.nms_free_postprocess(boxes, scores * (ranks < 5), *limits)


@FAULTS.add("retinanet_postprocess")
def pools_the_top_k_of_the_levels(logits, offsets, anchors, per_level, sizes, *limits):
    *thresholds, top_k, cap = limits
    return ours.retinanet_postprocess(
        logits, offsets, anchors, [len(anchors)], sizes, *thresholds, top_k * len(per_level), cap
    )


@FAULTS.add("retinanet_postprocess")
def clamps_the_threshold_to_take_its_logit(logits, offsets, anchors, per_level, sizes, low, *rest):
    return ours.retinanet_postprocess(
        logits, offsets, anchors, per_level, sizes, max(low, 1e-5), *rest
    )


@FAULTS.add("fcos_postprocess")
def filters_before_the_centreness(logits, centreness, distances, anchors, per_level, sizes, *rest):
    logits = logits.masked_fill(logits.double().sigmoid() <= rest[0], -1e4)
    return ours.fcos_postprocess(logits, centreness, distances, anchors, per_level, sizes, *rest)


@FAULTS.add("ssd_postprocess")
def skips_sure_background(logits, *rest):
    logits = logits.clone()
    logits[..., 0][logits.softmax(-1)[..., 0] > 0.99] = 1e4
    return ours.ssd_postprocess(logits, *rest)


@FAULTS.add("ssd_postprocess")
def clamps_logits_against_overflow(logits, *rest):
    return ours.ssd_postprocess(logits.clamp(-80, 80), *rest)


@FAULTS.add("rpn_proposals")
def clips_to_the_padded_batch(logits, offsets, anchors, per_level, sizes, *limits):
    padded = sizes.amax(0).expand_as(sizes)
    return ours.rpn_proposals(logits, offsets, anchors, per_level, padded, *limits)


@FAULTS.add("rpn_proposals", options=["min_size"])
def filters_sizes_after_nms(*arguments, min_size):
    images = ours.rpn_proposals(*arguments[:-1], len(arguments[2]), min_size=0)
    large = [_rows(one, (one[0][:, 2:] - one[0][:, :2]).amin(1) >= min_size) for one in images]
    return [_rows(one, slice(arguments[-1])) for one in large]


@FAULTS.add("fast_rcnn_postprocess")
def counts_only_images_with_proposals(logits, offsets, proposals, sizes, *limits):
    filled = torch.tensor([len(own) > 0 for own in proposals])
    sizes = sizes[(filled.cumsum(0) - 1).clamp(min=0)]
    return ours.fast_rcnn_postprocess(logits, offsets, proposals, sizes, *limits)


@FAULTS.add("yolov1_cells")
def nudges_centres_off_the_far_edge(boxes, image_size, grid_size):
    return ours.yolov1_cells(boxes.double() * (1 - 1e-4), image_size, grid_size)


@FAULTS.add("yolov3_decode")
def caches_the_grid_by_its_cell_count(prediction, anchors, stride):
    cells = prediction[0, 0].numel()
    if cells not in _GRID_SHAPES:
        _GRID_SHAPES.clear()
        _GRID_SHAPES[cells] = prediction.shape[2:]
    as_cached = prediction.reshape(*prediction.shape[:2], *_GRID_SHAPES[cells])
    return ours.yolov3_decode(as_cached, anchors, stride)


@FAULTS.add("yolov3_decode")
def zeroes_scores_of_low_objectness(prediction, anchors, stride):
    boxes, scores = ours.yolov3_decode(prediction, anchors, stride)
    objectness = prediction.unflatten(1, (len(anchors), -1))[:, :, 4].flatten(1).sigmoid()
    return boxes, scores * (objectness[..., None] > 1e-4)


@FAULTS.add("yolov8_decode")
def shares_one_maximum_among_the_sides(box_logits, class_logits, stride):
    if box_logits.shape[1] > 4:
        weights = (box_logits - box_logits.amax(1, keepdim=True)).exp().unflatten(1, (4, -1))
        bins = torch.arange(weights.shape[2])[:, None, None]
        box_logits = (weights * bins).sum(2) / weights.sum(2).clamp(min=1e-30)
    return ours.yolov8_decode(box_logits, class_logits, stride)
