"""One matcher and one curve, for COCO's rules and VOC's, over all images and classes at once."""

from dataclasses import dataclass
from itertools import pairwise
from math import inf
from typing import Literal

import numpy as np

from detspec.implementations._arrays import Array
from detspec.implementations._threads import spread
from detspec.implementations.masks.packed import paired_intersections
from detspec.implementations.precision import _kernels
from detspec.implementations.precision.columns import Columns, select

type Integration = Literal["all_points", "11_points", "101_points"]
type RecallGrid = Literal["exact", "float64"]
type Match = Literal["best_unmatched", "best_then_check"]

STEPS = {"11_points": 10, "101_points": 100}
UNCAPPED = 2**62
MOST_COMPARISONS = 10**10
MOST_PAIRS = 2 * 10**8

_NONE = np.empty(0)
_WIDEST_TABLE = 2**16
_STRETCH = 512


@dataclass(frozen=True)
class Rules:
    """Which predictions are hits. Thresholds and caps rise, and area ranges are closed."""

    iou_thresholds: tuple[float, ...]
    areas: tuple[tuple[float, float], ...] = ((-inf, inf),)
    max_dets: tuple[int, ...] = (UNCAPPED,)
    match: Match = "best_unmatched"
    gt_tie: Literal["last", "first"] = "last"
    pixel_offset: int = 0
    eps: float = 0


@dataclass(frozen=True)
class Hits:
    """Where each class's hits rank. A class is a label that some object has."""

    labels: Array
    objects: Array
    """(class, area, 1): how many objects count."""
    found: Array
    """(cap, class, area, threshold): how many of them are hit."""
    ranks: Array
    """(area, threshold, hit): the rank from 1 of each hit under the last cap, class by class."""
    starts: Array
    """(class,): where the class begins along the last axis of `ranks`."""

    def recalls(self) -> Array:
        """(cap, class, area, threshold), with NaN where no object counts."""
        recalls: Array = self.found / np.where(self.objects > 0, self.objects, np.nan)
        return recalls

    def envelopes(self, points: Array) -> tuple[Array, Array]:
        """By (class, area, threshold): the area under the envelope, and its values at `points`.

        Both are NaN where no object counts.
        """
        shape = self.found.shape[1:]
        flat = shape[0], shape[1] * shape[2]
        objects = self.objects.repeat(shape[2], 2).reshape(flat)
        samples = np.empty((*flat, len(points)))
        ranks, found = self.ranks.reshape(flat[1], -1), self.found[-1].reshape(flat)
        areas = _kernels.integrate(ranks, self.starts, found, objects, points, samples)
        samples[objects == 0] = np.nan
        return areas.reshape(shape), samples.reshape(*shape, len(points))

    def average_precisions(self, integration: Integration, recall_grid: RecallGrid) -> Array:
        """(class, area, threshold), with NaN where no object counts."""
        if integration == "all_points":
            return self.envelopes(_NONE)[0]
        means: Array = self.envelopes(recall_points(STEPS[integration], recall_grid))[1].mean(-1)
        return means


def recall_points(steps: int, grid: RecallGrid) -> Array:
    return np.arange(steps + 1) / steps if grid == "exact" else np.linspace(0, 1, steps + 1)


