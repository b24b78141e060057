"""Greedy NMS on CUDA, for all the images of a batch at once.

The ranked boxes are taken in chunks of WORDS tiles, with two launches a chunk. `_compare` tests,
in parallel, each box against the chunk's better boxes and against the boxes kept from earlier
chunks. `_choose` then walks the chunk, with one program an image. Memory does not grow with the
square of the number of boxes, and an image that has reached its cap costs no more arithmetic.

No launch reads memory that it writes, so the kernels need neither barriers nor atomics.
"""

# mypy: allow-untyped-defs, allow-incomplete-defs, allow-untyped-calls, allow-untyped-decorators

from itertools import accumulate

import torch
import triton
import triton.language as tl
from torch import Tensor

from detspec.implementations.boxes._iou_cuda import LAUNCH, iou_tile

TILE = 64  # boxes, each with a bit in an int64 word
WORDS = 64
RIVALS = 32  # that a tile meets at a time; more would not fit in the registers


def keep_by_image(
    boxes: Tensor, scores: Tensor, labels: Tensor | None, sizes: list[int], limit: float, cap: int
) -> tuple[Tensor, list[int]]:
    images, offsets = len(sizes), [0, *accumulate(sizes)]
    if cap == 0:
        return boxes.new_empty(0, dtype=torch.int64), [0] * images
    bounds = torch.tensor([offsets[:-1], offsets[1:]], device="cpu")
    bounds = bounds.to(boxes.device, non_blocking=True)
    order = _by_falling_score(scores.nan_to_num(torch.nan, torch.inf, -torch.inf))
    if images > 1:
        order = order[torch.argsort(torch.bucketize(order, bounds[1], right=True), stable=True)]
    kept, counts = _walk(boxes, labels, order, bounds, max(sizes), limit, cap)
    found = counts.tolist()
    parts = [kept[start : start + count] for start, count in zip(offsets, found, strict=False)]
    return parts[0] if images == 1 else torch.cat(parts), found


def keep_padded(
    boxes: Tensor, scores: Tensor, labels: Tensor | None, present: Tensor, limit: float, cap: int
) -> tuple[Tensor, Tensor]:
    """Of a batch (B, N), the kept indices (B, cap), undefined past each count, and the counts.

    Only the `present` boxes take part, and their scores must be above -inf. The host never waits.
    """
    images, size = scores.shape
    starts = torch.arange(0, images * size, size, device=scores.device)
    order = _by_falling_score(scores.where(present, -torch.inf)) + starts[:, None]
    bounds = torch.stack([starts, starts + present.sum(1)])
    kept, counts = _walk(boxes, labels, order, bounds, size, limit, cap)
    return kept.view(images, size)[:, :cap] - starts[:, None], counts


def _by_falling_score(scores: Tensor) -> Tensor:
    """A radix sort goes by bits, so there must be only one NaN. Adding 0 leaves only one zero."""
    return torch.argsort(scores + 0.0, descending=True, stable=True)


def _walk(
    boxes: Tensor, labels: Tensor | None, order: Tensor, bounds: Tensor, most: int, limit: float,
    cap: int,
) -> tuple[Tensor, Tensor]:  # fmt: skip
    """Image i ranks its boxes in `order[bounds[0, i]:bounds[1, i]]`, at `most` places or fewer.

    Returns the kept rows, each image's from its first place on, and their counts.
    """
    images, tiles = bounds.shape[1], min(triton.cdiv(most, TILE), WORDS)
    chunks = triton.cdiv(most, tiles * TILE)
    # A Python float would reach the kernel as float32.
    threshold = boxes.new_full((1,), limit)
    kept, masks = order.new_empty(order.numel()), order.new_empty((images, tiles, tiles, TILE))
    struck = order.new_zeros(order.numel(), dtype=torch.int32)
    counts = order.new_zeros((chunks + 1, images))
    with torch.cuda.device_of(boxes):
        for chunk in range(chunks):
            state = order, bounds, masks, struck, kept, counts, chunk, images, tiles, cap, TILE
            _compare[(images * tiles * tiles,)](boxes, labels, threshold, *state, RIVALS, **LAUNCH)
            _choose[(images,)](*state, WORDS, **LAUNCH)
    return kept, counts[-1]


@triton.jit
def _suppresses(boxes, labels, threshold, rows, rows_present, columns, columns_present):
    hits = iou_tile(boxes, rows, rows_present, boxes, columns, columns_present) > tl.load(threshold)
    if labels is not None:
        row_labels = tl.load(labels + rows, mask=rows_present, other=0)
        column_labels = tl.load(labels + columns, mask=columns_present, other=0)
        hits &= row_labels[:, None] == column_labels[None, :]
    return hits


