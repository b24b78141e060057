"""Functions that are right with their default keywords. The faults need another value to show."""

import math
from functools import partial

import numpy as np
import torch

from tests.planted import Planted, anchor_choice, anchored_heads, anchors, heads, letterbox, regions
from tests.planted.box_variants import loss as iou_loss
from tests.planted.losses import dice, entropy, focal, smooth_l1
from tests.planted.suppression import by_class
from tests.planted.upsampling import bilinear, centres, corners
from tests.planted.yolo import nms_free


def only(scores, classes, early=False):
    """The scores of the classes that are not wanted can pass no threshold."""
    if classes is None:
        return scores
    wanted = np.isin(np.arange(scores.shape[2]), classes)
    return np.where(wanted if early else wanted[scores.argmax(axis=2)][..., None], scores, -1)


def filtering(process, early=False):
    return lambda boxes, scores, *rest, classes: process(boxes, only(scores, classes, early), *rest)


def filtering_last(process):
    def select(*call, classes):
        found = process(*call)
        if classes is None:
            return found
        return [[part[np.isin(image[2], classes)] for part in image] for image in found]

    return select


def labels_are_places_in_the_filter(boxes, scores, *rest, classes):
    return heads.plain(boxes, scores[..., classes or slice(None)], *rest)


def class_zero_is_no_filter(boxes, scores, *rest, classes):
    return heads.plain(boxes, only(scores, classes if classes and any(classes) else None), *rest)


def switching(boxes, scores, *rest, class_agnostic, multi_label, together=True):
    agnostic = class_agnostic and (together or not multi_label)
    suppress = heads.agnostic if agnostic else by_class
    return heads.postprocessor(multi_label=multi_label, suppress=suppress)(boxes, scores, *rest)


def limiting(first):
    """`first` says which rows of an image's best scores go on."""

    def process(boxes, scores, threshold, *rest, max_candidates):
        scores = scores.copy()
        for image in scores:
            image[first(image.max(axis=1), threshold)[max_candidates:]] = -1
        return heads.plain(boxes, scores, threshold, *rest)

    return process


def best_first(best, threshold):
    return np.argsort(-best, kind="stable")


def in_input_order(best, threshold):
    return np.flatnonzero(best > threshold)


def weighted_retinanet(*call, weights, order=(0, 1, 2, 3)):
    decode = partial(anchored_heads.corrected, weights=[weights[index] for index in order])
    return anchored_heads.retinanet(decode=decode)(*call)


def sized_rpn(*call, min_size, most=math.inf):
    return anchored_heads.rpn(min_size=min(min_size, most))(*call)


def shared_weights(function):
    """As SSD's variances are: one for the centre, and one for the size."""
    return lambda *call, weights: function(*call, np.repeat(weights[::2], 2))


def rescuing(ious, high, low, allow_low_quality_matches, off=np.inf):
    return anchor_choice.match(ious, high, low, floor=0 if allow_low_quality_matches else off)


def align(*call, aligned, widen=0):
    return regions.align(*call, aligned=aligned, widen=widen if aligned else 1)


def align_either_mode(features, rois, size, scale, ratio, mode, start=-np.inf):
    if mode == "avg":
        return regions.align(features, rois, size, scale, ratio)
    samples = regions.align(features, rois, [side * ratio for side in size], scale, 1)
    shape = len(rois), features.shape[1], size[0], ratio, size[1], ratio
    return np.reshape(samples, shape).max(axis=(3, 5), initial=start)


def placed(step, boxes, *sizes, scale_up=True, centred=True, fault=""):
    split = math.floor if centred or fault == "always centred" else lambda spare: 0
    most = math.inf if scale_up or fault == "always enlarged" else 1
    return step(boxes, *sizes, split=split, most=most)


def resize(input, size, align_corners, both=True):
    if align_corners and not both:
        return bilinear(bilinear(input, (input.shape[2], size[1]), corners), size, centres)
    return bilinear(input, size, corners if align_corners else centres)


def reducing(losses, divisor=torch.numel):
    def loss(*call, reduction):
        each = losses(*call)
        return {"none": each, "sum": each.sum(), "mean": each.sum() / divisor(each)}[reduction]

    return loss


def smoothed_dice(logits, targets, smoothing, twice=1):
    return dice(logits, targets, twice * smoothing, smoothing)


def with_fixed_far_corner(a, b):
    return iou_loss(a, torch.hstack([b[:, :2], b[:, 2:].detach()]), kind="D")


def fault(name, operation, function, rule, options, shrinks_to, **settings):
    settings["options"] = options.split()
    return Planted(name, operation, function, rule, settings=settings, shrinks_to=shrinks_to)


def variant(name, operation, function, options, conventions=(), **settings):
    settings["options"] = options.split()
    return Planted(name, operation, function, settings=settings, conventions=dict(conventions))


ONE, TWO = {"boxes": 1}, {"boxes": 2}
REASON, ORIGIN, APART = heads.REASON, heads.ORIGIN, anchored_heads.APART
POSTPROCESS, NMS_FREE, SWITCHES = (
    "postprocess",
    "nms_free_postprocess",
    "class_agnostic multi_label",
)
TORCH = {"arrays": "torch"}

