"""Greedy NMS on the CPU.

The boxes are filed by class and centre in a hashed grid. Each kept box then strikes out, eight at
a time, its rivals in the few cells that the threshold lets it reach. The grid only saves work:
every decision is the plain IoU test, so a hash collision or a poor cell size costs time alone.

Most boxes are struck out before their turn, so the scores are never fully sorted: radix passes
deal them into short runs, and only a run's survivors are put in order.

Indices are cast to unsigned types in hot loops, which spares Numba's test for negative ones.
"""

from itertools import accumulate, chain
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from detspec.implementations._arrays import Array
from detspec.implementations._numba import inlined, kernel, step
from detspec.implementations._threads import spread

LANES = 8
RUN = 48
_NANOSECONDS_PER_BOX = 40
_NO_LABELS = np.empty(0, np.int64)
# In units of a typical box's reach. A row of cells is one sweep, so tall cells mean fewer sweeps.
_CELL_WIDTH, _CELL_HEIGHT = 0.5, 2.0
_MOST_STRETCH = 4.0  # of that height, where most cells would be empty
_CLASSES = 8  # a guess of how much rarer a box's own class is than all classes together
_SAMPLES = 16
_LAST_CELL = np.float32(2**30)
_HALF = np.float32(0.5)
# Below this area, underflow can make a computed IoU much larger than the true one.
_TINY_AREA = 2.0**-100


def keep(boxes: Array, scores: Array, labels: Array | None, limit: float, cap: int) -> Array:
    kept = np.empty(cap, np.int64)
    return kept[: _keep(boxes, scores, _NO_LABELS if labels is None else labels, limit, kept)]


def keep_by_image(
    boxes: Array, scores: Array, labels: Array | None, sizes: list[int], limit: float, cap: int
) -> tuple[Array, list[int]]:
    images = list(map(slice, accumulate(sizes, initial=0), accumulate(sizes)))

    def work(first: int, last: int) -> list[Array]:
        return [
            keep(boxes[own], scores[own], None if labels is None else labels[own], limit, cap)
            + own.start
            for own in images[first:last]
        ]

    kept = list(chain(*spread(work, len(images), _NANOSECONDS_PER_BOX * len(boxes))))
    return np.concatenate(kept), list(map(len, kept))


@kernel
def _keep(boxes: Array, scores: Array, labels: Array, limit: float, kept: Array) -> int:
    """Lists in `kept` the best survivors that it has room for, and returns how many."""
    corners, keys, cap = boxes.reshape(-1), _rank_keys(scores), len(kept)
    # If IoU > t, the centres are less than (1 - t) / 2t of either box's side apart.
    least = max(limit - 2.0**-16, 2.0**-60)
    grid = _file(corners, labels, (1 - least) / (2 * least))
    struck = np.zeros(len(grid.blocks), np.uint8)

    # `waiting[start:]` is a series of runs, best first. Their ends are the stack `ends[:depth]`.
    waiting, run = np.empty(len(keys), np.uint32), np.empty(len(keys), np.uint32)
    for index in range(len(keys)):
        waiting[index] = index
    ends = np.empty(len(keys) + 1, np.int64)
    ends[0], depth, start, count = len(keys), np.int64(1), np.int64(0), 0
    while depth and count < cap:
        depth -= 1
        stop, size = ends[depth], np.int64(0)
        for place in range(start, stop):
            run[np.uint64(size)] = index = waiting[np.uint64(place)]
            size += _stands(struck, grid.slots[index]) if count else 1
        if size > RUN:
            start = stop - size
            depth = _deal(keys, run[:size], waiting, start, ends, depth)
            continue
        start = stop
        _insertion_sort(keys, run, size)
        for place in range(size):
            best = run[place]
            if count < cap and _stands(struck, grid.slots[best]):
                kept[count] = best
                count += 1
                label = labels[best] if len(labels) else 0
                _strike(grid, struck, _box(corners, best), label, limit)
    return count


