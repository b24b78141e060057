import numpy as np

from tests.planted import Planted


def counts(a, b, dtype=np.float64):
    a, b = (m.reshape(len(m), m.shape[1] * m.shape[2]).astype(dtype or m.dtype) for m in (a, b))
    return a @ b.T, a.sum(1, a.dtype)[:, None], b.sum(1, b.dtype)[None]


def iou(a, b, dtype=np.float64, above=0, below=0, empty=0):
    shared, area1, area2 = counts(a, b, dtype)
    union = area1 + area2 - shared + below
    return np.where(union == 0, empty, (shared + above) / union)


def dice(a, b, above=0, below=0, factor=2):
    shared, area1, area2 = counts(a, b)
    return (factor * shared + above) / (area1 + area2 + below)


def dice_through_iou(a, b):
    value = iou(a, b, np.float32)
    return 2 * value / (1 + value)


def dice_through_differences(a, b):
    shared, area1, area2 = counts(a, b, np.float32)
    return 1 - (area1 + area2 - 2 * shared) / (area1 + area2)


def with_empty_truth(value):
    return lambda a, b: np.where(b.any(axis=(1, 2)), dice(a, b), value)


RATIO, EMPTY = "is-the-ratio-of-pixel-counts", "empty-masks-follow-the-convention"
ONE_PAIR = {"rows": 1, "columns": 1}
ONE_PIXEL = {**ONE_PAIR, "height": 1, "width": 1}

FAULTS = [
    Planted("no factor 2", "dice", lambda a, b: dice(a, b, factor=1), RATIO, shrinks_to=ONE_PIXEL),
    Planted("undeclared smoothing", "dice", lambda a, b: dice(a, b, 1e-4, 1e-4), RATIO),
    Planted(
        "two empty masks score 2",
        "dice",
        lambda a, b: dice(a, b, 2e-6, 1e-6),
        EMPTY,
        shrinks_to=ONE_PIXEL,
    ),
    Planted("empty truth scores 1", "dice", with_empty_truth(1), RATIO, shrinks_to=ONE_PIXEL),
    Planted(
        "bool product saturates",
        "mask_iou",
        lambda a, b: counts(a, b, bool)[0] / np.maximum((a[:, None] | b).sum((2, 3)), 1),
        RATIO,
        shrinks_to=ONE_PAIR,
    ),
    *(
        Planted(
            f"{dtype} counts overflow",
            "mask_iou",
            lambda a, b: iou(a, b, None),
            RATIO,
            "precision",
            {"dtypes": [dtype]},
            ONE_PAIR,
        )
        for dtype in ("uint8", "float16")
    ),
    Planted(
        "1 where 0 is declared",
        "mask_iou",
        lambda a, b: iou(a, b, empty=1),
        EMPTY,
        settings={"like": "pycocotools"},
        shrinks_to=ONE_PIXEL,
    ),
]

VARIANTS = [
    Planted("plain", "mask_iou", iou, conventions={"smoothing": 0, "both_empty": 0}),
    Planted(
        "float32 inside",
        "mask_iou",
        lambda a, b: iou(a, b, np.float32, below=1e-7).astype(np.float32),
        settings={"dtypes": ["uint8", "float64", "bfloat16"]},
    ),
    Planted(
        "smoothed",
        "mask_iou",
        lambda a, b: iou(a, b, above=1e-6, below=1e-6),
        conventions={"smoothing": 1e-6, "both_empty": 1},
    ),
    Planted(
        "two empty masks score a half",
        "dice",
        lambda a, b: dice(a, b, 5e-7, 1e-6),
        conventions={"both_empty": "unspecified"},
    ),
    Planted("through IoU", "dice", dice_through_iou),
    Planted("through differences", "dice", dice_through_differences),
    Planted(
        "skips empty truth", "dice", with_empty_truth(np.nan), conventions={"truth_empty": "nan"}
    ),
    Planted(
        "declared smoothing",
        "dice",
        lambda a, b: dice(a, b, 1, 1),
        settings={"conventions": {"smoothing": 1}},
    ),
]
