import numpy as np

from tests.planted import Planted


def matrix(predictions, targets, classes, ignore_index=None, wide=True):
    kept = targets != ignore_index
    cells = (targets.astype(int) if wide else targets) * classes + predictions
    return np.bincount(cells[kept], minlength=classes**2).reshape(classes, classes)


def ious(counts, eps=0):
    return counts.diagonal() / (counts.sum(0) + counts.sum(1) - counts.diagonal() + eps)


def mean(scores, axis=None):
    return np.nansum(scores, axis) / np.isfinite(scores).sum(axis)


def pooled(predictions, targets, classes, ignore_index=None):
    return mean(ious(matrix(predictions, targets, classes, ignore_index)))


def by_image(predictions, targets, classes):
    return np.array(
        [ious(matrix(*pair, classes)) for pair in zip(predictions, targets, strict=True)]
    )


def absent_classes_add_to_the_sum(*call):
    scores = ious(matrix(*call))
    dice = np.nan_to_num(2 * scores / (1 + scores), nan=1)
    return dice.sum() / np.isfinite(scores).sum()


def empty_truth_scores_1(*call):
    counts = matrix(*call)
    return np.where(counts.any(1), 2 * ious(counts) / (1 + ious(counts)), 1)


def ignores_only_the_truth(predictions, targets, classes, ignore_index):
    counts = matrix(predictions, targets, classes, ignore_index)
    predicted = np.bincount(predictions.ravel(), minlength=classes)
    return mean(counts.diagonal() / (predicted + counts.sum(1) - counts.diagonal()))


class MeanOfBatches:
    def __init__(self, classes):
        self.classes, self.scores = classes, []

    def update(self, predictions, targets):
        self.scores.append(pooled(predictions, targets, self.classes))

    def compute(self):
        return np.mean(self.scores)


def segments(image, category, things):
    own = image[..., 0] == category
    ids = image[..., 1] * (category in things)
    return [own & (ids == instance) for instance in np.unique(ids[own])]


def class_pq(predictions, targets, things, stuffs, category, passes=np.greater, excusing=True):
    total = weight = 0
    for prediction, target in zip(predictions, targets, strict=True):
        void = ~np.isin(target[..., 0], (*things, *stuffs))
        true = segments(target, category, things)
        weight += len(true) / 2
        for found in segments(prediction, category, things):
            overlaps = ((found & t).sum() / (found & ~void | t).sum() for t in true)
            iou = max(overlaps, default=0)
            total += iou * passes(iou, 0.5)
            excused = excusing and 2 * (found & void).sum() > found.sum()
            weight += (passes(iou, 0.5) or not excused) / 2
    return total / weight if weight else np.nan


def pq(predictions, targets, things, stuffs, **keywords):
    call = predictions, targets, things, stuffs
    return mean([class_pq(*call, category, **keywords) for category in (*things, *stuffs)])


def in_set_order(predictions, targets, things, stuffs):
    call = predictions, targets, things, stuffs
    return [class_pq(*call, category) for category in (*set(things), *set(stuffs))]


MEAN, PAIRS = "is-the-mean-of-the-class-scores", "counts-each-pair-of-labels"
MATCHES = "follows-the-matched-segments"
ONE_PIXEL = {"images": 1, "height": 1, "width": 1}
BY_CLASS, SMALL = {"options": ["per_class"]}, {"domain": {"max_side": 24}}

FAULTS = [
    Planted(
        "the cell number overflows",
        "confusion_matrix",
        lambda *call: matrix(*call, wide=False),
        PAIRS,
        kind="precision",
        settings={"dtypes": ["uint8"]},
        shrinks_to=ONE_PIXEL,
    ),
    Planted(
        "weighted by frequency",
        "mean_iou",
        lambda *call: np.nansum(ious(matrix(*call)) * matrix(*call).sum(1)) / call[1].size,
        MEAN,
        shrinks_to={"images": 1},
    ),
    Planted(
        "predictions on ignored pixels count",
        "mean_iou",
        ignores_only_the_truth,
        MEAN,
        settings={"options": ["ignore_index"]},
    ),
    Planted("the mean of batches", "mean_iou", MeanOfBatches, MEAN, shrinks_to={"images": 3}),
    Planted(
        "an absent class scores 0 where that is ruled out",
        "mean_iou",
        lambda *call: ious(matrix(*call), 1e-10).mean(),
        MEAN,
        settings={"like": "torchmetrics"},
        shrinks_to=ONE_PIXEL,
    ),
    Planted(
        "the score passes 1", "mean_dice", absent_classes_add_to_the_sum, MEAN, shrinks_to=ONE_PIXEL
    ),
    Planted("empty truth scores 1", "mean_dice", empty_truth_scores_1, MEAN, settings=BY_CLASS),
    Planted("in set order", "panoptic_quality", in_set_order, MATCHES, settings=BY_CLASS | SMALL),
    Planted(
        "a half is a match",
        "panoptic_quality",
        lambda *call: pq(*call, passes=np.greater_equal),
        MATCHES,
        settings=SMALL,
    ),
    Planted(
        "void excuses nothing",
        "panoptic_quality",
        lambda *call: pq(*call, excusing=False),
        MATCHES,
        settings=SMALL,
    ),
]

VARIANTS = [
    Planted(
        "transposed",
        "confusion_matrix",
        lambda *call: matrix(*call).T,
        conventions={"rows": "prediction"},
    ),
    Planted(
        "the ignored class stays",
        "mean_iou",
        pooled,
        settings={"options": ["ignore_index"]},
        conventions={"aggregation": "pooled", "ignored_class": "scored"},
    ),
    Planted(
        "smoothed, over all classes",
        "mean_iou",
        lambda *call: ious(matrix(*call), 1e-5).astype(np.float32).mean(),
        conventions={"absent_class": 0, "smoothing": 1e-5},
    ),
    Planted(
        "classes outermost",
        "mean_iou",
        lambda *call: mean(mean(by_image(*call), 0)),
        conventions={"aggregation": "classes", "absent_class": "skipped"},
    ),
    Planted("mask by mask", "panoptic_quality", pq, settings=SMALL),
]
