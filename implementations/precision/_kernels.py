"""The loops of the engine.

A cell is one area range at one IoU threshold. A set of cells is the bits of an integer, so one
walk down the ranking matches in all of them.
"""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from detspec.implementations._arrays import Array
from detspec.implementations._numba import inlined, kernel

# The columns of a prediction's record.
_IMAGE, _OUTSIDE, _FIRST_PAIR, _END_PAIR = range(4)
# The bits of an object's kind.
REUSABLE, CROWD, LOST = 1, 2, 4

_MAGNITUDE = 2**63 - 1


@kernel
def first_fault(boxes: Array, numbers: Array) -> int:
    """The first row with a NaN number, or else with a negative or non-finite side, or -1."""
    for row in range(len(numbers)):
        if np.isnan(numbers[row]):
            return row
    for row in range(len(boxes)):
        width, height = boxes[row, 2] - boxes[row, 0], boxes[row, 3] - boxes[row, 1]
        if not (0 <= width < np.inf and 0 <= height < np.inf):
            return row
    return -1


@inlined
def _shared_side(boxes: Array, row: int, objects: Array, target: int, axis: int) -> float:
    low, other_low = boxes[row, axis], objects[target, axis]
    high, other_high = boxes[row, axis + 2], objects[target, axis + 2]
    side: float = (high if high < other_high else other_high) - (
        low if low > other_low else other_low
    )
    return side


@kernel
def find_pairs(
    runs: Array,
    predictions: tuple[Array, Array, Array, Array, Array],
    targets: tuple[Array, Array, Array, Array],
    areas: Array,
    least_iou: float,
    offset: float,
    eps: float,
    bounding: bool,
    places: Array,
    keys: Array,
    records: Array,
    pairs: Array,
    ious: Array,
) -> int:
    """Lists the pairs that reach `least_iou`, and files each prediction under its class.

    A run is (image, first prediction, end, first object, end), and `places` is where each class
    starts in `keys` and `records`. If `bounding`, the boxes enclose masks and the IoU is only an
    upper bound. Returns the number of pairs, which may be more than `pairs` could hold.
    """
    boxes, classes, score_bits, sizes, stated_areas = predictions
    objects, object_classes, object_sizes, kinds = targets
    # Each class's objects in the current image, as a linked list in their order.
    heads, links = np.full(len(places), -1), np.empty(len(objects), np.int64)
    zero = offset - offset
    count = 0
    for run in range(len(runs)):
        image, first, end = runs[run, 0], runs[run, 3], runs[run, 4]
        if run == 0 or runs[run - 1, 0] != image:
            for target in range(end - 1, first - 1, -1):
                links[target] = heads[object_classes[target]]
                heads[object_classes[target]] = target
        for row in range(runs[run, 1], runs[run, 2]):
            if len(sizes):
                size = sizes[row]
            else:
                width, height = boxes[row, 2] - boxes[row, 0], boxes[row, 3] - boxes[row, 1]
                size = (width + offset) * (height + offset)
            own = classes[row]
            place = places[own]
            places[own] = place + 1
            records[place, _FIRST_PAIR] = count
            target = heads[own]
            while target >= 0:
                width = _shared_side(boxes, row, objects, target, 0) + offset
                height = _shared_side(boxes, row, objects, target, 1) + offset
                shared = (width if width > zero else zero) * (height if height > zero else zero)
                if bounding:
                    shared = min(shared, size, object_sizes[target])
                joint = size if kinds[target] & CROWD else size + object_sizes[target] - shared
                iou = shared / (joint + eps) if joint != 0 else zero
                if count < len(ious):
                    pairs[count, 0], pairs[count, 1], ious[count] = row, target, iou
                count += iou >= least_iou
                target = links[target]
            area = np.float64(size)
            if len(stated_areas) and not np.isnan(stated_areas[row]):
                area = stated_areas[row]
            outside = 0
            for index in range(len(areas)):
                outside |= ((area < areas[index, 0]) | (area > areas[index, 1])) << index
            records[place, _IMAGE], records[place, _OUTSIDE] = image, outside
            records[place, _END_PAIR] = count
            # As integers, these rise as the scores fall, and -0 equals 0.
            bits = score_bits[row]
            keys[place] = bits & _MAGNITUDE if bits < 0 else -bits
        if run == len(runs) - 1 or runs[run + 1, 0] != image:
            for target in range(first, end):
                heads[object_classes[target]] = -1
    return count


