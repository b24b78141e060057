import numpy as np

from tests.planted import Planted
from tests.planted.boxes import iou
from tests.planted.suppression import stable_order


def gaussian(overlap, sigma):
    return np.exp(-(overlap**2) / sigma)


def linear(overlap, threshold):
    return np.where(overlap > threshold, 1 - overlap, 1)


def soft(decay=gaussian, passes=np.greater, pick=np.argmax, slip="", **options):
    def suppress(boxes, scores, setting, floor):
        current, left = scores.copy(), stable_order(scores)
        kept = []
        while len(left):
            best = left[0 if slip == "sorted once" else pick(current[left])]
            left = left[left != best]
            if passes(current[best], floor) or (slip == "first unfiltered" and not kept):
                kept.append(best)
                factors = decay(iou(boxes[best][None], boxes[left], **options)[0], setting)
                if slip == "strongest decay only":
                    current[left] = np.minimum(current[left], scores[left] * factors)
                else:
                    current[left] *= factors
        return kept, (scores if slip == "stale scores" else current)[kept]

    return suppress


def in_log_space(boxes, scores, sigma, floor):
    """Decays every box before it filters any, and keeps the input's order."""
    penalties, left = np.zeros_like(scores), np.ones(len(scores), bool)
    while left.any():
        best = np.argmax(np.where(left, scores * np.exp(-penalties), -1))
        left[best] = False
        penalties[left] += iou(boxes[best][None], boxes[left])[0] ** 2 * (1 / sigma)
    decayed = scores * np.exp(-penalties)
    return np.flatnonzero(decayed >= floor), decayed[decayed >= floor]


def filtered_only_before(boxes, scores, sigma, floor):
    indices, decayed = soft(passes=np.greater_equal)(boxes, scores, sigma, 0)
    passing = scores[indices] > floor
    return np.array(indices)[passing], decayed[passing]


def last_of_the_best(scores):
    return len(scores) - 1 - np.argmax(scores[::-1])


DECAYED, FILTERED = "scores-are-decayed", "decayed-scores-are-filtered"
LIKE = {"like": "detspec"}


def fault(name, function, rule, boxes, kind="violation", operation="soft_nms", **settings):
    # None of these needs a crowd, and a Python loop over one is slow.
    settings["domain"] = {"max_boxes": 32}
    return Planted(name, operation, function, rule, kind, settings, {"boxes": boxes})


FAULTS = [
    fault("stale scores", soft(slip="stale scores"), DECAYED, 2),
    fault("twice sigma squared", soft(lambda iou, s: gaussian(iou, 2 * s * s)), DECAYED, 2),
    fault("gated", soft(lambda iou, s: gaussian(iou * (iou > 0.3), s)), DECAYED, 2),
    fault("strongest decay only", soft(slip="strongest decay only"), DECAYED, 3),
    fault("sorted once", soft(slip="sorted once"), "", 3),
    fault(
        "second best first",
        soft(pick=lambda scores: int(len(scores) > 1 and scores[1] > 0.9 * scores[0])),
        "the-best-is-picked",
        2,
    ),
    fault("filtered only before the decay", filtered_only_before, FILTERED, 2),
    fault("first pick unfiltered", soft(slip="first unfiltered"), FILTERED, 1, "deviation"),
    fault("at least on score", soft(passes=np.greater_equal), FILTERED, 1, **LIKE),
    fault("no gate", soft(lambda iou, _: 1 - iou), DECAYED, 2, operation="linear_soft_nms"),
]

VARIANTS = [
    Planted("plain", "soft_nms", soft(), settings=LIKE),
    Planted(
        "in log space",
        "soft_nms",
        in_log_space,
        conventions={"score_cmp": ">=", "output_order": "input"},
    ),
    Planted("eps", "soft_nms", soft(eps=1e-6), conventions={"eps": 1e-6}),
    Planted(
        "other ties, plus one, at least",
        "linear_soft_nms",
        soft(lambda iou, t: np.where(iou >= t, 1 - iou, 1), pick=last_of_the_best, offset=1),
        conventions={"iou_cmp": ">=", "pixel_offset": 1},
    ),
    Planted(
        "float64 inside",
        "linear_soft_nms",
        soft(linear, dtype=np.float64),
        settings={"dtypes": ["float32", "float64", "uint8"], **LIKE},
    ),
]
