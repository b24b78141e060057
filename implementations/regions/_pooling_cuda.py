"""RoIAlign and RoIPool on CUDA, with one launch for all the levels of a pyramid.

A program takes a tile of one RoI's bins and channels, so the channels share its geometry. Maps are
read where they lie, channels-last or not. The backward pass is the same walk with atomic sums.
"""

# mypy: allow-untyped-defs, allow-incomplete-defs, allow-untyped-calls, allow-untyped-decorators

from collections.abc import Sequence
from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from detspec.implementations.boxes._iou_cuda import LAUNCH
from detspec.implementations.regions._bins import FURTHEST, Sampling, layout_of

BINS, CHANNELS = 64, 32
# Left to itself, the assembler spills a register to fit one more program on a multiprocessor.
_LAUNCH = {**LAUNCH, "maxnreg": 255}
_FURTHEST = tl.constexpr(FURTHEST)


def align(maps: Sequence[Tensor], rois: Tensor, sampling: Sampling) -> Tensor | None:
    """None if an RoI is improper."""
    bins = rois.new_empty((len(rois), maps[0].shape[1], sampling.rows, sampling.columns))
    improper = _launch_walk(_readable(maps, rois), rois, bins, sampling, backward=False)
    return None if _is_raised(improper) else bins


def align_backward(
    gradient: Tensor,
    shapes: Sequence[Sequence[int]],
    rois: Tensor,
    sampling: Sampling,
    layout: torch.memory_format,
) -> list[Tensor]:
    maps = [
        torch.empty(shape, dtype=rois.dtype, device=rois.device, memory_format=layout).zero_()
        for shape in shapes
    ]
    _launch_walk(maps, rois, gradient.contiguous(), sampling, backward=True)
    return maps


def pool(
    maps: Tensor, rois: Tensor, size: Sequence[int], scale: float, sources: bool
) -> tuple[Tensor, Tensor] | None:
    """None if an RoI is improper."""
    bins = rois.new_empty((len(rois), maps.shape[1], *size))
    cells = rois.new_empty(bins.shape if sources else (0, 0, 0, 0), dtype=torch.int64)
    maps = _readable([maps], rois)[0].contiguous()
    improper = _launch(
        _maxima, rois, bins, len(maps), scale, maps, *maps.shape[2:], cells if sources else None
    )
    return None if _is_raised(improper) else (bins, cells)


def _readable(maps: Sequence[Tensor], rois: Tensor) -> list[Tensor]:
    """In one float format and one layout. Half precision is widened as it is loaded."""
    dtype = maps[0].dtype
    if not (dtype.is_floating_point and dtype.itemsize > 1) or any(m.dtype != dtype for m in maps):
        dtype = rois.dtype
    layout = layout_of(maps)
    return [one.detach().resolve_neg().to(dtype).contiguous(memory_format=layout) for one in maps]


def _is_raised(flag: Tensor) -> bool:
    """A CUDA graph cannot wait for the device. There an improper RoI has NaN bins instead."""
    return not (flag.is_cuda and torch.cuda.is_current_stream_capturing()) and bool(flag)


def _launch_walk(
    maps: list[Tensor], rois: Tensor, bins: Tensor, sampling: Sampling, backward: bool
) -> Tensor:
    # As floats, since Triton would compile anew for the integers of a tuple as their factors vary.
    heights, widths = (tuple(float(one.shape[axis]) for one in maps) for axis in (2, 3))
    last = layout_of(maps) == torch.channels_last
    pyramid = tuple(maps), heights, widths, sampling.step
    options = sampling.ratio, float(sampling.aligned), last, backward
    return _launch(_walk, rois, bins, len(maps[0]), sampling.scale, *pyramid, *options)


def _launch(kernel: Any, rois: Tensor, bins: Tensor, images: int, *rest: Any) -> Tensor:
    """Returns the flag that an improper RoI raises."""
    count, channels, rows, columns = bins.shape
    improper = rois.new_zeros(1, dtype=torch.int32)
    if count:
        grid = (count * triton.cdiv(rows * columns, BINS) * triton.cdiv(channels, CHANNELS),)
        sizes = images, channels, rows, columns
        with torch.cuda.device_of(rois):
            kernel[grid](rois, bins, improper, *sizes, *rest, BINS, CHANNELS, **_LAUNCH)
    return improper


@triton.jit
def _divided(dividend, divisor):
    # In float32, / is an approximation.
    divisor = divisor.to(dividend.dtype)
    return tl.div_rn(dividend, divisor) if dividend.dtype == tl.float32 else dividend / divisor


