import numpy as np

from tests.planted import Planted
from tests.planted.boxes import area_of, iou


def exceeds(box, others, threshold):
    return iou(box[None], others)[0] > threshold


def stable_order(scores):
    return np.argsort(-scores, kind="stable")


def nms(boxes, scores, threshold, overlaps=exceeds, order=stable_order):
    waiting, kept = order(scores), []
    while len(waiting):
        best, waiting = waiting[0], waiting[1:]
        kept.append(best)
        waiting = waiting[~overlaps(boxes[best], boxes[waiting], threshold)]
    return np.array(kept, np.int64)


def with_iou(compare=np.greater, **options):
    def overlaps(box, others, threshold):
        return compare(iou(box[None], others, **options)[0], threshold)

    return lambda boxes, scores, threshold: nms(boxes, scores, threshold, overlaps)


def with_order(order):
    return lambda boxes, scores, threshold: nms(boxes, scores, threshold, order=order)


def by_class(boxes, scores, labels, threshold, suppress=nms):
    kept = np.zeros(len(boxes), bool)
    for label in np.unique(labels):
        members = np.flatnonzero(labels == label)
        kept[members[suppress(boxes[members], scores[members], threshold)]] = True
    order = stable_order(scores)
    return order[kept[order]]


def with_offset(stride, widen=True):
    def suppress(boxes, scores, labels, threshold):
        boxes = boxes.astype(np.float64) if widen else boxes
        shift = labels.astype(boxes.dtype) * (stride(boxes) if len(boxes) else 0)
        return nms(boxes + shift[:, None], scores, threshold)

    return suppress


def multiplying(boxes, scores, threshold):
    def overlaps(box, others, threshold):
        sides = np.minimum(box[2:], others[:, 2:]) - np.maximum(box[:2], others[:, :2])
        shared = area_of(np.maximum(sides, 0))
        areas = area_of(box[2:] - box[:2]) + area_of(others[:, 2:] - others[:, :2])
        return shared > threshold * (areas - shared)

    return nms(boxes, scores, threshold, overlaps)


def half_areas(boxes, scores, threshold):
    def overlaps(box, others, threshold):
        sides = np.minimum(box[2:], others[:, 2:]) - np.maximum(box[:2], others[:, :2])
        shared = area_of(np.maximum(sides, 0))
        own = area_of(box[2:] - box[:2]).astype(np.float16)
        areas = area_of(others[:, 2:] - others[:, :2]).astype(np.float16)
        return shared / (np.float32(own) + areas - shared) > threshold

    return nms(boxes, scores, threshold, overlaps)


def dropped_still_suppress(boxes, scores, threshold):
    order = stable_order(scores)
    return [
        i for n, i in enumerate(order) if not exceeds(boxes[i], boxes[order[:n]], threshold).any()
    ]


def only_the_last_suppresses(boxes, scores, threshold):
    kept = []
    for index in stable_order(scores):
        if not exceeds(boxes[index], boxes[kept[-1:]], threshold).any():
            kept.append(index)
    return kept


def in_blocks(boxes, scores, threshold):
    order = stable_order(scores)
    blocks = (order[start : start + 64] for start in range(0, len(order), 64))
    return [i for block in blocks for i in block[nms(boxes[block], scores[block], threshold)]]


def stricter_when_large(small, large):
    def suppress(boxes, scores, threshold):
        return with_iou(small if len(boxes) <= 128 else large)(boxes, scores, threshold)

    return suppress


def not_at_most(values, threshold):
    return ~(values <= threshold)


APART, REASON = "kept-boxes-do-not-overlap", "dropped-boxes-have-a-reason"
LIKE = {"like": "torchvision"}
TWO, THREE = {"boxes": 2}, {"boxes": 3}


def fault(name, function, rule, shrinks_to, kind="violation", operation="nms", **settings):
    return Planted(name, operation, function, rule, kind, settings, shrinks_to)


def class_fault(name, function, rule, kind="violation", **settings):
    return fault(name, function, rule, TWO, kind, "batched_nms", **settings)


