from functools import partial

import numpy as np

from tests.planted import Planted
from tests.planted.boxes import iou


def by_score(scores):
    return np.argsort(-scores, kind="stable")


def last_tie_first(scores):
    return np.argsort(scores, kind="stable")[::-1]


def coco_rule(ious, threshold, passes=np.greater_equal):
    hits, ious = [], ious.copy()
    for row in ious:
        hits.append(len(row) > 0 and passes(row.max(), threshold))
        if hits[-1]:
            ious[:, row.argmax()] = -1
    return hits


def voc_rule(ious, threshold):
    if ious.shape[1] == 0:
        return [False] * len(ious)
    claims = np.where(ious.max(1) > threshold, ious.argmax(1), -1).tolist()
    return [claim >= 0 and claim not in claims[:row] for row, claim in enumerate(claims)]


def first_that_passes(ious, threshold):
    return coco_rule((ious >= threshold) * 1.0, 0.5)


def best_iou_first(ious, threshold):
    order = by_score(ious.max(1, initial=0))
    return np.array(coco_rule(ious[order], threshold))[np.argsort(order)]


def envelope(precision):
    return np.maximum.accumulate(precision[::-1])[::-1]


def all_points(recall, precision, flatten=envelope):
    return (np.diff(recall, prepend=0) * flatten(precision)).sum()


def sampled(recall, precision, points, side="left"):
    return np.append(envelope(precision), 0)[np.searchsorted(recall, points, side)].mean()


def trapezoids(recall, precision, last):
    if len(recall) == 0:
        return 0
    x = np.linspace(0, 1, 101)
    corners = [0, *recall, recall[-1] if last is None else last, 1]
    return np.trapezoid(np.interp(x, corners, envelope(np.array([1, *precision, 0, 0]))), x)


def present(predictions, targets):
    return np.unique(np.concatenate([image["labels"] for image in targets]))


def mean_ap(
    predictions,
    targets,
    threshold,
    overlap=iou,
    rule=coco_rule,
    area=all_points,
    match_order=by_score,
    rank_order=by_score,
    classes=present,
    dtype=np.float64,
):
    areas = []
    for label in classes(predictions, targets):
        scores, hits, objects = [], [], 0
        for prediction, target in zip(predictions, targets, strict=True):
            own = np.flatnonzero(prediction["labels"] == label)
            own = own[match_order(prediction["scores"][own])]
            truth = target["boxes"][target["labels"] == label].astype(dtype)
            hits += list(rule(overlap(prediction["boxes"][own].astype(dtype), truth), threshold))
            scores += prediction["scores"][own].tolist()
            objects += len(truth)
        found = np.cumsum(np.array(hits, dtype)[rank_order(np.array(scores))])
        ranks = np.arange(1, len(found) + 1, dtype=dtype)
        areas.append(area(found / max(objects, 1), found / ranks))
    return np.mean(areas) if areas else 0


def on_images(keep):
    def function(predictions, targets, threshold):
        kept = [i for i, pair in enumerate(zip(predictions, targets, strict=True)) if keep(*pair)]
        if not kept:
            return 0
        return mean_ap([predictions[i] for i in kept], [targets[i] for i in kept], threshold)

    return function


def images_pooled(predictions, targets, threshold):
    def pooled(images):
        return [{key: np.concatenate([image[key] for image in images]) for key in images[0]}]

    return mean_ap(pooled(predictions), pooled(targets), threshold)


def corners_as_sizes(a, b):
    return iou(*(np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]]) for boxes in (a, b)))


def without_difficult(predictions, targets, threshold):
    """A prediction on a difficult object becomes a miss."""
    kept = [{key: one[key][one["difficult"] == 0] for key in one} for one in targets]
    return mean_ap(predictions, kept, threshold)


def one_image(boxes, scores, labels, target_boxes, target_labels, threshold, rule, order=by_score):
    ious = iou(boxes, target_boxes, dtype=float) - (labels[:, None] != target_labels)
    return np.array(rule(ious[order(scores)], threshold), bool)[np.argsort(order(scores))]


def curve(hits, objects, dtype=float, eps=0):
    found = np.cumsum(hits, dtype=dtype)
    return found / (np.arange(1, len(hits) + 1) + eps), found / (objects + eps)


def best_only(count=None, least=0):
    return lambda scores: [i for i in by_score(scores)[:count] if scores[i] >= least]


def fault(name, function=None, boxes=None, kind="violation", settings=None, **changes):
    return Planted(
        name,
        "average_precision",
        function or partial(mean_ap, **changes),
        "follows-the-precision-recall-curve",
        kind,
        settings or {},
        {"boxes": boxes} if boxes else {},
    )


def variant(name, conventions, settings=None, **changes):
    function = partial(mean_ap, **changes)
    return Planted(
        name, "average_precision", function, settings=settings or {}, conventions=conventions
    )


