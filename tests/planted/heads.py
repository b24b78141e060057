import numpy as np

from tests.planted import Planted
from tests.planted.suppression import LIKE, by_class, nms, stable_order, with_iou


def postprocessor(
    passes=np.greater, multi_label=False, suppress=by_class, cap="after", order=stable_order
):
    def image(boxes, scores, score_threshold, iou_threshold, most):
        passing = passes(scores, score_threshold)
        if not multi_label:
            passing &= np.arange(scores.shape[1]) == scores.argmax(axis=1)[:, None]
        anchors, labels = np.nonzero(passing)
        rows = order(scores[anchors, labels])[: most if cap == "before" else None]
        boxes, scores, labels = boxes[anchors[rows]], scores[anchors, labels][rows], labels[rows]
        kept = suppress(boxes, scores, labels, iou_threshold)
        if cap == "in input order":
            kept = kept[np.sort(np.argsort(rows[kept])[:most])]
        elif cap == "per class":
            same = np.tril(labels[kept][:, None] == labels[kept])
            kept = kept[same.sum(axis=1) <= most]
        elif cap != "none":
            kept = kept[:most]
        return boxes[kept], scores[kept], labels[kept]

    def batch(boxes, scores, *settings):
        return [image(*pair, *settings) for pair in zip(boxes, scores, strict=True)]

    return batch


def agnostic(boxes, scores, labels, threshold):
    return nms(boxes, scores, threshold)


def yolo(process, corner=False):
    def head(prediction, *settings):
        anchors = prediction.transpose(0, 2, 1)
        start = anchors[..., :2] - (0 if corner else anchors[..., 2:4] / 2)
        boxes = np.concatenate([start, start + anchors[..., 2:4]], axis=-1)
        return [np.column_stack(image) for image in process(boxes, anchors[..., 4:], *settings)]

    return head


def detr(scoring="softmax", classes=slice(-1), sizes=slice(None), clip=False, top=1, stable=True):
    def image(logits, boxes, threshold, size):
        if scoring == "softmax":
            weights = np.exp(logits - (logits.max(axis=1, keepdims=True) if stable else 0))
            scores = (weights / weights.sum(axis=1, keepdims=True))[:, classes]
            queries, labels = np.arange(len(logits)), scores.argmax(axis=1)
        else:
            scores = 1 / (1 + np.exp(-logits))
            best = stable_order(scores.ravel())[: int(top * len(logits))]
            queries, labels = np.divmod(best, logits.shape[1])
        scale = np.tile(size[sizes][::-1], 2).astype(boxes.dtype)
        corners = np.hstack([boxes[:, :2] - boxes[:, 2:] / 2, boxes[:, :2] + boxes[:, 2:] / 2])
        corners = (corners.clip(0, 1) if clip else corners) * scale
        kept = scores[queries, labels] > threshold
        queries, labels = queries[kept], labels[kept]
        return {"boxes": corners[queries], "scores": scores[queries, labels], "labels": labels}

    def batch(logits, boxes, threshold, image_sizes):
        return [
            image(a, b, threshold, c) for a, b, c in zip(logits, boxes, image_sizes, strict=True)
        ]

    return batch


plain = postprocessor()
REASON, FILTER = "dropped-boxes-have-a-reason", "detections-pass-the-filter"
CAP, ORIGIN = "caps-are-respected", "detections-come-from-the-input"


def fault(name, function, rule, boxes, operation="postprocess", **settings):
    return Planted(name, operation, function, rule, settings=settings, shrinks_to={"boxes": boxes})


def detr_fault(name, function, rule, kind="violation", **settings):
    return Planted(name, "detr_postprocess", function, rule, kind, settings, {"queries": 2})


FAULTS = [
    fault("at least on score", postprocessor(np.greater_equal), FILTER, 1, **LIKE),
    fault("cap before NMS", postprocessor(cap="before"), REASON, 3, **LIKE),
    fault("cap in input order", postprocessor(cap="in input order"), REASON, 2),
    fault("cap per class", postprocessor(cap="per class"), CAP, 2, **LIKE),
    fault("no cap", postprocessor(cap="none"), CAP, 2),
    fault("classes ignored", postprocessor(suppress=agnostic), REASON, 2, **LIKE),
    fault(
        "no NMS",
        postprocessor(suppress=lambda b, s, *_: np.arange(len(s))),
        "kept-boxes-do-not-overlap",
        2,
    ),
    fault("first image's boxes", lambda b, *rest: plain(b[[0] * len(b)], *rest), ORIGIN, 1),
    fault("float16 scores", lambda b, s, *rest: plain(b, s.astype(np.float16), *rest), ORIGIN, 1),
    fault(
        "class 0 is background",
        lambda b, s, *rest: plain(b, s * (np.arange(s.shape[2]) > 0), *rest),
        REASON,
        1,
    ),
    fault(
        "reversed",
        lambda *call: [[c[::-1] for c in i] for i in plain(*call)],
        "output-is-in-order",
        2,
        **LIKE,
    ),
    fault("corner for centre", yolo(plain, corner=True), ORIGIN, 1, "yolo_postprocess"),
    detr_fault("height for width", detr(sizes=slice(None, None, -1)), ORIGIN),
    detr_fault("keeps no object", detr(classes=slice(None)), ORIGIN),
    detr_fault("softmax overflows", detr(stable=False), REASON, "precision"),
    detr_fault("half the top k", detr("sigmoid", top=0.5), REASON),
    detr_fault(
        "twice the top k", detr("sigmoid", top=2), CAP, conventions={"max_candidates": "queries"}
    ),
]

VARIANTS = [
    Planted("best class", "postprocess", plain, settings=LIKE, conventions={"multi_label": False}),
    Planted(
        "every class",
        "postprocess",
        postprocessor(multi_label=True),
        settings=LIKE,
        conventions={"multi_label": True},
    ),
    Planted(
        "other ties, float64 inside",
        "postprocess",
        postprocessor(
            order=lambda scores: np.argsort(scores, kind="stable")[::-1],
            suppress=lambda *call: by_class(*call, suppress=with_iou(dtype=np.float64)),
        ),
        settings=LIKE,
    ),
    Planted(
        "cap before",
        "postprocess",
        postprocessor(np.greater_equal, True, cap="before"),
        conventions={"top_k": "before", "score_cmp": ">="},
    ),
    Planted(
        "agnostic with a cap per class",
        "postprocess",
        postprocessor(suppress=agnostic, cap="per class"),
        conventions={"top_k": "per_class", "class_mode": "agnostic"},
    ),
    Planted("rows", "yolo_postprocess", yolo(plain), settings={"conventions": {"iou_cmp": ">"}}),
    Planted(
        "softmax", "detr_postprocess", detr(), conventions={"scoring": "softmax", "clip": False}
    ),
    Planted(
        "sigmoid, clipped",
        "detr_postprocess",
        detr("sigmoid", clip=True),
        conventions={"scoring": "sigmoid", "clip": True, "max_candidates": "queries"},
    ),
]
