"""Two SIMD steps that LLVM does not find by itself.

`_pooling_cpu` compiles them in, and its cache watches only its own file: touch that after a change.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from detspec.implementations._arrays import Array
from detspec.implementations._numba import kernel

LANES = 64  # channels that are added at once
_TILE, _RUN = 8, 512


@kernel
def transpose(source: Array, target: Array, rows: int, columns: int) -> None:
    """Of the first `rows` and `columns` of `source`. The last tiles overlap the ones before."""
    tiled = rows >= _TILE and columns >= _TILE
    side = _TILE if tiled else 1
    # Runs are long enough to be prefetched, and short enough for their targets to stay cached.
    for run in range(0, columns, _RUN):
        for top in range(0, rows, side):
            row = top if top + side < rows else rows - side
            for left in range(run, run + _RUN if run + _RUN < columns else columns, side):
                column = left if left + side < columns else columns - side
                if tiled:
                    _transpose_tile(source, target, row, column)
                else:
                    target[column, row] = source[row, column]


def _vector_at(context: Any, builder: Any, kind: Any, array: Any, index: Any, lanes: int) -> Any:
    """A pointer to `lanes` numbers of an array of the Numba type `kind`, from `index` on."""
    view = context.make_array(kind)(context, builder, array)
    pointer = cgutils.get_item_pointer(context, builder, kind, view, index)
    vector = ir.VectorType(context.get_data_type(kind.dtype), lanes)
    return builder.bitcast(pointer, vector.as_pointer())


@intrinsic  # type: ignore[untyped-decorator]
def add_scaled(_: Any, totals: Any, to: Any, weight: Any, values: Any, row: Any) -> Any:
    """totals[to] += weight * values[row], for rows of LANES, with no loop to set up."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        zero = context.get_constant(types.intp, 0)
        total, value = (
            _vector_at(context, builder, totals, array, (index, zero), LANES)
            for array, index in (arguments[:2], arguments[3:])
        )
        before, added = (builder.load(pointer, align=1) for pointer in (total, value))
        weights = builder.insert_element(added, arguments[2], zero)
        weights = _shuffled(builder, weights, weights, [0] * LANES)
        builder.store(builder.fadd(before, builder.fmul(weights, added)), total, align=1)

    return types.none(totals, types.intp, weight, values, types.intp), generate


@intrinsic  # type: ignore[untyped-decorator]
def _transpose_tile(_: Any, source: Any, target: Any, top: Any, left: Any) -> Any:
    """In registers: interleaving eight rows thrice transposes them."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def pointers(kind: Any, array: Any, row: Any, column: Any) -> list[Any]:
            rows = (builder.add(row, row.type(i)) for i in range(_TILE))
            return [_vector_at(context, builder, kind, array, (i, column), _TILE) for i in rows]

        row, column, half = arguments[2], arguments[3], _TILE // 2
        rows = [builder.load(one, align=1) for one in pointers(source, arguments[0], row, column)]
        woven = [lane // 2 + lane % 2 * _TILE for lane in range(2 * _TILE)]
        for _ in range(half.bit_length()):
            rows = [
                _shuffled(builder, rows[i], rows[half + i], lanes)
                for i in range(half)
                for lanes in (woven[:_TILE], woven[_TILE:])
            ]
        for vector, pointer in zip(rows, pointers(target, arguments[1], column, row), strict=True):
            builder.store(vector, pointer, align=1)

    return types.none(source, target, types.intp, types.intp), generate


def _shuffled(builder: Any, first: Any, second: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(ir.IntType(32), len(lanes))(lanes))