FAULTS = [
    fault(
        "cap before the filter", POSTPROCESS, filtering_last(heads.plain), REASON, "classes", TWO
    ),
    fault("cap before the filter", NMS_FREE, filtering_last(nms_free()), REASON, "classes", TWO),
    fault(
        "labels renumbered", POSTPROCESS, labels_are_places_in_the_filter, ORIGIN, "classes", ONE
    ),
    fault(
        "class 0 is no filter", POSTPROCESS, class_zero_is_no_filter, heads.FILTER, "classes", ONE
    ),
    fault(
        "agnostic only with one label",
        POSTPROCESS,
        partial(switching, together=False),
        APART,
        SWITCHES,
        TWO,
    ),
    fault(
        "candidates in input order",
        POSTPROCESS,
        limiting(in_input_order),
        heads.CAP,
        "max_candidates",
        TWO,
    ),
    fault(
        "x and y weights swapped",
        anchored_heads.RETINANET,
        partial(weighted_retinanet, order=(1, 0, 2, 3)),
        ORIGIN,
        "weights",
        ONE,
    ),
    fault(
        "min_size ignored",
        anchored_heads.RPN,
        partial(sized_rpn, most=0.001),
        "boxes-are-large-enough",
        "min_size",
        ONE,
    ),
    fault(
        "two weights for four",
        "encode_boxes",
        shared_weights(anchors.encode),
        anchors.ENCODES,
        "weights",
        ONE,
    ),
    fault(
        "two weights for four",
        "decode_boxes",
        shared_weights(anchors.decode),
        anchors.DECODES,
        "weights",
        ONE,
    ),
    fault(
        "still rescues good anchors",
        "match_anchors",
        partial(rescuing, off=0.25),
        "thresholds-decide-the-rest",
        "allow_low_quality_matches",
        {"anchors": 1},
    ),
    fault(
        "widened in both modes",
        "roi_align",
        partial(align, widen=1),
        regions.RULES["roi_align"],
        "aligned",
        ONE,
    ),
    fault(
        "a maximum that starts from zero",
        "roi_align",
        partial(align_either_mode, start=0),
        "bin-is-the-largest-of-its-samples",
        "mode",
        ONE,
    ),
    fault(
        "always centred",
        "unletterbox",
        partial(placed, letterbox.back, fault="always centred"),
        letterbox.UNDOES,
        "centred",
        ONE,
    ),
    fault(
        "always enlarged",
        "letterbox",
        partial(placed, letterbox.forward, fault="always enlarged"),
        "follows-the-image",
        "scale_up",
        ONE,
    ),
    fault(
        "corners along one axis",
        "upsample_bilinear",
        partial(resize, both=False),
        "mixes-the-four-neighbours",
        "align_corners",
        {"channels": 1},
    ),
    fault(
        "mean over rows",
        "focal_loss",
        reducing(focal, len),
        "is-the-focal-loss",
        "reduction",
        {"anchors": 1, "classes": 2},
        **TORCH,
    ),
    fault(
        "mean over losses that are not 0",
        "smooth_l1_loss",
        reducing(smooth_l1, torch.count_nonzero),
        "is-smooth-l1",
        "reduction",
        ONE,
        **TORCH,
    ),
    fault(
        "smoothing doubled above",
        "dice_loss",
        partial(smoothed_dice, twice=2),
        "is-one-less-soft-dice",
        "smoothing",
        {"masks": 1},
        **TORCH,
    ),
    fault(
        "half of the target is detached",
        "distance_box_iou_loss",
        with_fixed_far_corner,
        "gradient-is-the-derivative",
        "target_gradient",
        ONE,
        **TORCH,
    ),
]

VARIANTS = [
    variant(
        "best class, then the filter",
        POSTPROCESS,
        filtering(heads.plain),
        "classes",
        {"class_filter": "after_best"},
    ),
    variant(
        "the filter, then best class",
        POSTPROCESS,
        filtering(heads.plain, early=True),
        "classes",
        {"class_filter": "before_best"},
    ),
    variant(
        "filtered pairs", NMS_FREE, filtering(nms_free(multi_label=True), early=True), "classes"
    ),
    variant("both switches", POSTPROCESS, switching, SWITCHES),
    variant("the best candidates", POSTPROCESS, limiting(best_first), "max_candidates"),
    variant("any weights", anchored_heads.RETINANET, weighted_retinanet, "weights"),
    variant("any min_size", anchored_heads.RPN, sized_rpn, "min_size"),
    variant("any weights", "encode_boxes", anchors.encode, "weights"),
    variant(
        "round trip with any weights",
        "decode_boxes",
        anchors.decode,
        "weights",
        forward=anchors.encode,
    ),
    variant("rescues on demand", "match_anchors", rescuing, "allow_low_quality_matches"),
    variant("aligned on demand", "roi_align", align, "aligned"),
    variant("mean or maximum", "roi_align", align_either_mode, "mode"),
    variant("placed on demand", "unletterbox", partial(placed, letterbox.back), "scale_up centred"),
    variant(
        "round trip in a corner",
        "unletterbox",
        partial(placed, letterbox.back),
        "scale_up centred",
        forward=partial(placed, letterbox.forward),
    ),
    variant("corners on demand", "upsample_bilinear", resize, "align_corners"),
    variant("NaN as the mean of none", "cross_entropy", reducing(entropy), "reduction", **TORCH),
    variant(
        "by both arguments",
        "smooth_l1_loss",
        reducing(smooth_l1),
        "reduction target_gradient",
        **TORCH,
    ),
    variant("any smoothing", "dice_loss", smoothed_dice, "smoothing", **TORCH),
]
