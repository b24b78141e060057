"""The pooling kernels for autograd, and as operators for `torch.compile`.

Eager calls skip the operators, whose dispatch costs more than a small job.
"""

# mypy: allow-untyped-defs, allow-untyped-calls, allow-untyped-decorators

import torch
from torch.autograd.function import once_differentiable

from detspec.implementations import _arrays
from detspec.implementations.regions import _pooling, _pooling_cpu
from detspec.implementations.regions._bins import Sampling, layout_of

_SAMPLING = "SymInt rows, SymInt columns, float scale, float step, SymInt ratio, bool aligned"


def _operator(name, schema, function, fake):
    operator = torch.library.custom_op(f"detspec::{name}", function, mutates_args=(), schema=schema)
    operator.register_fake(fake)
    return lambda *arguments: (operator if _arrays.compiling() else function)(*arguments)


def _shapes(sizes):
    return [sizes[start : start + 4] for start in range(0, len(sizes), 4)]


def _gradients(gradient, rois, sizes, layout, *options):
    shapes, rois, sampling = _shapes(sizes), rois.contiguous(), Sampling(*options)
    # Atomic sums come in another order on every run.
    if _arrays.on_cuda(rois) and not torch.are_deterministic_algorithms_enabled():
        from detspec.implementations.regions import _pooling_cuda

        return _pooling_cuda.align_backward(gradient, shapes, rois, sampling, layout)
    gradient, on_host = gradient.numpy(force=True), rois.numpy(force=True)
    maps = _pooling_cpu.align_backward(gradient, shapes, on_host, sampling)
    return [_arrays.like(one, rois).contiguous(memory_format=layout) for one in maps]


def _fake_gradients(gradient, rois, sizes, layout, *options):
    return [rois.new_empty(shape).contiguous(memory_format=layout) for shape in _shapes(sizes)]


def _fake_bins(maps, rois, rows, columns, *options):
    return rois.new_empty((rois.shape[0], maps[0].shape[1], rows, columns))


def _fake_maxima(maps, rois, size, scale, sources):
    bins = _fake_bins([maps], rois, *size)
    return bins, rois.new_empty(bins.shape if sources else (0, 0, 0, 0), dtype=torch.int64)


_align = _operator(
    "roi_align",
    f"(Tensor[] maps, Tensor rois, {_SAMPLING}) -> Tensor",
    lambda maps, rois, *options: _pooling.align(maps, rois, Sampling(*options)),
    _fake_bins,
)
_align_backward = _operator(
    "roi_align_backward",
    f"(Tensor gradient, Tensor rois, SymInt[] sizes, MemoryFormat layout, {_SAMPLING}) -> Tensor[]",
    _gradients,
    _fake_gradients,
)
_pool = _operator(
    "roi_pool",
    "(Tensor maps, Tensor rois, SymInt[] size, float scale, bool sources) -> (Tensor, Tensor)",
    _pooling.pool,
    _fake_maxima,
)


class Align(torch.autograd.Function):
    @staticmethod
    def forward(ctx, rois, sampling, *maps):
        ctx.save_for_backward(rois)
        # The CPU kernel writes plane by plane.
        layout = layout_of(maps) if _arrays.on_cuda(rois) else torch.contiguous_format
        ctx.options = [size for one in maps for size in one.shape], layout, *sampling
        return _align(list(maps), rois, *sampling)

    @staticmethod
    @once_differentiable
    def backward(ctx, gradient):
        return None, None, *_align_backward(gradient, *ctx.saved_tensors, *ctx.options)


class Pool(torch.autograd.Function):
    @staticmethod
    def forward(ctx, maps, *options):
        bins, cells = _pool(maps, *options)
        ctx.save_for_backward(cells)
        ctx.shape, ctx.cells = maps.shape, maps.numel()
        return bins

    @staticmethod
    def backward(ctx, gradient):
        # Bins that have no maximum point to one more cell.
        total = gradient.new_zeros(ctx.cells + 1)
        total.scatter_add_(0, ctx.saved_tensors[0].flatten(), gradient.flatten())
        return total[:-1].view(ctx.shape), None, None, None, None
