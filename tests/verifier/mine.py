"""A user's NMS. Each test switches on the faults that it needs."""

import numpy as np

FAULTS = set()
_cache = {}
forget = _cache.clear


def suppress(boxes, scores, labels, threshold, faults):
    offset = "plus one" in faults
    boxes = np.trunc(boxes) if "truncates" in faults else boxes.astype(np.float64)
    areas = (boxes[:, 2:] - boxes[:, :2] + offset).prod(axis=1)
    waiting, kept = np.argsort(-scores, kind="stable"), []
    if "last of a tie" in faults:
        waiting = np.argsort(scores, kind="stable")[::-1]
    if "drops weak boxes" in faults:
        waiting = waiting[scores[waiting] > 0.1]
    threshold = threshold * 0.99 if "threshold too low" in faults else threshold
    while len(waiting):
        best, waiting = waiting[0], waiting[1:]
        kept.append(best)
        low = np.maximum(boxes[best, :2], boxes[waiting, :2])
        sides = np.minimum(boxes[best, 2:], boxes[waiting, 2:]) - low + offset
        shared = (sides if "no clamp" in faults else sides.clip(0)).prod(axis=1)
        iou = shared / (areas[best] + areas[waiting] - shared)
        over = iou >= threshold if "at least" in faults else iou > threshold
        waiting = waiting[~(over & ((labels[waiting] == labels[best]) | ("one class" in faults)))]
    return kept


def having(*faults):
    return lambda boxes, scores, threshold: suppress(boxes, scores, 0 * scores, threshold, faults)


def nms(boxes, scores, threshold):
    return having(*FAULTS)(boxes, scores, threshold)


def batched_nms(boxes, scores, labels, threshold):
    return suppress(boxes, scores, labels, threshold, FAULTS)


def right(boxes, scores, threshold):
    return having()(boxes, scores, threshold)


def with_cached_order(boxes, scores, threshold):
    scores = _cache.setdefault(len(scores), scores)
    return having()(boxes, scores, threshold)


def ap_of_one_class(predictions, targets, threshold):
    from detspec.implementations import average_precision

    merged = [
        [one | {"labels": 0 * one["labels"]} for one in side] for side in (predictions, targets)
    ]
    return average_precision(*merged, threshold)
