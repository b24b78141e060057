import numpy as np

from tests.planted import Planted


def iou(a, b, offset=0, eps=0.0, clamp=True, dtype=None, empty=0):
    a, b = np.asarray(a, dtype or a.dtype)[:, None], np.asarray(b, dtype or b.dtype)[None]
    sides = np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2]) + offset
    shared = area_of(np.maximum(sides, 0) if clamp else sides)
    union = area_of(a[..., 2:] - a[..., :2] + offset) + area_of(b[..., 2:] - b[..., :2] + offset)
    union = union - shared + eps
    return np.where(union == 0, empty, shared / np.where(union == 0, 1, union))


def area_of(sides):
    return sides[..., 0] * sides[..., 1]


def through_centres(a, b):
    def again(boxes):
        centre, size = (boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]
        return np.hstack([centre - size / 2, centre + size / 2])

    return iou(again(a), again(b))


def overwriting(a, b):
    result = iou(a, b)
    a[:, 2:] -= a[:, :2]
    return result


RATIO = "is-intersection-over-union"
ONE_PAIR = {"rows": 1, "columns": 1}

FAULTS = [
    Planted("no clamp", "box_iou", lambda a, b: iou(a, b, clamp=False), RATIO, shrinks_to=ONE_PAIR),
    Planted("large eps", "box_iou", lambda a, b: iou(a, b, eps=1e-5), RATIO, shrinks_to=ONE_PAIR),
    Planted(
        "uint8 wraps around",
        "box_iou",
        lambda a, b: iou(a, b),
        RATIO,
        "precision",
        {"dtypes": ["uint8"]},
        ONE_PAIR,
    ),
    Planted(
        "float16 areas overflow",
        "box_iou",
        lambda a, b: iou(a, b),
        RATIO,
        "precision",
        {"dtypes": ["float16"]},
        ONE_PAIR,
    ),
    Planted(
        "NaN where 0 is declared",
        "box_iou",
        lambda a, b: iou(a, b, empty=np.nan),
        "empty-pairs-follow-the-convention",
        settings={"conventions": {"empty_pair": 0}},
        shrinks_to=ONE_PAIR,
    ),
    Planted("overwrites", "box_iou", overwriting, "leaves-inputs-unchanged", "mutation"),
    Planted("squeezes", "box_iou", lambda a, b: iou(a, b).squeeze(), "output-is-well-formed"),
    Planted(
        "crashes when empty",
        "box_iou",
        lambda a, b: iou(a, b) + 0 * a.max(),
        "accepts-valid-input",
        "crash",
        shrinks_to={"rows": 0, "columns": 1},
    ),
]

VARIANTS = [
    Planted("plain", "box_iou", iou, conventions={"pixel_offset": 0, "eps": 0, "empty_pair": 0}),
    Planted("through centres", "box_iou", through_centres),
    Planted("plus one", "box_iou", lambda a, b: iou(a, b, 1), conventions={"pixel_offset": 1}),
    Planted("eps", "box_iou", lambda a, b: iou(a, b, eps=1e-7), conventions={"eps": 1e-7}),
    Planted(
        "NaN", "box_iou", lambda a, b: iou(a, b, empty=np.nan), conventions={"empty_pair": "nan"}
    ),
    Planted(
        "float32 inside",
        "box_iou",
        lambda a, b: iou(a, b, dtype=np.float32),
        settings={"dtypes": ["float64", "float16", "bfloat16", "uint8", "int64"]},
    ),
    Planted(
        "declared smoothing",
        "box_iou",
        lambda a, b: iou(a, b, eps=1e-3),
        settings={"conventions": {"eps": 1e-3}},
    ),
]