HUNDREDTHS = np.linspace(0, 1, 101)
# For faults that need no large scene, which would take most of the time.
SMALL = {"domain": {"max_objects": 20, "max_predictions": 20}}

FAULTS = [
    fault("duplicates hit", boxes=3, rule=lambda ious, t: (ious >= t).any(1)),
    fault("first object that passes", boxes=4, rule=first_that_passes),
    fault("best IoU first", boxes=3, rule=best_iou_first),
    fault("threshold of 0.501", boxes=2, rule=lambda ious, t: coco_rule(ious, t + 0.001)),
    fault("matches unsorted", boxes=3, match_order=lambda scores: np.arange(len(scores))),
    fault("ranks image by image", boxes=4, rank_order=lambda scores: np.arange(len(scores))),
    fault("drops low scores", boxes=2, match_order=best_only(least=0.05)),
    fault("caps at 300", match_order=best_only(300)),
    fault("label 0 is background", boxes=2, classes=lambda p, t: np.setdiff1d(present(p, t), 0)),
    fault("absent class scores 0", boxes=3, classes=lambda p, t: present(p, [*p, *t])),
    fault("skips images without objects", on_images(lambda p, t: len(t["labels"])), 3),
    fault("skips images without predictions", on_images(lambda p, t: len(p["labels"])), 3),
    fault("matches across images", images_pooled, 4),
    fault("recall must exceed", boxes=2, area=partial(sampled, points=HUNDREDTHS, side="right")),
    fault("line to recall 1", boxes=3, area=partial(trapezoids, last=1)),
    fault("trapezoids", boxes=2, kind="deviation", area=partial(trapezoids, last=None)),
    fault("no envelope", kind="deviation", area=partial(all_points, flatten=np.copy)),
    fault(
        "VOC for COCO",
        boxes=4,
        settings={"conventions": {"match": "best_unmatched"}},
        rule=voc_rule,
    ),
    fault(
        "a float grid for an exact one",
        boxes=8,
        settings=SMALL | {"conventions": {"recall_grid": "exact"}},
        area=partial(sampled, points=np.arange(0, 1.1, 0.1)),
    ),
    fault("corners as sizes", boxes=2, settings=SMALL, overlap=corners_as_sizes),
    fault(
        "drops difficult objects", without_difficult, 4, settings=SMALL | {"options": ["difficult"]}
    ),
    Planted(
        "flat empties",
        "average_precision",
        mean_ap,
        "accepts-valid-input",
        "crash",
        SMALL | {"options": ["flat_empties"]},
        {"boxes": 1},
    ),
    Planted(
        "no second choice",
        "match_detections",
        partial(one_image, rule=voc_rule),
        "takes-objects-by-falling-score",
        settings=SMALL | {"conventions": {"match": "best_unmatched"}},
        shrinks_to={"boxes": 4},
    ),
    Planted(
        "counts in uint8",
        "precision_recall_curve",
        partial(curve, dtype=np.uint8),
        "divides-the-hits-so-far",
    ),
    Planted(
        "from the front",
        "precision_envelope",
        np.minimum.accumulate,
        "is-the-best-precision-from-here-on",
        shrinks_to={"predictions": 2},
    ),
]

VARIANTS = [
    variant("plain", {"integration": "all_points", "match": "best_unmatched", "gt_tie": "first"}),
    variant(
        "VOC 2007",
        {
            "integration": "11_points",
            "recall_grid": "float64",
            "match": "best_then_check",
            "iou_cmp": ">",
            "pixel_offset": 1,
        },
        overlap=partial(iou, offset=1),
        rule=voc_rule,
        area=partial(sampled, points=np.arange(0, 1.1, 0.1)),
    ),
    variant(
        "float32 with eps and two tie orders",
        {"integration": "101_points", "eps": 1e-6, "max_dets": 100},
        overlap=partial(iou, eps=1e-6),
        area=partial(sampled, points=np.arange(101, dtype=np.float32) * np.float32(0.01)),
        match_order=best_only(100),
        rank_order=last_tie_first,
        dtype=np.float32,
    ),
    variant(
        "strict with a tiny eps",
        {"iou_cmp": ">", "eps": 1e-9},
        overlap=partial(iou, eps=1e-9),
        rule=partial(coco_rule, passes=np.greater),
        match_order=last_tie_first,
    ),
    variant(
        "NaN for boxes without area",
        {},
        {"dtypes": ["float64", "bfloat16", "uint8"]},
        overlap=partial(iou, empty=np.nan),
        dtype=np.float32,
    ),
    Planted(
        "VOC with ties reversed",
        "match_detections",
        partial(one_image, rule=voc_rule, order=last_tie_first),
        conventions={"match": "best_then_check", "iou_cmp": ">", "gt_tie": "first"},
    ),
    Planted("eps", "precision_recall_curve", partial(curve, eps=1e-6), conventions={"eps": 1e-6}),
    Planted("in float32", "precision_envelope", lambda p: envelope(p.astype(np.float32))),
]