@triton.jit(do_not_specialize=["chunk", "images", "tiles", "cap"])
def _compare(
    boxes, labels, threshold, order, bounds, masks, struck, kept, counts, chunk, images, tiles, cap,
    TILE: tl.constexpr, RIVALS: tl.constexpr,
):  # fmt: skip
    """Program (image, tile, other) writes `masks[image, tile, other]`, a word for each box."""
    program = tl.program_id(0).to(tl.int64)
    image, tile, other = program // tiles // tiles, program // tiles % tiles, program % tiles
    start, stop = tl.load(bounds + image), tl.load(bounds + images + image)
    count = tl.load(counts + chunk.to(tl.int64) * images + image)
    first = start + chunk.to(tl.int64) * tiles * TILE
    lanes, rows = tl.arange(0, TILE), tl.arange(0, RIVALS).to(tl.int64)
    if (first + tile * TILE < stop) & (count < cap):
        ranks = first + tile * TILE + lanes
        present = ranks < stop
        own = tl.load(order + ranks, mask=present, other=0)
        # Rivals are the rows, because reducing over rows stays mostly within a thread.
        if other <= tile:
            word = tl.zeros([TILE], tl.int64)
            for lowest_bit in range(0, TILE, RIVALS):
                bits = lowest_bit + rows
                ahead = first + other * TILE + bits
                rivals = tl.load(order + ahead, mask=ahead < stop, other=0)
                hits = _suppresses(boxes, labels, threshold, rivals, ahead < stop, own, present)
                hits &= ahead[:, None] < ranks[None, :]
                word |= tl.sum(hits.to(tl.int64) << bits[:, None], 0)
            tl.store(masks + program * TILE + lanes, word)
        # The programs of one tile share out the kept boxes. Any of them may store the same 1.
        place = other * RIVALS
        while place < count:
            filled = place + rows < count
            winners = tl.load(kept + start + place + rows, mask=filled, other=0)
            beaten = _suppresses(boxes, labels, threshold, winners, filled, own, present)
            tl.store(struck + ranks, 1, mask=present & (tl.max(beaten.to(tl.int32), 0) > 0))
            place += tiles * RIVALS


@triton.jit(do_not_specialize=["chunk", "images", "tiles", "cap"])
def _choose(
    order, bounds, masks, struck, kept, counts, chunk, images, tiles, cap,
    TILE: tl.constexpr, WORDS: tl.constexpr,
):  # fmt: skip
    """Appends the chunk's survivors to `kept`, and writes the next row of `counts`."""
    image = tl.program_id(0).to(tl.int64)
    start, stop = tl.load(bounds + image), tl.load(bounds + images + image)
    count_before = counts + chunk.to(tl.int64) * images + image
    count = tl.load(count_before)
    first = start + chunk.to(tl.int64) * tiles * TILE
    lanes, words = tl.arange(0, TILE).to(tl.int64), tl.arange(0, WORDS)
    bits = tl.full([TILE], 1, tl.int64) << lanes
    chosen = tl.zeros([WORDS], tl.int64)
    tile = 0
    while (tile < tiles) & (first + tile * TILE < stop) & (count < cap):
        ranks = first + tile * TILE + lanes
        row = masks + (image * tiles + tile) * tiles * TILE + lanes
        earlier = tl.load(row[None, :] + words[:, None] * TILE, mask=words[:, None] < tile, other=0)
        beaten = tl.max(((earlier & chosen[:, None]) != 0).to(tl.int32), 0)
        free = (beaten == 0) & (tl.load(struck + ranks, mask=ranks < stop, other=1) == 0)
        # Round k settles the tile's first k boxes, and the only fixed point is the greedy answer.
        own = tl.load(row + tile * TILE)
        word = tl.sum(tl.where(free, bits, 0))
        previous = word - word
        while word != previous:
            previous = word
            word = tl.sum(tl.where(free & ((own & word) == 0), bits, 0))
        keep = (bits & word) != 0
        places = start + count + tl.cumsum(keep.to(tl.int32), 0) - 1
        tl.store(kept + places, tl.load(order + ranks, mask=keep, other=0), mask=keep)
        count += tl.sum(keep.to(tl.int32))
        chosen = tl.where(words == tile, word, chosen)
        tile += 1
    tl.store(count_before + images, tl.minimum(count, cap))
