import numpy as np

from tests.planted import Planted
from tests.planted.suppression import by_class, nms, stable_order


def counts(mask, others, dtype=np.int64):
    own, others = mask != 0, others != 0
    shared = (own & others).sum(axis=(1, 2)).astype(dtype)
    return shared, own.sum().astype(dtype), others.sum(axis=(1, 2)).astype(dtype)


def exceeds(shared, a, b, threshold):
    return shared / np.maximum(a + b - shared, 1) > threshold


def greedy(test=exceeds, dtype=np.int64, read=lambda masks: masks, order=stable_order):
    def overlaps(mask, others, threshold):
        return test(*counts(mask, others, dtype), threshold)

    return lambda masks, scores, threshold: nms(read(masks), scores, threshold, overlaps, order)


plain = greedy()


def at_least(shared, a, b, threshold):
    return shared / np.maximum(a + b - shared, 1) >= threshold


def smoothed(above, below, compare=np.greater):
    return greedy(lambda i, a, b, t: compare((i + above) / (a + b - i + below), t), np.float32)


def filled(masks):
    result = np.zeros_like(masks)
    for target, mask in zip(result, masks, strict=True):
        if mask.any():
            ys, xs = mask.nonzero()
            target[ys.min() : ys.max() + 1, xs.min() : xs.max() + 1] = 1
    return result


def shrunk_to_256(masks):
    step = -(-max(masks.shape[1:]) // 256)
    return masks[:, ::step, ::step]


def by_matrix(masks, scores, threshold):
    order = stable_order(scores)
    beats = np.array([exceeds(*counts(masks[i], masks[order]), threshold) for i in order])
    return order[~np.triu(beats.reshape(len(order), len(order)), 1).any(axis=0)]


def per_class(masks, scores, threshold, labels):
    return by_class(masks, scores, labels, threshold, plain)


def class_after_class(masks, scores, threshold, labels):
    return sorted(per_class(masks, scores, threshold, labels), key=labels.__getitem__)


APART, REASON = "kept-masks-do-not-overlap", "dropped-masks-have-a-reason"
LIKE, BY_CLASS = {"like": "detspec"}, {"options": ["labels"]}


def fault(name, function, rule, masks, kind="violation", **settings):
    return Planted(name, "mask_nms", function, rule, kind, settings, {"masks": masks})


def variant(name, function, settings=(), **conventions):
    return Planted(name, "mask_nms", function, settings=dict(settings), conventions=conventions)


FAULTS = [
    fault("boxes for masks", greedy(read=filled), REASON, 2),
    fault("over the smaller", greedy(lambda i, a, b, t: i > t * np.minimum(a, b)), REASON, 2),
    fault("union counted twice", greedy(lambda i, a, b, t: i > t * (a + b)), APART, 2),
    fault("counts in int16", greedy(dtype=np.int16), "", 2),
    fault("one added to the counts", smoothed(1, 1), REASON, 2),
    fault("shrunk when large", greedy(read=shrunk_to_256), "", 2),
    fault("dropped masks suppress", by_matrix, "", 3, "deviation"),
    fault("lowest score first", greedy(order=np.argsort), REASON, 2),
    fault("counted from one", lambda *call: plain(*call) + 1, "indices-are-valid", 1),
    fault("at most 256 kept", lambda *call: plain(*call)[:256], REASON, 257),
    fault("input order", lambda *call: np.sort(plain(*call)), "output-is-in-order", 2, **LIKE),
    fault("at least", greedy(at_least), REASON, 2, **LIKE),
    fault("classes ignored", lambda *call, labels: plain(*call), REASON, 2, **BY_CLASS),
]

VARIANTS = [
    variant("plain", plain, LIKE | {"dtypes": ["bool", "float16", "uint8"]}),
    variant(
        "multiplied out",
        greedy(lambda i, a, b, t: i >= t * (a + b - i)),
        iou_cmp=">=",
        both_empty=1,
    ),
    variant(
        "by the reciprocal", greedy(lambda i, a, b, t: i * (1 / (a + b - i)) > t, np.float32), LIKE
    ),
    variant("NaN drops", greedy(lambda i, a, b, t: ~(i / (a + b - i) <= t)), both_empty=1),
    variant("smoothed", smoothed(1e-6, 1e-6), smoothing=1e-5, both_empty=1),
    variant("at least, with an eps", smoothed(0, 1e-7, np.greater_equal), smoothing=1e-5),
    variant("last of equals", greedy(order=lambda s: stable_order(-s)[::-1]), tie="highest_index"),
    variant("by class", per_class, LIKE | BY_CLASS),
    variant("class after class", class_after_class, BY_CLASS, output_order="class"),
]
