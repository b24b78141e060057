import numpy as np

from tests.planted import Planted
from tests.planted.suppression import LIKE, by_class, stable_order, with_iou


def sigmoid(logits):
    return 1 / (1 + np.exp(-logits))


def softmax(logits):
    weights = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


def corrected(offsets, anchors, weights=(1, 1, 1, 1), clamp=4.135166556742356):
    offsets, size = offsets / np.array(weights, offsets.dtype), anchors[:, 2:] - anchors[:, :2]
    centre = (anchors[:, :2] + anchors[:, 2:]) / 2 + offsets[:, :2] * size
    size = size * np.exp(np.minimum(offsets[:, 2:], clamp))
    return np.hstack([centre - size / 2, centre + size / 2])


def scaled(offsets, anchors):
    return corrected(offsets, anchors, (10, 10, 5, 5))


def around(distances, anchors):
    size = np.tile(anchors[:, 2:] - anchors[:, :2], 2)
    return np.tile(anchors[:, :2] + anchors[:, 2:], 2) / 2 + distances * size * np.int8(
        [-1, -1, 1, 1]
    )


def stages(top_k="level", nms="class", min_size=0, first=0, clip="before", suppress=by_class):
    """One image. `boxes` takes the anchors and labels of the candidates."""

    def image(scores, boxes, levels, size, score_threshold, iou_threshold, most, cap):
        anchors, labels = np.nonzero(
            (scores > score_threshold) & (np.arange(scores.shape[1]) >= first)
        )
        order = stable_order(scores[anchors, labels])
        anchors, labels = anchors[order], labels[order]
        pools = {"image": 0 * labels, "class": labels, "level": levels[anchors]}
        decoded = boxes(anchors, labels)
        limits = np.tile(size if clip == "swapped" else size[::-1], 2).astype(decoded.dtype)
        clipped = decoded if clip == "never" else decoded.clip(0, limits)
        rank = np.zeros_like(labels)
        for pool in np.unique(pools[top_k]):
            rank[pools[top_k] == pool] = np.arange(np.count_nonzero(pools[top_k] == pool))
        measured = decoded if clip == "after" else clipped
        large = (measured[:, 2:] - measured[:, :2] >= min_size).all(axis=1)
        rows, scores = np.flatnonzero((rank < most) & large), scores[anchors, labels]
        rows = rows[suppress(measured[rows], scores[rows], pools[nms][rows], iou_threshold)[:cap]]
        return clipped[rows], scores[rows], labels[rows]

    return image


def retinanet(score=sigmoid, decode=corrected, **options):
    def head(logits, offsets, anchors, anchors_per_level, image_sizes, *settings):
        levels = np.repeat(np.arange(len(anchors_per_level)), anchors_per_level)

        def image(scores, own, size):
            def boxes(rows, _):
                return decode(own[rows], anchors[rows])

            return stages(**options)(scores, boxes, levels, size, *settings)

        return [image(*one) for one in zip(score(logits), offsets, image_sizes, strict=True)]

    return head


def fcos(power=0.5, **options):
    def head(logits, centreness, *rest):
        scores = (sigmoid(logits) * sigmoid(centreness)[..., None]) ** power
        return retinanet(np.copy, around, **options)(scores, *rest)

    return head


def ssd(top_k="class", first=1, **options):
    def head(logits, offsets, anchors, *rest):
        detect = retinanet(softmax, scaled, top_k=top_k, first=first, **options)
        return detect(logits, offsets, anchors, [len(anchors)], *rest)

    return head


def rpn(nms="level", min_size=0.001, **options):
    def head(logits, *rest):
        found = retinanet(nms=nms, min_size=min_size, **options)(logits[..., None], *rest)
        return [(boxes, scores) for boxes, scores, _ in found]

    return head


def fast_rcnn(shift=0, min_size=0.01, **options):
    def head(logits, offsets, proposals, image_sizes, score_threshold, iou_threshold, cap):
        ends = np.cumsum([len(boxes) for boxes in proposals])[:-1]
        scores = np.split(softmax(logits), ends)
        offsets = np.split(offsets.reshape(*logits.shape, 4), ends)

        def image(scores, own, anchors, size):
            def boxes(rows, labels):
                return scaled(own[rows, labels - shift], anchors[rows])

            select, levels = stages(first=1, min_size=min_size, **options), np.zeros(len(own))
            return select(scores, boxes, levels, size, score_threshold, iou_threshold, np.inf, cap)

        return [image(*one) for one in zip(scores, offsets, proposals, image_sizes, strict=True)]

    return head


def with_eps(*call):
    return by_class(*call, suppress=with_iou(eps=1e-7))


REASON, APART = "dropped-boxes-have-a-reason", "kept-boxes-do-not-overlap"
ORIGIN, FILTER = "detections-come-from-the-input", "detections-pass-the-filter"
RETINANET, FCOS, SSD = "retinanet_postprocess", "fcos_postprocess", "ssd_postprocess"
RPN, FAST_RCNN = "rpn_proposals", "fast_rcnn_postprocess"
# Crowds show none of these faults any better, and are dear to shrink.
SMALL = {"domain": {"max_boxes": 32}}


def fault(name, operation, function, rule, boxes, **settings):
    return Planted(
        name, operation, function, rule, settings=SMALL | settings, shrinks_to={"boxes": boxes}
    )


FAULTS = [
    fault("one top-k for all levels", RETINANET, retinanet(top_k="image"), REASON, 2),
    fault("clips to the swapped size", RETINANET, retinanet(clip="swapped"), ORIGIN, 1),
    fault("no root", FCOS, fcos(power=1), ORIGIN, 1),
    fault("keeps the background", SSD, ssd(first=0), FILTER, 1),
    fault("one top-k for all classes", SSD, ssd(top_k="image"), REASON, 2),
    fault("NMS across levels", RPN, rpn(nms="image"), REASON, 2),
    fault("no size filter", RPN, rpn(min_size=0), "boxes-are-large-enough", 1, **LIKE),
    fault("the box of the class before", FAST_RCNN, fast_rcnn(shift=1), ORIGIN, 1),
]

VARIANTS = [
    Planted(
        "no clamp, no clipping",
        RETINANET,
        retinanet(decode=lambda *call: corrected(*call, clamp=np.inf), clip="never"),
        conventions={"clamp": "none", "clip": False},
    ),
    Planted("clipped last", FCOS, fcos(clip="after"), conventions={"clip": "last"}),
    Planted("a loop over classes", SSD, ssd(), settings=LIKE),
    Planted("eps", RPN, rpn(suppress=with_eps), conventions={"eps": 1e-7, "min_size": 0.001}),
    Planted("no size filter", FAST_RCNN, fast_rcnn(min_size=0), conventions={"min_size": "none"}),
]