def find_hits(predictions: Columns, targets: Columns, rules: Rules) -> Hits:
    """Of equal scores, the lower image id ranks first, and then the earlier row.

    IoUs of boxes are computed in the type of the boxes.
    """
    targets = select(targets, _by_image(targets["image_ids"], last_first=rules.gt_tie == "last"))
    labels = np.unique(targets["labels"])
    targets["labels"] = object_classes = _index(targets["labels"], labels)
    if "sizes" not in targets:
        with np.errstate(all="ignore"):
            x1, y1, x2, y2 = targets["boxes"].T
            targets["sizes"] = (x2 - x1 + rules.pixel_offset) * (y2 - y1 + rules.pixel_offset)
    predictions = predictions | {"labels": _index(predictions["labels"], labels)}
    bounds, starts = (_bounds(side["labels"], len(labels)) for side in (predictions, targets))
    runs = _runs(predictions["image_ids"], targets["image_ids"])
    order, keys, records, pairs = _pairs(predictions, targets, rules, runs, bounds)

    shape = len(rules.areas), len(rules.iou_thresholds)
    ranges = np.arange(shape[0])
    cells = (2 ** shape[1] - 1) << shape[1] * ranges
    cells_of_areas = (np.arange(2**_kernels.RANGES)[:, None] >> ranges & 1) @ cells
    objects = np.zeros(len(object_classes), _kernels.OBJECT)
    objects["kind"] = kinds = _kinds(targets)
    ignored = _outside(targets, rules) | (kinds & _kernels.REUSABLE > 0)
    objects["ignored"] = cells @ ignored
    counts = [np.bincount(object_classes[~row], minlength=len(labels)) for row in ignored]

    thresholds, caps = np.array(rules.iou_thresholds, float), np.array(rules.max_dets)
    ranks = np.empty((shape[0] * shape[1], len(objects)), np.int32)
    by_cap = np.zeros((len(labels), len(caps), len(ranks)), np.int64)

    def match_classes(first: int, end: int) -> None:
        """Those that start in this range of places, which evens out the threads' work."""
        low, high = np.searchsorted(bounds[:-1], (first, end))
        own_bounds = bounds[low : high + 1]
        _rank(order, keys, own_bounds)
        scratch = np.zeros(len(runs), np.int64), np.empty(_STRETCH, _kernels.CONTENDER)
        _kernels.match_in_order(
            *(order, records, own_bounds, starts[low:], pairs, objects, thresholds, cells_of_areas),
            *(caps, rules.match == "best_then_check", *scratch, ranks, by_cap[low:]),
        )

    spread(match_classes, int(bounds[-1]), 40 * len(order))
    found = np.ascontiguousarray(by_cap.cumsum(1).swapaxes(0, 1)).reshape(len(caps), -1, *shape)
    return Hits(labels, np.transpose(counts)[..., None], found, ranks.reshape(*shape, -1), starts)


def _pairs(
    predictions: Columns, targets: Columns, rules: Rules, runs: Array, bounds: Array
) -> tuple[Array, Array, Array, Array]:
    """By class, what `_rank` needs and each prediction's record. Then the pairs that may match."""
    boxes, score_bits = predictions["boxes"], predictions["scores"].view(np.int64)
    sizes = predictions.get("sizes", np.empty(0, boxes.dtype))
    stated_areas = predictions.get("area", _NONE)
    areas = tuple((float(low), float(high)) for low, high in rules.areas * _kernels.RANGES)
    offset, eps = boxes.dtype.type(rules.pixel_offset), boxes.dtype.type(rules.eps)
    order, records = np.empty(len(boxes), np.int64), np.empty(len(boxes), _kernels.RECORD)
    place_bits = _place_bits(len(order))
    keys = np.empty(len(order) if np.bitwise_or.reduce(score_bits) & place_bits else 0, np.int64)
    room, count = -1, len(boxes)
    while room < count:
        room, pairs = count, np.empty(count + 1, _kernels.PAIR)
        count = _kernels.find_pairs(
            runs,
            (boxes, predictions["labels"], score_bits, sizes, stated_areas),
            (targets["boxes"], targets["labels"], targets["sizes"], _kinds(targets)),
            areas[: _kernels.RANGES],  # padded with repeats
            float(rules.iou_thresholds[0]),
            offset,
            eps,
            "masks" in targets,
            bounds.copy(),
            place_bits,
            order,
            keys,
            records,
            pairs,
        )
        if count > MOST_PAIRS:
            raise ValueError(f"predictions must overlap objects at most {MOST_PAIRS:,} times")
    pairs = pairs[:count]
    if "masks" in targets:
        _check_mask_sizes(predictions, targets)
        pairs["iou"] = _mask_ious(predictions, targets, pairs["row"], pairs["target"])
    return order, keys, records, pairs


def _outside(targets: Columns, rules: Rules) -> Array:
    """(range, object). An object with no stated area has its own."""
    stated, ranges = targets.get("area", np.nan), np.array(rules.areas, float)
    areas = np.where(np.isnan(stated), targets["sizes"], stated)
    outside: Array = (areas < ranges[:, :1]) | (areas > ranges[:, 1:])
    return outside