@step
def _rank_keys(scores: Array) -> Array:
    """Integers that rise as the scores fall. NaN comes first, and -0 equals 0."""
    keys = np.empty(len(scores), np.uint64)
    for index in range(len(scores)):
        score = np.float64(scores[index])
        size = np.float64(abs(score)).view(np.int64)
        keys[index] = 0 if score != score else (2**63 - 1) + (size if score < 0 else -size)
    return keys


@step
def _deal(keys: Array, run: Array, waiting: Array, start: Any, ends: Array, depth: Any) -> Any:
    """Split `run` by a stable radix pass into `waiting[start:]`, and push the new runs' ends."""
    low = high = keys[run[0]]
    for place in range(len(run)):
        low, high = min(low, keys[run[place]]), max(high, keys[run[place]])
    shift = np.uint64(0)
    while (high - low) >> shift >= np.uint64(len(run) // 2):
        shift += np.uint64(1)
    firsts = np.zeros(np.int64((high - low) >> shift) + 1, np.uint32)
    firsts[0] = start
    for place in range(len(run)):
        firsts[(keys[run[place]] - low) >> shift] += 1
    _accumulate(firsts)
    for place in range(len(run) - 1, -1, -1):
        index = run[np.uint64(place)]
        waiting[_take(firsts, (keys[index] - low) >> shift)] = index

    ends[depth] = start + len(run)
    if low == high:  # tied scores are in order already, and may be cut anywhere
        while ends[depth] - start > RUN:
            ends[depth + 1] = ends[depth] - RUN
            depth += 1
    for digit in range(len(firsts) - 2, -1, -1):
        if ends[depth] - firsts[digit] > RUN and firsts[digit + 1] < ends[depth]:
            ends[depth + 1] = firsts[digit + 1]
            depth += 1
    return depth + 1


@inlined
def _insertion_sort(keys: Array, run: Array, size: Any) -> None:
    for place in range(1, size):
        index = run[place]
        while place and keys[run[np.uint64(place - 1)]] > keys[index]:
            run[np.uint64(place)] = run[np.uint64(place - 1)]
            place -= 1
        run[np.uint64(place)] = index


@inlined
def _accumulate(counts: Array) -> None:
    total = 0
    for index in range(len(counts)):
        total += counts[index]
        counts[index] = total


@inlined
def _take(ends: Array, bucket: Any) -> Any:
    """A counting sort's last free place in `bucket`. Once all are taken, ends are starts."""
    ends[bucket] = place = np.uint32(ends[bucket] - 1)
    return place


class _Axis(NamedTuple):
    cells_per_unit: Any
    longest_side: Any
    reach_per_side: float


class _Grid(NamedTuple):
    blocks: Array  # the boxes by slot, as (slot // LANES, corner, slot % LANES)
    labels: Array  # by slot, or empty
    slots: Array  # by box
    starts: Array  # the first slot of each of the 2 ** bits buckets
    bits: int
    x: _Axis
    y: _Axis


@step
def _file(corners: Array, labels: Array, reach: float) -> _Grid:
    count, bits = len(corners) // 4, np.int64(1)
    while 1 << bits < count:
        bits += 1
    unit = min(reach, 1.0) * (2 if len(labels) else 1)  # the boxes of one class lie further apart
    (width, breadth), (height, depth) = _sample(corners), _sample(corners[1:])
    width, height = _CELL_WIDTH * unit * width, _CELL_HEIGHT * unit * height
    cells_per_box = breadth * depth * (_CLASSES if len(labels) else 1) / (width * height * count)
    height *= min(cells_per_box, _MOST_STRETCH) if cells_per_box > 1 else 1
    x_scale, y_scale = np.float32(1 / width), np.float32(1 / height)
    slots = np.empty(count, np.uint32)  # at first, the buckets
    for index in range(count):
        x1, y1, x2, y2 = _box(corners, index)
        column = _cell((_HALF * x1 + _HALF * x2) * x_scale)
        row = _cell((_HALF * y1 + _HALF * y2) * y_scale)
        slots[index] = _bucket(labels[index] if len(labels) else 0, row, column, bits)
    starts = np.zeros((1 << bits) + 1, np.uint32)
    for index in range(count):
        starts[slots[index]] += 1
    _accumulate(starts)

    blocks = np.empty((count // LANES + 1, 4, LANES), corners.dtype)
    for corner in range(4):
        for lane in range(LANES):
            blocks[-1, corner, lane] = 0
    widest = tallest = corners.dtype.type(0)
    for index in range(count):
        slots[index] = slot = _take(starts, slots[index])
        x1, y1, x2, y2 = box = _box(corners, index)
        for corner in range(4):
            blocks[slot // LANES, corner, slot % LANES] = box[corner]
        widest = x2 - x1 if x2 - x1 > widest else widest
        tallest = y2 - y1 if y2 - y1 > tallest else tallest
    filed_labels = np.zeros(len(blocks) * LANES if len(labels) else 0, np.int64)
    for index in range(len(labels)):
        filed_labels[slots[index]] = labels[index]
    x, y = _Axis(x_scale, widest, reach), _Axis(y_scale, tallest, reach)
    return _Grid(blocks, filed_labels, slots, starts, int(bits), x, y)


@inlined
def _box(corners: Array, index: Any) -> Any:
    x1, y1 = corners[np.uint64(4 * index)], corners[np.uint64(4 * index + 1)]
    return x1, y1, corners[np.uint64(4 * index + 2)], corners[np.uint64(4 * index + 3)]


@inlined
def _sample(corners: Array) -> tuple[Any, Any]:
    """Of a few boxes, about the geometric mean of their widths, and how far apart they lie."""
    total, count, low, high = np.int64(0), 0, np.inf, -np.inf
    for first in range(0, len(corners), 4 * (len(corners) // (4 * _SAMPLES) + 1)):
        side = corners[first + 2] - corners[first]
        if 2.0**-60 < side < 2.0**60:
            total += np.float32(side).view(np.int32)  # a float's bits are close to its logarithm
            count += 1
            low, high = min(low, corners[first]), max(high, corners[first])
    if count == 0:
        return np.float32(1), 0.0
    return np.int32(total // count).view(np.float32), high - low


@inlined
def _cell(position: Any) -> Any:
    """Never falls as `position` rises. NaN gets a cell too."""
    position = position if position > -_LAST_CELL else -_LAST_CELL
    return np.int32(position if position < _LAST_CELL else _LAST_CELL)


@inlined
def _bucket(label: Any, row: Any, column: Any, bits: Any) -> Any:
    """Neighbouring columns get neighbouring buckets, so that a row's boxes lie side by side."""
    mixed = np.uint32(np.uint32(row + label * 0x3779B) * np.uint32(0x9E3779B1))
    first = np.uint32(mixed >> np.uint32((32 - bits) & 31))
    return np.uint32(first + np.uint32(column)) & np.uint32((1 << bits) - 1)


@inlined
def _span(low: Any, high: Any, axis: _Axis) -> tuple[Any, Any]:
    """The first and last cell that can hold the centre of a box that [low, high] suppresses."""
    centre, side = 0.5 * low + 0.5 * high, np.float64(high) - low
    by_ratio, by_touch = axis.reach_per_side * side, 0.5 * (side + axis.longest_side)
    reach = by_ratio if by_ratio < by_touch else by_touch
    reach = 1.001 * reach + (2.0**-20 * abs(centre) + 2.0**-140)  # far more than any rounding
    first, last = (centre - reach) * axis.cells_per_unit, (centre + reach) * axis.cells_per_unit
    return np.int64(_cell(first)), np.int64(_cell(last))


@inlined
def _stands(struck: Array, slot: Any) -> Any:
    return np.int64(~struck[slot // LANES] >> slot % LANES & 1)


@inlined
def _strike(grid: _Grid, struck: Array, box: Any, label: Any, limit: float) -> None:
    """Set the bit of every box that `box` suppresses."""
    x1, y1, x2, y2 = box
    area, buckets = (x2 - x1) * (y2 - y1), 1 << grid.bits
    if not (x1 < x2 and 0 < area < np.inf):
        return  # its every IoU is 0 or NaN
    (left, right), (top, bottom) = _span(x1, x2, grid.x), _span(y1, y2, grid.y)
    columns = right - left + 1
    if area < _TINY_AREA or (bottom - top + 1) * (columns + LANES) > buckets:
        bottom, columns = top, buckets  # one sweep of everything
    for row in range(top, bottom + 1):
        first = np.int64(_bucket(label, row, left, grid.bits))
        last = first + columns
        while last > 0:  # twice if the row wraps round the table
            start, stop = grid.starts[np.uint64(first)], grid.starts[np.uint64(min(last, buckets))]
            for block in range(start // LANES, (stop + LANES - 1) // LANES):
                hits = _overlapping(grid.blocks, block, box, limit)
                if len(grid.labels):
                    hits &= _equal(grid.labels, block, label)
                struck[np.uint64(block)] |= hits
            first, last = np.int64(0), last - buckets


# Numba vectorises only long loops, so the test of one block is written in LLVM's portable vectors.
@intrinsic  # type: ignore[untyped-decorator]
def _overlapping(typing: Any, blocks: Any, block: Any, box: Any, limit: Any) -> Any:
    """A bit for each box of `blocks[block]` whose IoU with `box` is above `limit`."""

    def generate(context: Any, emit: Any, signature: Any, values: Any) -> Any:
        def pick(comparison: str, first: Any, second: Any) -> Any:
            return emit.select(emit.fcmp_ordered(comparison, first, second), first, second)

        def area(x1: Any, y1: Any, x2: Any, y2: Any) -> Any:
            return emit.fmul(emit.fsub(x2, x1), emit.fsub(y2, y1))

        def shared_side(axis: int) -> Any:
            side = emit.fsub(pick("<", a[axis + 2], b[axis + 2]), pick(">", a[axis], b[axis]))
            return pick(">", side, side.type(None))

        a = [_broadcast(emit, emit.extract_value(values[2], corner)) for corner in range(4)]
        b = _load(emit, context.make_array(blocks)(context, emit, values[0]), values[1], rows=4)
        shared = emit.fmul(shared_side(0), shared_side(1))
        iou = emit.fdiv(shared, emit.fsub(emit.fadd(area(*a), area(*b)), shared))
        return emit.bitcast(emit.fcmp_ordered(">", iou, _broadcast(emit, values[3])), _MASK)

    return types.uint8(blocks, types.int64, box, blocks.dtype), generate


@intrinsic  # type: ignore[untyped-decorator]
def _equal(typing: Any, labels: Any, block: Any, label: Any) -> Any:
    """A bit for each label of the block that equals `label`."""

    def generate(context: Any, emit: Any, signature: Any, values: Any) -> Any:
        (own,) = _load(emit, context.make_array(labels)(context, emit, values[0]), values[1], 1)
        return emit.bitcast(emit.icmp_signed("==", own, _broadcast(emit, values[2])), _MASK)

    return types.uint8(labels, types.int64, types.int64), generate


_MASK, _INT = ir.IntType(LANES), ir.IntType(32)


def _load(emit: Any, array: Any, block: Any, rows: int) -> list[Any]:
    vector = ir.VectorType(array.data.type.pointee, LANES)
    blocks = emit.bitcast(array.data, ir.ArrayType(vector, rows).as_pointer())
    return [emit.load(emit.gep(blocks, [block, _INT(row)]), align=1) for row in range(rows)]


def _broadcast(emit: Any, value: Any) -> Any:
    first = emit.insert_element(ir.VectorType(value.type, LANES)(None), value, _INT(0))
    return emit.shuffle_vector(first, first, ir.VectorType(_INT, LANES)(None))
