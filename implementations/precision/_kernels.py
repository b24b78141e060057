"""The loops of the engine.

A cell is one area range at one IoU threshold. A set of cells is the bits of an integer, so one
walk down the ranking matches in all of them.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from detspec.implementations._arrays import Array
from detspec.implementations._numba import inlined, kernel

RANGES = 4
"""The most area ranges. A constant lets the loops over them unroll."""
# The bits of an object's kind.
REUSABLE, CROWD, LOST = 1, 2, 4

# `outside` has a bit for each area range, and `first` and `end` bound the prediction's pairs.
_PAIRED = [("outside", "i4"), ("first", "i4"), ("end", "i4")]
RECORD = np.dtype([("image", "i4"), *_PAIRED], align=True)
CONTENDER = np.dtype([("earlier", "i4"), *_PAIRED, ("inside", "i4", RANGES)], align=True)
PAIR = np.dtype([("row", "i4"), ("target", "i4"), ("iou", "f8")], align=True)
OBJECT = np.dtype([("taken", "i8"), ("ignored", "i8"), ("kind", "i8")], align=True)

_AREA, _CORRECTION, _NEXT = range(3)
_MAGNITUDE = 2**63 - 1
# An unsigned index is not tested for counting from the end.
_index: Any = np.uint64
_signed: Callable[[Any], int] = np.int64  # type: ignore[assignment]


@kernel
def first_fault(boxes: Array, numbers: Array) -> int:
    """The first row with a NaN number, or else with a negative or non-finite side, or -1."""
    for row in range(_index(len(numbers))):
        if np.isnan(numbers[row]):
            return _signed(row)
    for row in range(_index(len(boxes))):
        width, height = boxes[row, 2] - boxes[row, 0], boxes[row, 3] - boxes[row, 1]
        if not (0 <= width < np.inf and 0 <= height < np.inf):
            return _signed(row)
    return -1


@inlined
def _shared_side(low: float, high: float, other_low: float, other_high: float) -> float:
    return (high if high < other_high else other_high) - (low if low > other_low else other_low)


@kernel
def find_pairs(
    runs: Array,
    predictions: tuple[Array, Array, Array, Array, Array],
    targets: tuple[Array, Array, Array, Array],
    areas: tuple[tuple[float, float], ...],
    least_iou: float,
    offset: float,
    eps: float,
    bounding: bool,
    places: Array,
    place_bits: int,
    order: Array,
    keys: Array,
    records: Array,
    pairs: Array,
) -> int:
    """Lists the pairs that reach `least_iou`, and files each prediction under its class.

    A run is (image, first prediction, end, first object, end), and `places` is where each class
    starts in `records`, `keys` and `order`. That is the keys with their places in `place_bits`. If
    `bounding`, the boxes enclose masks and the IoU is only an upper bound. Returns the number of
    pairs, which may be more than `pairs` could hold.
    """
    boxes, classes, score_bits, sizes, stated_areas = predictions
    objects, object_classes, object_sizes, kinds = targets
    # Each class's objects in the current image, as a linked list in their order.
    heads, links = np.full(len(places), -1), np.empty(len(objects), np.int64)
    zero, count, spare = offset - offset, 0, len(pairs) - 1
    for run in range(len(runs)):
        image, first, end = runs[run, 0], runs[run, 3], runs[run, 4]
        if run == 0 or runs[run - 1, 0] != image:
            for entry in range(end - 1, first - 1, -1):
                links[entry] = heads[object_classes[entry]]
                heads[object_classes[entry]] = entry
        for row in range(_index(runs[run, 1]), _index(runs[run, 2])):
            x1, y1, x2, y2 = boxes[row, 0], boxes[row, 1], boxes[row, 2], boxes[row, 3]
            size = sizes[row] if len(sizes) else (x2 - x1 + offset) * (y2 - y1 + offset)
            area = np.float64(size)
            if len(stated_areas) and not np.isnan(stated_areas[row]):
                area = stated_areas[row]
            outside: Any = 0
            for index in range(RANGES):
                outside |= ((area < areas[index][0]) | (area > areas[index][1])) << index
            own = _index(classes[row])
            place = _index(places[own])
            places[own] += 1
            # As integers, these rise as the scores fall, and -0 equals 0.
            key = score_bits[row] & _MAGNITUDE if score_bits[row] < 0 else -score_bits[row]
            order[place] = key & ~place_bits | _signed(place)
            if len(keys):
                keys[place] = key
            record = records[place]
            record["image"], record["outside"], record["first"] = image, outside, count
            link = heads[own]
            while link >= 0:
                target = _index(link)
                width = _shared_side(x1, x2, objects[target, 0], objects[target, 2]) + offset
                height = _shared_side(y1, y2, objects[target, 1], objects[target, 3]) + offset
                shared = (width if width > zero else zero) * (height if height > zero else zero)
                if bounding:
                    shared = min(shared, size, object_sizes[target])
                joint = size if kinds[target] & CROWD else size + object_sizes[target] - shared
                iou = shared / (joint + eps) if joint != 0 else zero
                pair = pairs[_index(min(count, spare))]
                pair["row"], pair["target"], pair["iou"] = row, target, iou
                count += iou >= least_iou
                link = links[target]
            record["end"] = count
        if run == len(runs) - 1 or runs[run + 1, 0] != image:
            for entry in range(first, end):
                heads[object_classes[entry]] = -1
    return count


@inlined
def _contenders(
    order: Array, records: Array, base: int, cap: int, seen: Array, inside: Array, chosen: Array
) -> int:
    """Counts a stretch of the ranking, and copies out the few that have a pair.

    With no branch to mispredict, the scattered records are fetched many at a time. `seen` counts
    each image's predictions from `base`, which spares clearing it between classes.
    """
    count = 0
    for index in range(len(order)):
        record, entry = records[_index(order[index])], chosen[_index(count)]
        image = _index(record["image"])
        earlier = max(seen[image] - base, 0)
        seen[image] = base + earlier + 1
        counted = ~record["outside"] if earlier < cap else 0
        for area in range(RANGES):
            inside[area] += counted >> area & 1
            entry["inside"][area] = inside[area]
        entry["earlier"], entry["outside"] = earlier, record["outside"]
        entry["first"], entry["end"] = record["first"], record["end"]
        count += (earlier < cap) & (record["first"] != record["end"])
    return count


@inlined
def _take(
    pairs: Array, first: int, end: int, objects: Array, thresholds: Array, cells: int, lowest: int
) -> tuple[int, int]:
    """Matches one prediction. Gives the cells where it hits, and those where it is excused."""
    hit = excused = 0
    for wanted in (-1, 0):  # an object that counts is preferred to one that is ignored
        while True:
            best_iou, target, won = -np.inf, _index(0), 0
            for index in range(_index(first), _index(end)):
                iou, candidate = pairs[index]["iou"], _index(pairs[index]["target"])
                free = cells & ~objects[candidate]["taken"]
                free &= objects[candidate]["ignored"] ^ wanted
                if free and iou > best_iou:
                    passed = 0
                    for step in range(len(thresholds)):
                        passed += iou >= thresholds[step]
                    free &= ((1 << passed) - 1) * lowest
                    if free:
                        best_iou, target, won = iou, candidate, free
            if not won:
                break
            cells &= ~won
            if not objects[target]["kind"] & REUSABLE:
                objects[target]["taken"] |= won
            if not wanted:
                excused |= won
            elif not objects[target]["kind"] & LOST:
                hit |= won
            if end - first == 1:
                break
    return hit, excused


@kernel
def match_in_order(
    order: Array,
    records: Array,
    bounds: Array,
    starts: Array,
    pairs: Array,
    objects: Array,
    thresholds: Array,
    cells_of_areas: Array,
    caps: Array,
    best_only: bool,
    seen: Array,
    chosen: Array,
    ranks: Array,
    found: Array,
) -> None:
    """Walks down each class's ranking. Of objects with equal IoU, the first pair wins.

    Fills `ranks[cell, starts[class] + n]` with the rank of hit n among the predictions that count,
    and `found[class, cap, cell]` with the hits that this cap is the first to admit.
    """
    every_cell = cells_of_areas[-1]
    lowest_cells = every_cell // ((1 << len(thresholds)) - 1)
    # A cell's rank is the count inside its range, corrected for the few that a match decides.
    inside, tallies = np.empty(RANGES, np.int64), np.empty((len(ranks), 3), np.int64)
    for own in range(len(bounds) - 1):
        for area in range(RANGES):
            inside[area] = 0
        for cell in range(len(ranks)):
            tallies[cell, _AREA], tallies[cell, _CORRECTION] = cell // len(thresholds), 0
            tallies[cell, _NEXT] = starts[own]
        for start in range(bounds[own], bounds[own + 1], len(chosen)):
            stretch = order[start : min(start + len(chosen), bounds[own + 1])]
            count = _contenders(stretch, records, bounds[own], caps[-1], seen, inside, chosen)
            for index in range(count):
                entry = chosen[index]
                first, end = _signed(entry["first"]), _signed(entry["end"])
                if best_only:
                    for pair in range(first + 1, end):
                        first = pair if pairs[pair]["iou"] > pairs[first]["iou"] else first
                    end = first + 1
                hit, excused = _take(
                    pairs, first, end, objects, thresholds, every_cell, lowest_cells
                )
                outside = cells_of_areas[_index(entry["outside"])]
                excused &= ~outside
                while excused:
                    tallies[_index(trailing_zeros(excused)), _CORRECTION] -= 1
                    excused &= excused - 1
                cap = 0
                for smaller in range(len(caps) - 1):
                    cap += entry["earlier"] >= caps[smaller]
                while hit:
                    bit = trailing_zeros(hit)
                    at = _index(bit)
                    tallies[at, _CORRECTION] += outside >> bit & 1
                    rank = entry["inside"][_index(tallies[at, _AREA])] + tallies[at, _CORRECTION]
                    ranks[at, _index(tallies[at, _NEXT])] = rank
                    tallies[at, _NEXT] += 1
                    found[_index(own), _index(cap), at] += 1
                    hit &= hit - 1


@kernel
def integrate(
    ranks: Array, starts: Array, found: Array, objects: Array, points: Array, samples: Array
) -> Array:
    """The area under each envelope, by class and cell. Fills `samples` with it at `points`.

    Precision peaks only at hits, so the misses matter just for the ranks.
    """
    areas = np.zeros(found.shape)
    for own in range(found.shape[0]):
        for cell in range(found.shape[1]):
            point, best, total = len(points) - 1, 0.0, 0.0
            for count in range(found[own, cell], 0, -1):
                recall = count / objects[own, cell]
                while point >= 0 and points[point] > recall:
                    samples[own, cell, point] = best
                    point -= 1
                best = max(best, count / ranks[cell, starts[own] + count - 1])
                total += best
            for rest in range(point + 1):
                samples[own, cell, rest] = best
            areas[own, cell] = total / objects[own, cell]
    return areas
