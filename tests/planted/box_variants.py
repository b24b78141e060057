import math
from functools import partial

import numpy as np
import torch

from tests.planted import Planted


def similarity(a, b, kind, eps=0.0, fault="", held=True):
    """In the boxes' own dtype, and through centres and sizes."""
    centre_a, centre_b = (a[..., :2] + a[..., 2:]) / 2, (b[..., :2] + b[..., 2:]) / 2
    size_a, size_b = a[..., 2:] - a[..., :2], b[..., 2:] - b[..., :2]
    common = (a[..., 2:].minimum(b[..., 2:]) - a[..., :2].maximum(b[..., :2])).relu()
    around = a[..., 2:].maximum(b[..., 2:]) - a[..., :2].minimum(b[..., :2])
    if fault == "detached enclosure":
        around = around.detach()
    union = area(size_a) + area(size_b) - area(common)
    iou = area(common) / (union + eps)
    if kind == "G":
        return iou - 1 + (union + eps) / (area(around) + eps)
    distance = (centre_a - centre_b).square().sum(-1) / (around.square().sum(-1) + eps)
    if fault == "root":
        distance = distance.sqrt().square()
    if kind == "D":
        return iou - (distance.sqrt() if fault == "unsquared" else distance)
    slants = [torch.atan2(size[..., 0], size[..., 1]) for size in (size_a, size_b)]
    v = (slants[0] - slants[1]).square() * (4 / math.pi if fault == "pi" else 4 / math.pi**2)
    divisor = (1 - iou).relu() + v + eps
    alpha = v / (divisor if fault == "0/0" else torch.where(divisor == 0, 1, divisor))
    return iou - distance - (alpha.detach() if held else alpha) * v


def area(sides):
    return sides[..., 0] * sides[..., 1]


def pairwise(a, b, **options):
    return similarity(a[:, None], b[None], **options)


def loss(a, b, **options):
    return 1 - similarity(a, b, **options)


def convert(boxes, source, target, halve=lambda size: size / 2):
    """Through the corner and the size."""
    point, size = boxes[:, :2], boxes[:, 2:]
    if source == "xyxy":
        size = size - point
    elif source == "cxcywh":
        point = point - halve(size)
    halves = {"xyxy": [point, point + size], "xywh": [point, size]}
    return np.hstack(halves.get(target, [point + halve(size), size]))


def clip(boxes, size, short=0):
    return boxes.clip(0, np.tile(size[::-1], 2) - short)


def on_tensors(name, operation, function, rule="", domain=(), conventions=(), **settings):
    settings |= {"arrays": "torch", "domain": {"max_boxes": 40, **dict(domain)}}
    sizes = {"boxes": 1} if operation.endswith("loss") else {"rows": 1, "columns": 1}
    return Planted(name, operation, function, rule, "violation", settings, sizes, dict(conventions))


PENALTY, SAME = "is-iou-less-the-penalty", "describes-the-same-box"
ONE = {"boxes": 1}

FAULTS = [
    on_tensors("large eps", "generalized_box_iou", partial(pairwise, kind="G", eps=1e-4), PENALTY),
    on_tensors(
        "unsquared", "distance_box_iou", partial(pairwise, kind="D", fault="unsquared"), PENALTY
    ),
    on_tensors(
        "NaN on equal boxes", "complete_box_iou", partial(pairwise, kind="C", fault="0/0"), PENALTY
    ),
    on_tensors(
        "pi not squared",
        "complete_box_iou_loss",
        partial(loss, kind="C", fault="pi"),
        "is-one-less-the-similarity",
    ),
    on_tensors(
        "detached enclosure",
        "generalized_box_iou_loss",
        partial(loss, kind="G", fault="detached enclosure"),
        "gradient-is-the-derivative",
    ),
    on_tensors(
        "root of a zero distance",
        "distance_box_iou_loss",
        partial(loss, kind="D", fault="root"),
        "gradient-is-finite",
    ),
    Planted(
        "floors", "box_convert", partial(convert, halve=lambda s: s // 2), SAME, shrinks_to=ONE
    ),
    Planted(
        "keeps the integer type",
        "box_convert",
        lambda boxes, source, target: convert(boxes, source, target).astype(boxes.dtype),
        SAME,
        "precision",
        {"dtypes": ["int64"]},
        ONE,
    ),
    Planted(
        "swaps height and width",
        "clip_boxes",
        lambda boxes, size: clip(boxes, size[::-1]),
        "is-the-part-inside",
        shrinks_to=ONE,
    ),
]

VARIANTS = [
    on_tensors(
        "in float16",
        "generalized_box_iou_loss",
        partial(loss, kind="G"),
        dtypes=["float16"],
        domain={"max_coordinate": 64, "min_side": 0.25},
    ),
    on_tensors(
        "eps",
        "generalized_box_iou",
        partial(pairwise, kind="G", eps=1e-7),
        conventions={"eps": 1e-7},
    ),
    on_tensors(
        "through atan2",
        "complete_box_iou",
        partial(pairwise, kind="C"),
        dtypes=["float32", "float64"],
    ),
    on_tensors("in bfloat16", "distance_box_iou", partial(pairwise, kind="D"), dtypes=["bfloat16"]),
    on_tensors(
        "eps", "distance_box_iou_loss", partial(loss, kind="D", eps=1e-6), conventions={"eps": 1e-6}
    ),
    on_tensors(
        "alpha in the gradient",
        "complete_box_iou_loss",
        partial(loss, kind="C", held=False),
        conventions={"eps": 0, "ciou_alpha": "differentiated"},
    ),
    Planted(
        "in its own dtype",
        "box_convert",
        convert,
        settings={"dtypes": ["float32", "bfloat16", "uint8"], "domain": {"max_boxes": 40}},
    ),
    Planted(
        "to the last pixel", "clip_boxes", partial(clip, short=1), conventions={"pixel_offset": 1}
    ),
]
