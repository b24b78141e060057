"""The score filter on the CPU.

Few scores pass, so the cost is that of reading them. They are read once, in the order in which
they lie in memory and 64 at a time, and only those that pass are looked at again.
"""

from itertools import accumulate, chain
from typing import Any

import numpy as np
import torch
from llvmlite import ir
from numba import types
from numba.core.cgutils import get_or_insert_function
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic
from torch import Tensor

from detspec.implementations._arrays import Array
from detspec.implementations._numba import kernel
from detspec.implementations._threads import spread

LANES = 64
# One core reads memory fastest at several places at once, and when it asks ahead.
_STREAMS, _BYTES_AHEAD, _CACHE_LINE = 4, 1024, 64
_NANOSECONDS_PER_SCORE = 0.3


def passing(
    scores: Tensor, floor: float, multi_label: bool, levels: list[int], most: int | None
) -> tuple[Tensor, ...]:
    array, (_, anchors, classes) = scores.numpy(force=True), scores.shape
    spans = list(map(slice, accumulate(levels, initial=0), accumulate(levels)))
    pools = [(image, span) for image in range(len(array)) for span in spans]

    def work(first: int, last: int) -> list[Array]:
        return [
            _pairs(array[image, span], floor, multi_label, most)
            + (image * anchors + span.start) * classes
            for image, span in pools[first:last]
        ]

    found = chain(*spread(work, len(pools), _NANOSECONDS_PER_SCORE * array.size))
    places = np.concatenate([np.empty(0, np.int64), *found])
    rows = places // classes  # dividing by one number vectorises, and taking the remainder does not
    images = rows // max(anchors, 1)
    return tuple(map(torch.from_numpy, (images, rows - images * anchors, places - rows * classes)))


def _pairs(scores: Array, floor: float, multi_label: bool, most: int | None) -> Array:
    """The best of the scores (N, C) that reach `floor`, as anchor * C + class, in rising order."""
    by_class, classes = scores.strides[0] < scores.strides[1], scores.shape[1]
    flat = (scores.T if by_class else scores).ravel()
    places, values = _scan(flat, flat.dtype.type(floor), not multi_label)
    if not multi_label:
        pairs, values = _best_classes(places, values, len(scores), classes, by_class)
    elif by_class:
        pairs = places % max(len(scores), 1) * classes + places // max(len(scores), 1)
        order = pairs.argsort(kind="stable")
        pairs, values = pairs[order], values[order]
    else:
        pairs = places
    return pairs if most is None or len(pairs) <= most else pairs[_best(values, most)]


def best_of_pools(scores: Tensor, pools: Tensor, most: int) -> Tensor:
    values, numbers = scores.numpy(force=True), pools.numpy()
    sizes, chosen = np.bincount(numbers), np.ones(len(values), bool)
    if sizes.max(initial=0) > most:
        # In a narrow type this is a radix sort.
        order = numbers.astype(np.min_scalar_type(len(sizes))).argsort(kind="stable")
        for rows in np.split(order, sizes.cumsum()):
            if len(rows) > most:
                chosen[rows] = _best(values[rows], most)
    return torch.from_numpy(chosen)


def _best(values: Array, most: int) -> Array:
    """Which are the `most` highest of more values than that. Ties go to the first."""
    best_left_out = np.partition(values, -most - 1)[-most - 1]
    chosen: Array = values > best_left_out
    chosen[np.flatnonzero(values == best_left_out)[: most - np.count_nonzero(chosen)]] = True
    return chosen


@kernel
def _scan(scores: Array, floor: Any, with_nan: bool) -> tuple[Array, Array]:
    """The places and values of the scores that reach `floor`."""
    whole = len(scores) // LANES
    words, room = np.empty(whole + 1, np.uint64), len(scores) % LANES
    stride = whole // _STREAMS + 1
    for first in range(stride):
        for word in range(first, whole, stride):
            words[np.uint64(word)], count = _not_below(scores, word, floor)
            room += count
    words[whole] = (1 << len(scores) % LANES) - 1
    places, values, count = np.empty(room, np.int64), np.empty(room, scores.dtype), 0
    for word in range(whole + 1):
        bits = words[word]
        while bits:
            places[count] = place = np.uint64(word * LANES) + trailing_zeros(bits)
            values[count] = value = scores[place]
            count += (value >= floor) | (with_nan & (value != value))
            bits &= bits - np.uint64(1)
    return places[:count], values[:count]


@kernel
def _best_classes(
    places: Array, values: Array, anchors: int, classes: int, by_class: bool
) -> tuple[Array, Array]:
    """Each anchor's first best, as anchor * classes + class. A NaN rules its anchor out."""
    pairs, best = np.empty(anchors, np.int64), np.empty(anchors, values.dtype)
    pairs[:] = -1
    width = np.uint64(anchors if by_class else classes)
    for hit in range(len(places)):
        row, column = np.uint64(places[hit]) // width, np.uint64(places[hit]) % width
        anchor, label = (column, row) if by_class else (row, column)
        if pairs[anchor] < 0 or values[hit] > best[anchor] or values[hit] != values[hit]:
            pairs[anchor], best[anchor] = anchor * np.uint64(classes) + label, values[hit]
    count = 0
    for index in range(anchors):
        if pairs[index] >= 0 and best[index] == best[index]:
            pairs[count], best[count] = pairs[index], best[index]
            count += 1
    return pairs[:count], best[:count]


@intrinsic  # type: ignore[untyped-decorator]
def _not_below(typing: Any, scores: Any, word: Any, floor: Any) -> Any:
    """A bit for each score of the word that is NaN or reaches `floor`, and how many are set."""

    def generate(context: Any, emit: Any, signature: Any, values: Any) -> Any:
        vector, array = ir.VectorType(values[2].type, LANES), context.make_array(scores)
        data = emit.bitcast(array(context, emit, values[0]).data, vector.as_pointer())
        own = emit.gep(data, [values[1]])
        _prefetch(emit, own, LANES * scores.dtype.bitwidth // 8)
        first = emit.insert_element(vector(None), values[2], _INT(0))
        floors = emit.shuffle_vector(first, first, ir.VectorType(_INT, LANES)(None))
        reached = emit.fcmp_unordered(">=", emit.load(own, align=1), floors)
        bits = emit.bitcast(reached, ir.IntType(LANES))
        return context.make_tuple(emit, signature.return_type, [bits, emit.ctpop(bits)])

    return types.Tuple([types.uint64, types.int64])(scores, types.int64, scores.dtype), generate


_INT, _BYTES = ir.IntType(32), ir.IntType(8).as_pointer()


def _prefetch(emit: Any, pointer: Any, size: int) -> None:
    """A hint, harmless past the array's end. Its flags mean: read, keep in every cache, data."""
    signature = ir.FunctionType(ir.VoidType(), [_BYTES, _INT, _INT, _INT])
    hint = get_or_insert_function(emit.module, signature, "llvm.prefetch.p0")
    for offset in range(_BYTES_AHEAD, _BYTES_AHEAD + size, _CACHE_LINE):
        ahead = emit.gep(emit.bitcast(pointer, _BYTES), [_INT(offset)])
        emit.call(hint, [ahead, _INT(0), _INT(3), _INT(1)])