@kernel
def match_in_order(
    order: Array,
    records: Array,
    bounds: Array,
    columns: Array,
    pairs: Array,
    ious: Array,
    kinds: Array,
    ignored: Array,
    thresholds: Array,
    cells_of_areas: Array,
    caps: Array,
    best_only: bool,
    seen: Array,
    taken: Array,
    ranks: Array,
    found: Array,
) -> None:
    """Walks down each class's ranking. Of objects with equal IoU, the first pair wins.

    Fills `ranks[cell, columns[class] + n]` with the rank of hit n among the predictions that
    count, and `found[class, cap, cell]` with the hits that this cap is the first to admit.
    """
    steps, cells = len(thresholds), len(ranks)
    ranges = cells // steps
    every_cell = cells_of_areas[-1]
    lowest_cells = every_cell // ((1 << steps) - 1)
    for own in range(len(bounds) - 1):
        # A cell's rank is the count in its range, corrected for the few that a match decides.
        inside, correction = np.zeros(ranges, np.int64), np.zeros(cells, np.int64)
        hits = np.zeros(cells, np.int64)
        for place in order[bounds[own] : bounds[own + 1]]:
            # Counting from the class's start spares clearing `seen` between classes.
            image = records[place, _IMAGE]
            in_image = max(seen[image] - bounds[own], 0)
            seen[image] = bounds[own] + in_image + 1
            if in_image >= caps[-1]:
                continue
            for index in range(ranges):
                inside[index] += ~records[place, _OUTSIDE] >> index & 1
            first, end = np.int64(records[place, _FIRST_PAIR]), np.int64(records[place, _END_PAIR])
            if first == end:
                continue
            if best_only:
                for pair in range(first + 1, end):
                    first = pair if ious[pair] > ious[first] else first
                end = first + 1

            unmatched, hit, excused = every_cell, 0, 0
            for wanted in (-1, 0):  # an object that counts is preferred to one that is ignored
                while True:
                    best, won = -1, 0
                    for pair in range(first, end):
                        target, passed = pairs[pair, 1], 0
                        free = unmatched & ~taken[target] & (ignored[target] ^ wanted)
                        if free and (best < 0 or ious[pair] > ious[best]):
                            for step in range(steps):
                                passed += ious[pair] >= thresholds[step]
                            free &= ((1 << passed) - 1) * lowest_cells
                            if free:
                                best, won = pair, free
                    if best < 0:
                        break
                    target = pairs[best, 1]
                    unmatched &= ~won
                    if not kinds[target] & REUSABLE:
                        taken[target] |= won
                    if not wanted:
                        excused |= won
                    elif not kinds[target] & LOST:
                        hit |= won

            outside = cells_of_areas[records[place, _OUTSIDE]]
            excused &= ~outside
            while excused:
                correction[trailing_zeros(excused)] -= 1
                excused &= excused - 1
            cap = 0
            while in_image >= caps[cap]:
                cap += 1
            while hit:
                cell = trailing_zeros(hit)
                correction[cell] += outside >> cell & 1
                rank = inside[np.uint8(cell) // np.uint8(steps)] + correction[cell]
                ranks[cell, columns[own] + hits[cell]] = rank
                hits[cell] += 1
                found[own, cap, cell] += 1
                hit &= hit - 1


@kernel
def integrate(
    ranks: Array, columns: Array, found: Array, objects: Array, points: Array, samples: Array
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
                best = max(best, count / ranks[cell, columns[own] + count - 1])
                total += best
            for rest in range(point + 1):
                samples[own, cell, rest] = best
            areas[own, cell] = total / objects[own, cell]
    return areas
