from dataclasses import dataclass, replace

import numpy as np

from tests.planted import Planted
from tests.planted.boxes import area_of
from tests.planted.precision import HUNDREDTHS, SMALL, by_score, last_tie_first, sampled

RANGES = {"": (0, np.inf), "s": (0, 32**2), "m": (32**2, 96**2), "l": (96**2, np.inf)}
THRESHOLDS = np.linspace(0.5, 0.95, 10)


@dataclass(frozen=True)
class Coco:
    """COCO's figures in NumPy, with a switch for each way to differ."""

    dtype: type = np.float64
    eps: float = 0
    order: object = by_score
    thresholds: tuple = tuple(THRESHOLDS)
    below: object = np.less_equal
    empty: float = -1
    reuses_crowds: bool = True
    reads: tuple = ("area", "masks")
    caps_each_class: bool = True

    def __call__(self, predictions, targets, max_dets=(1, 10, 100)):
        labels = np.unique(np.concatenate([target["labels"] for target in targets]))
        classes = [
            [self.group(*image, label) for image in zip(predictions, targets, strict=True)]
            for label in labels
        ]
        figures = {}
        for size, bounds in RANGES.items():
            found = [self.of_class(groups, bounds, max_dets) for groups in classes]
            means = np.mean([one for one in found if one] or np.full((1, 4, 10), self.empty), 0)
            figures |= {f"AP{size}": means[0].mean(), f"AR{size}": means[3].mean()}
            if not size:
                figures |= {"AP50": means[0, 0], "AP75": means[0, 5]}
                figures |= dict(zip(("AR1", "AR10", "AR100"), means[1:].mean(1), strict=True))
        return figures

    def group(self, prediction, target, label):
        order = self.order(prediction["scores"])
        places = np.flatnonzero(prediction["labels"][order] == label)
        found, objects = order[places], target["labels"] == label
        if "masks" in target and "masks" in self.reads:
            a, b = prediction["masks"][found], target["masks"][objects]
            shared = (a[:, None] & b).sum((2, 3)).astype(self.dtype)
            sizes, object_sizes = (masks.sum((1, 2)).astype(self.dtype) for masks in (a, b))
        else:
            a, b = prediction["boxes"][found], target["boxes"][objects]
            a, b = a.astype(self.dtype), b.astype(self.dtype)
            sides = np.minimum(a[:, None, 2:], b[:, 2:]) - np.maximum(a[:, None, :2], b[:, :2])
            shared = area_of(sides.clip(0))
            sizes, object_sizes = (area_of(boxes[:, 2:] - boxes[:, :2]) for boxes in (a, b))
        crowd = target.get("iscrowd", 0 * objects)[objects] == 1
        ious = shared / (sizes[:, None] + np.where(crowd, 0, object_sizes - shared) + self.eps)
        if "area" in target and "area" in self.reads:
            object_sizes = target["area"][objects]
        ranks = np.arange(len(found)) if self.caps_each_class else places
        return prediction["scores"][found], ranks, sizes, np.nan_to_num(ious), crowd, object_sizes

    def of_class(self, groups, bounds, max_dets):
        """AP and the three recalls at each threshold, or None if no object counts."""
        rows, objects, each = [], 0, np.arange(10)
        for scores, ranks, sizes, ious, crowd, object_sizes in groups:
            counted, inside = (
                (bounds[0] <= area) & self.below(area, bounds[1]) for area in (object_sizes, sizes)
            )
            counted &= ~crowd
            objects += counted.sum()
            free = np.ones((10, len(crowd)), bool)
            for row in np.flatnonzero(ranks < max_dets[-1]):
                passing = free & (ious[row] >= np.array(self.thresholds)[:, None])
                merit = np.append(
                    np.zeros((10, 1)), passing * (ious[row] + np.float64(2) * counted), 1
                )
                best = merit.argmax(1) - 1
                took = best >= 0
                free[each[took], best[took]] = crowd[best[took]] & self.reuses_crowds
                hit = np.append(counted, False)[best]
                rows.append((scores[row], ranks[row], hit, ~took & inside[row]))
        if not objects or not rows:
            return objects and [np.zeros(10)] * 4
        scores, ranks, hits, misses = map(np.array, zip(*rows, strict=True))
        found, wrong = (flags[self.order(scores)].cumsum(0).T for flags in (hits, misses))
        curves = zip(found / objects, found / np.maximum(found + wrong, 1), strict=True)
        precisions = np.array([sampled(*curve, HUNDREDTHS) for curve in curves])
        return [precisions, *(hits[ranks < cap].sum(0) / objects for cap in max_dets)]


RIGHT = Coco()


class Metric:
    def __init__(self, **keywords):
        self.keywords, self.predictions, self.targets = keywords, [], []

    def update(self, predictions, targets):
        self.predictions[:0], self.targets[:0] = predictions, targets

    def compute(self):
        return RIGHT(self.predictions, self.targets, **self.keywords)


class LastBatchOnly(Metric):
    def update(self, predictions, targets):
        self.predictions, self.targets = predictions, targets


def fault(name, rule, boxes, *options, kind="violation", function=None, **changes):
    function = function or replace(RIGHT, **changes)
    settings = SMALL | {"options": options}
    return Planted(name, "coco_eval", function, rule, kind, settings, {"boxes": boxes})


CURVE = "follows-the-precision-recall-curve"
RECALL = "recall-is-the-share-of-objects-found"
EMPTY = "only-an-empty-range-gives-minus-one"

FAULTS = [
    fault("an empty range scores 0", EMPTY, 2, empty=0),
    fault("half-open ranges", EMPTY, 2, below=np.less),
    fault("ignores the stated area", EMPTY, 2, "area", reads=()),
    fault("scores boxes for masks", CURVE, 2, "masks", reads=()),
    fault("a crowd is used up", CURVE, 5, "iscrowd", reuses_crowds=False),
    fault("caps each image", RECALL, 4, caps_each_class=False),
    fault("arange", CURVE, 2, kind="deviation", thresholds=tuple(np.arange(0.5, 1, 0.05))),
    fault("keeps the last batch", "", 2, function=LastBatchOnly),
]

VARIANTS = [
    Planted(
        "float32 with ties reversed",
        "coco_eval",
        replace(RIGHT, dtype=np.float32, order=last_tie_first),
        settings={"options": ["iscrowd", "area"]},
        conventions={"eps": 0, "gt_tie": "first"},
    ),
    Planted(
        "batches in reverse",
        "coco_eval",
        Metric,
        settings=SMALL | {"options": ["masks", "max_dets"]},
        conventions={"headline_cap": "largest", "predicted_area": "mask"},
    ),
]
