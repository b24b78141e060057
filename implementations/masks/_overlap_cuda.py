"""Pixel counts of masks on CUDA: an int8 matrix product, which reads the masks as they are."""

# mypy: allow-untyped-defs, allow-incomplete-defs, allow-untyped-calls, allow-untyped-decorators

import torch
import triton
import triton.language as tl
from torch import Tensor

TILE = {"MASKS": 64, "PIXELS": 64}
# There are few tiles of masks and many pixels, so the pixels are shared out too.
STEPS = 32
LAUNCH = {"num_warps": 8}


def count(masks1: Tensor, masks2: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """|A n B| as an (N, M) matrix, |A| and |B|, from contiguous masks of one byte a pixel."""
    rows, columns, size = len(masks1), len(masks2), masks1.shape[1] * masks1.shape[2]
    counts = masks1.new_zeros(rows * columns + rows + columns, dtype=torch.int64)
    shared, areas1, areas2 = counts.split([rows * columns, rows, columns])
    tiles = triton.cdiv(rows, TILE["MASKS"]) * triton.cdiv(columns, TILE["MASKS"])
    if programs := tiles * triton.cdiv(size, STEPS * TILE["PIXELS"]):
        pixels = masks1.view(torch.int8), masks2.view(torch.int8)
        with torch.cuda.device_of(counts):
            _count[(programs,)](
                *pixels, shared, areas1, areas2, rows, columns, size, STEPS, **TILE, **LAUNCH
            )
    return shared.view(rows, columns), areas1, areas2


@triton.jit
def _load(masks, indices, count, pixels, size):
    present = (indices < count)[:, None] & (pixels < size)[None, :]
    values = tl.load(masks + indices[:, None] * size + pixels[None, :], mask=present, other=0)
    return (values != 0).to(tl.int8)


@triton.jit(do_not_specialize=["row_count", "column_count"])
def _count(
    masks1,
    masks2,
    shared,
    areas1,
    areas2,
    row_count,
    column_count,
    size,
    STEPS: tl.constexpr,
    MASKS: tl.constexpr,
    PIXELS: tl.constexpr,
):
    # Programs that read the same pixels are neighbours, and so share them in the cache.
    program = tl.program_id(0).to(tl.int64)
    down, across = tl.cdiv(row_count, MASKS), tl.cdiv(column_count, MASKS)
    row, column, part = program % down, program // down % across, program // down // across
    rows, columns = row * MASKS + tl.arange(0, MASKS), column * MASKS + tl.arange(0, MASKS)
    both = tl.zeros((MASKS, MASKS), tl.int32)
    own1, own2 = tl.zeros((MASKS,), tl.int32), tl.zeros((MASKS,), tl.int32)
    for step in range(STEPS):
        pixels = (part * STEPS + step) * PIXELS + tl.arange(0, PIXELS)
        first = _load(masks1, rows, row_count, pixels, size)
        second = _load(masks2, columns, column_count, pixels, size)
        both += tl.dot(first, tl.trans(second), out_dtype=tl.int32)
        own1 += tl.sum(first.to(tl.int32), 1)
        own2 += tl.sum(second.to(tl.int32), 1)
    # Absent masks count 0, and so are never written.
    places = shared + rows[:, None] * column_count + columns[None, :]
    tl.atomic_add(places, both.to(tl.int64), mask=both > 0, sem="relaxed")
    if column == 0:
        tl.atomic_add(areas1 + rows, own1.to(tl.int64), mask=own1 > 0, sem="relaxed")
    if row == 0:
        tl.atomic_add(areas2 + columns, own2.to(tl.int64), mask=own2 > 0, sem="relaxed")