def _by_image(image_ids: Array, *, last_first: bool) -> Array:
    if last_first:
        return len(image_ids) - 1 - image_ids[::-1].argsort(kind="stable")
    return image_ids.argsort(kind="stable")


def _index(labels: Array, known: Array) -> Array:
    """Each label's place among the rising `known` ones, or else their number."""
    if not len(known):
        return np.zeros(len(labels), np.int64)
    if known[0] > -1 and known[-1] < _WIDEST_TABLE:
        table = np.full(known[-1] + 3, len(known))
        table[known + 1] = np.arange(len(known))
        return table.take(labels + 1, mode="clip")
    places = np.searchsorted(known, labels)
    return np.where(known.take(places, mode="clip") == labels, places, len(known))


def _bounds(classes: Array, count: int) -> Array:
    """Where each class would start, and the last end, if the rows were sorted by class."""
    sizes = np.bincount(classes, minlength=count + 1)
    bounds: Array = sizes.cumsum() - sizes
    return bounds


def _runs(image_ids: Array, sorted_object_ids: Array) -> Array:
    """The stretches of predictions that share an image, by image, in the form of `find_pairs`."""
    changes = np.flatnonzero(image_ids[1:] != image_ids[:-1]) + 1
    edges = np.concatenate([[0], changes, [len(image_ids)]]) if len(image_ids) else changes
    order = image_ids[edges[:-1]].argsort(kind="stable")
    first, end = edges[:-1][order], edges[1:][order]
    ids = image_ids[first]
    low, high = (sorted_object_ids.searchsorted(ids, side) for side in ("left", "right"))
    if (end - first) @ (high - low) > MOST_COMPARISONS:
        limit = f"at most {MOST_COMPARISONS:,} pairs"
        raise ValueError(f"predictions must form {limit} with the objects of their images")
    return np.stack([ids.searchsorted(ids), first, end, low, high], 1)


def _check_mask_sizes(predictions: Columns, targets: Columns) -> None:
    sizes = np.vstack([predictions["masks"].sizes, targets["masks"].sizes[targets["mask_rows"]]])
    image_ids = np.concatenate([predictions["image_ids"], targets["image_ids"]])
    order = image_ids.argsort(kind="stable")
    sizes, image_ids = sizes.take(order, 0), image_ids[order]
    changes = np.flatnonzero(sizes[1:] != sizes[:-1]) // 2
    for row in changes[image_ids[changes] == image_ids[changes + 1]][:1]:
        both = " and ".join(map(str, sizes[row : row + 2].tolist()))
        raise ValueError(f"masks must have one size in image {image_ids[row]}, not {both}")


def _mask_ious(predictions: Columns, targets: Columns, rows: Array, objects: Array) -> Array:
    masks = predictions["masks"], targets["masks"]
    shared = paired_intersections(*masks, rows, targets["mask_rows"][objects])
    crowd = _kinds(targets)[objects] & _kernels.CROWD
    joint = predictions["sizes"][rows] + np.where(crowd, 0, targets["sizes"][objects] - shared)
    ious: Array = shared / joint.clip(1)
    return ious


def _kinds(targets: Columns) -> Array:
    """`lost` marks objects whose match counts as a miss, as id 0 does in pycocotools."""
    kinds = np.zeros(len(targets["labels"]), np.uint8)
    for key, bits in (
        ("iscrowd", _kernels.REUSABLE | _kernels.CROWD),
        ("difficult", _kernels.REUSABLE),
        ("lost", _kernels.LOST),
    ):
        if key in targets:
            kinds[targets[key]] |= bits
    return kinds


def _place_bits(count: int) -> int:
    return (1 << count.bit_length()) - 1


def _rank(order: Array, keys: Array, bounds: Array) -> None:
    """Turns `order` into the stable argsort of the keys between each two bounds.

    A plain sort is several times faster, so the place rides in the key's lowest bits. Scores that
    came from float32 leave those free. Others need the whole `keys` for a second, nearly idle sort.
    """
    place_bits = _place_bits(len(order))
    for start, end in pairwise(np.unique(bounds).tolist()):
        ranking = order[start:end]
        ranking.sort()
        ranking &= place_bits
        if len(keys):
            ranking[:] = ranking[keys[ranking].argsort(kind="stable")]