@triton.jit
def _tile(rois, channels, count, BINS: tl.constexpr, CHANNELS: tl.constexpr):
    """This program's RoI, its bins as a row, its channels as a column, and where they are put."""
    program = tl.program_id(0)
    across, down = tl.cdiv(channels, CHANNELS), tl.cdiv(count, BINS)
    k = (program // (across * down)).to(tl.int64)
    bin = program // across % down * BINS + tl.arange(0, BINS)[None, :]
    channel = program % across * CHANNELS + tl.arange(0, CHANNELS)[:, None]
    places = (k * channels + channel) * count + bin
    return rois + 5 * k, bin, channel, places, (bin < count) & (channel < channels)


@triton.jit
def _for_access(tile, CHANNELS_LAST: tl.constexpr):
    """Flat if the map is in planes, or a warp might go to 32 planes and not to 32 nearby bins."""
    if CHANNELS_LAST:
        return tile
    else:  # noqa: RET505 (Triton compiles what follows a return, too)
        return tl.reshape(tile, (tile.shape[0] * tile.shape[1],))


@triton.jit
def _on_the_map(roi, images, scale, improper):
    """Whether the RoI is proper, its image, and its corners in cells: all 0 if it is not."""
    image = tl.load(roi)
    x1, y1 = tl.load(roi + 1) * scale, tl.load(roi + 2) * scale
    x2, y2 = tl.load(roi + 3) * scale, tl.load(roi + 4) * scale
    proper = (image >= 0) & (image < images) & (image == image.to(tl.int64).to(image.dtype))
    proper &= (tl.abs(x1) <= _FURTHEST) & (tl.abs(y1) <= _FURTHEST)
    proper &= (tl.abs(x2) <= _FURTHEST) & (tl.abs(y2) <= _FURTHEST)
    if not proper:
        tl.store(improper, 1)
    x1, y1 = tl.where(proper, x1, 0.0), tl.where(proper, y1, 0.0)
    x2, y2 = tl.where(proper, x2, 0.0), tl.where(proper, y2, 0.0)
    return proper, tl.where(proper, image, 0.0).to(tl.int64), x1, y1, x2, y2


@triton.jit
def _axis(first, last, bins, ratio, aligned):
    """Where the RoI starts, the size of a bin, and the samples in one."""
    start = first - 0.5 * aligned
    size = _divided(tl.maximum(last - 0.5 * aligned - start, 1.0 - aligned), bins)
    whole = size.to(tl.int32)  # tl.ceil would flush tiny sizes to zero
    return start, size, tl.where(ratio > 0, ratio, whole + (size > whole).to(tl.int32))


@triton.jit
def _sample(start, size, bin, sample, samples, side):
    """Whether it is on the map, the cells before and after it, and the latter's share."""
    offset = _divided((sample.to(size.dtype) + 0.5) * size, samples)
    position = start + bin.to(size.dtype) * size + offset
    inside = tl.minimum(tl.maximum(position, 0.0), side - 1)
    low = inside.to(tl.int32)
    high = tl.minimum(low + 1, side.to(tl.int32) - 1)
    return (position >= -1) & (position <= side), low, high, inside - low.to(size.dtype)


# Knowing that `channels` is a multiple of 16 is what allows vector loads and atomics.
@triton.jit(do_not_specialize=["images", "rows", "columns", "ratio"])
def _walk(
    rois,
    bins,
    improper,
    images,
    channels,
    rows,
    columns,
    first_scale: tl.float64,
    maps,
    heights,
    widths,
    first_step: tl.float64,
    ratio,
    aligned,
    CHANNELS_LAST: tl.constexpr,
    BACKWARD: tl.constexpr,
    BINS: tl.constexpr,
    CHANNELS: tl.constexpr,
):
    real: tl.constexpr = rois.dtype.element_ty
    roi, bin, channel, places, present = _tile(rois, channels, rows * columns, BINS, CHANNELS)
    area = (tl.load(roi + 3) - tl.load(roi + 1)) * (tl.load(roi + 4) - tl.load(roi + 2))
    scale, step = tl.full((), first_scale, tl.float64), tl.full((), first_step, tl.float64)
    own, height, width = maps[0], tl.full((), heights[0], real), tl.full((), widths[0], real)
    for level in tl.static_range(1, len(maps)):
        if area >= step.to(real):
            own, scale = maps[level], scale * 0.5
            height, width = tl.full((), heights[level], real), tl.full((), widths[level], real)
        step *= 4
    proper, image, x1, y1, x2, y2 = _on_the_map(roi, images, scale.to(real), improper)
    top, tall, down = _axis(y1, y2, rows, ratio, aligned)
    left, wide, across = _axis(x1, x2, columns, ratio, aligned)
    samples = tl.maximum(down.to(real) * across.to(real), 1.0)

    stride = width.to(tl.int64)
    cells = height.to(tl.int64) * stride
    own += image * cells * channels + (channel if CHANNELS_LAST else channel * cells)
    if BACKWARD:
        total = _divided(tl.load(bins + places, mask=present, other=0), samples)
    else:
        total = tl.zeros((CHANNELS, BINS), real)
    i = tl.full((), 0, tl.int32)
    while proper & (i < down):
        on_y, y_low, y_high, y_share = _sample(top, tall, bin // columns, i, down, height)
        j = tl.full((), 0, tl.int32)
        while j < across:
            on_x, x_low, x_high, x_share = _sample(left, wide, bin % columns, j, across, width)
            counted = _for_access(present & on_y & on_x, CHANNELS_LAST)
            for corner in tl.static_range(4):
                y, y_weight = (y_high, y_share) if corner >= 2 else (y_low, 1 - y_share)
                x, x_weight = (x_high, x_share) if corner % 2 == 1 else (x_low, 1 - x_share)
                cell = own + (y * stride + x) * (channels if CHANNELS_LAST else 1)
                cell = _for_access(cell, CHANNELS_LAST)
                if BACKWARD:
                    share = _for_access(y_weight * x_weight * total, CHANNELS_LAST)
                    tl.atomic_add(cell, share, mask=counted, sem="relaxed")
                else:
                    value = tl.load(cell, mask=counted, other=0).to(real)
                    total += y_weight * x_weight * tl.reshape(value, (CHANNELS, BINS))
            j += 1
        i += 1
    if not BACKWARD:
        mean = _divided(total, samples) + tl.where(proper, 0.0, float("nan"))
        tl.store(bins + places, mean, mask=present)


@triton.jit
def _rounded(corner):
    """Half away from zero."""
    whole = corner.to(tl.int64)
    return whole + (2 * (corner - whole.to(corner.dtype))).to(tl.int64)


@triton.jit
def _edges(first, last, bin, bins, side):
    start = _rounded(first)
    length = tl.maximum(_rounded(last) - start + 1, 1)
    low, high = start + bin * length // bins, start + ((bin + 1) * length + bins - 1) // bins
    low, high = tl.minimum(tl.maximum(low, 0), side), tl.minimum(tl.maximum(high, 0), side)
    return low.to(tl.int32), high.to(tl.int32)


@triton.jit(do_not_specialize=["images", "channels", "rows", "columns", "height", "width"])
def _maxima(
    rois,
    bins,
    improper,
    images,
    channels,
    rows,
    columns,
    scale: tl.float64,
    maps,
    height,
    width,
    sources,
    BINS: tl.constexpr,
    CHANNELS: tl.constexpr,
):
    real: tl.constexpr = rois.dtype.element_ty
    roi, bin, channel, places, present = _tile(rois, channels, rows * columns, BINS, CHANNELS)
    factor = tl.full((), scale, tl.float64).to(real)
    proper, image, x1, y1, x2, y2 = _on_the_map(roi, images, factor, improper)
    top, bottom = _edges(y1, y2, bin // columns, rows, height)
    left, right = _edges(x1, x2, bin % columns, columns, width)
    plane = (image * channels + channel) * height * width
    best = tl.full((CHANNELS, BINS), float("-inf"), real)
    source = tl.zeros((CHANNELS, BINS), tl.int64) + images.to(tl.int64) * channels * height * width
    tallest, widest = tl.max(bottom - top), tl.max(right - left)
    i = tl.full((), 0, tl.int32)
    while proper & (i < tallest):
        j = tl.full((), 0, tl.int32)
        while j < widest:
            cell = plane + ((top + i).to(tl.int64) * width + left + j)
            inside = _for_access(present & (top + i < bottom) & (left + j < right), False)
            value = tl.load(_for_access(maps + cell, False), mask=inside, other=float("-inf"))
            value = tl.reshape(value, (CHANNELS, BINS)).to(real)
            best, source = tl.where(value > best, value, best), tl.where(value > best, cell, source)
            j += 1
        i += 1
    best = tl.where((top < bottom) & (left < right), best, 0.0)
    tl.store(bins + places, best + tl.where(proper, 0.0, float("nan")), mask=present)
    if sources is not None:
        tl.store(sources + places, source, mask=present)