FAULTS = [
    fault("at least on IoU", with_iou(np.greater_equal), REASON, TWO, **LIKE),
    fault("plus one pixel", with_iou(offset=1), REASON, TWO, **LIKE),
    fault("dropped boxes still suppress", dropped_still_suppress, REASON, THREE, "deviation"),
    fault("no clamp on the overlap", with_iou(clamp=False), REASON, TWO),
    fault("float16 areas", half_areas, APART, TWO),
    fault("float16 scores", with_order(lambda s: stable_order(s.astype(np.float16))), REASON, TWO),
    fault("blocks of 64", in_blocks, APART, {"boxes": 65}),
    fault(
        "only the first 1000", lambda b, s, t: nms(b[:1000], s[:1000], t), REASON, {"boxes": 1001}
    ),
    fault("eps in the divisor", with_iou(eps=1e-6), APART, TWO, **LIKE),
    fault("integer coordinates", lambda b, s, t: nms(np.trunc(b), s, t), APART, TWO),
    fault("NaN suppresses", with_iou(not_at_most, empty=np.nan), REASON, TWO, **LIKE),
    fault("only the last kept suppresses", only_the_last_suppresses, APART, THREE),
    class_fault("offset of 4096", with_offset(lambda boxes: 4096), REASON),
    class_fault("offset of 5555", with_offset(lambda boxes: 5555), REASON),
    class_fault("offset breaks on negatives", with_offset(lambda b: b.max() + 1), REASON),
    class_fault(
        "offset loses precision", with_offset(lambda boxes: 16384, widen=False), "", "precision"
    ),
    class_fault("classes ignored", lambda b, s, labels, t: nms(b, s, t), REASON),
    fault("threshold a little high", lambda b, s, t: nms(b, s, t + 0.001), APART, TWO),
    fault("large eps", with_iou(eps=1e-4), APART, TWO),
    fault(
        "> when small, >= when large",
        stricter_when_large(np.greater, np.greater_equal),
        REASON,
        {"boxes": 129},
    ),
    fault(
        ">= when small, > when large",
        stricter_when_large(np.greater_equal, np.greater),
        APART,
        {"boxes": 129},
    ),
    fault("repeats", lambda b, s, t: np.repeat(nms(b, s, t), 2), "indices-are-valid", {"boxes": 1}),
    fault("unsorted", lambda b, s, t: np.sort(nms(b, s, t)), "output-is-in-order", TWO, **LIKE),
    fault(
        "last of a tie wins",
        with_order(lambda scores: np.argsort(scores, kind="stable")[::-1]),
        REASON,
        TWO,
        conventions={"tie": "lowest_index"},
    ),
]


def shuffled_ties(scores):
    return np.lexsort((np.random.default_rng(len(scores)).random(len(scores)), -scores))


VARIANTS = [
    Planted(
        "plain", "nms", nms, settings=LIKE, conventions={"iou_cmp": ">", "tie": "lowest_index"}
    ),
    Planted(
        "last of a tie wins",
        "nms",
        with_order(lambda scores: np.argsort(scores, kind="stable")[::-1]),
        settings=LIKE,
        conventions={"tie": "highest_index"},
    ),
    Planted("shuffled ties", "nms", with_order(shuffled_ties), settings=LIKE),
    Planted("float64 inside", "nms", with_iou(dtype=np.float64), settings=LIKE),
    Planted("multiplying", "nms", multiplying, settings=LIKE),
    Planted("at least", "nms", with_iou(np.greater_equal), conventions={"iou_cmp": ">="}),
    Planted("plus one", "nms", with_iou(offset=1), conventions={"pixel_offset": 1, "iou_cmp": ">"}),
    Planted("eps", "nms", with_iou(eps=1e-6), conventions={"eps": 1e-6, "iou_cmp": ">"}),
    Planted("eps just over a step", "nms", with_iou(eps=2.0**-23)),
    Planted(
        "at least with eps",
        "nms",
        with_iou(np.greater_equal, eps=1e-7),
        conventions={"iou_cmp": ">="},
    ),
    Planted(
        "at least with eps in float64",
        "nms",
        with_iou(np.greater_equal, eps=1e-12, dtype=np.float64),
    ),
    Planted(
        "NaN suppresses", "nms", with_iou(not_at_most, empty=np.nan), conventions={"empty_pair": 1}
    ),
    Planted(
        "input order",
        "nms",
        lambda b, s, t: sorted(nms(b, s, t)),
        conventions={"output_order": "input"},
    ),
    Planted(
        "declared fast",
        "nms",
        dropped_still_suppress,
        settings={"conventions": {"variant": "fast"}},
    ),
    Planted(
        "other dtypes",
        "nms",
        with_iou(dtype=np.float64),
        settings={"dtypes": ["float64", "float16", "int32", "uint8"], **LIKE},
    ),
    Planted("a loop", "batched_nms", by_class, settings=LIKE),
    Planted("a safe offset", "batched_nms", with_offset(lambda boxes: 16384), settings=LIKE),
]
