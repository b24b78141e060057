from functools import partial

import numpy as np

from tests.planted import Planted


def size_by_last_tap(size, kernel, stride, padding, output_padding, dilation):
    last = (size - 1) * stride - padding + (kernel - 1) * dilation
    return last + 1 - padding + output_padding


def by_zero_insertion(input, weight, stride, padding, output_padding, dilation, flip=True):
    """An ordinary convolution, with the kernel turned round, of the input spread out by zeros."""
    s, p, extra, d = (np.broadcast_to(v, 2) for v in (stride, padding, output_padding, dilation))
    reach = d * (np.array(weight.shape[2:]) - 1)
    spread = np.zeros((*input.shape[:2], *(s * (np.array(input.shape[2:]) - 1) + 1)), input.dtype)
    spread[..., :: s[0], :: s[1]] = input
    spread = np.pad(spread, [(0, 0), (0, 0), *zip(reach, reach + extra, strict=True)])
    windows = np.lib.stride_tricks.sliding_window_view(spread, reach + 1, axis=(2, 3))
    kernel = weight[..., ::-1, ::-1] if flip else weight
    full = np.tensordot(kernel, windows[..., :: d[0], :: d[1]], ((0, 2, 3), (1, 4, 5)))
    return full.swapaxes(0, 1)[..., p[0] : -p[0] or None, p[1] : -p[1] or None]


def output_padding_is_zeros(input, weight, stride, padding, output_padding, dilation):
    output = by_zero_insertion(input, weight, stride, padding, output_padding, dilation)
    down, across = np.broadcast_to(output_padding, 2)
    output[..., max(output.shape[2] - down, 0) :, :] = 0
    output[..., max(output.shape[3] - across, 0) :] = 0
    return output


def in_half_precision(input, weight, *options):
    return by_zero_insertion(input.astype(np.float16).astype(input.dtype), weight, *options)


def in_float32(input, weight, *options):
    wide = by_zero_insertion(input.astype(np.float32), weight.astype(np.float32), *options)
    return wide.astype(input.dtype)


def centres(before, after):
    return (np.arange(after, dtype=np.float32) + 0.5) * np.float32(before / after) - 0.5


def corners(before, after):
    return np.linspace(0, before - 1, after)


def origin(before, after):
    return np.arange(after) * (1 / (after / before))


def nearest(input, size, where=origin, rounded=np.floor):
    for axis, after in enumerate(size, start=2):
        cells = rounded(where(input.shape[axis], after)).astype(int)
        input = input.take(cells, axis, mode="clip")
    return input


def bilinear(input, size, where=centres, border="clip"):
    output = input.astype(np.float32)
    for axis, after in ((3, size[1]), (2, size[0])):
        cell, share = np.divmod(where(input.shape[axis], after), 1)
        low, high = (output.take(cell.astype(int) + i, axis, mode=border) for i in (0, 1))
        output = low + (high - low) * (share if axis == 3 else share[:, None])
    return output.astype(input.dtype)


FORMULA, STAMPS = "follows-the-size-formula", "is-the-sum-of-stamps"
COPIES, MIXES = "copies-the-nearest-cell", "mixes-the-four-neighbours"
ONE_CELL = {"images": 1, "inputs": 1, "outputs": 1, "height": 1, "width": 1}
ONE_PLANE = {"images": 1, "channels": 1}

FAULTS = [
    Planted(
        "dilation is added",
        "conv_transpose_size",
        lambda i, k, s, p, extra, d: s * (i - 1) + k + d - 1 - 2 * p + extra,
        FORMULA,
    ),
    Planted(
        "output padding on both sides",
        "conv_transpose_size",
        lambda i, k, s, p, extra, d: size_by_last_tap(i, k, s, p, 2 * extra, d),
        FORMULA,
    ),
    Planted(
        "rounds up",
        "conv_size",
        lambda n, k, s, p, d: -((d * (k - 1) + 1 - n - 2 * p) // s) + 1,
        FORMULA,
    ),
    Planted("always stride - 1", "restoring_output_padding", lambda n, k, s, p, d: s - 1, FORMULA),
    Planted(
        "kernel not turned round",
        "conv_transpose2d",
        partial(by_zero_insertion, flip=False),
        STAMPS,
        shrinks_to=ONE_CELL,
    ),
    Planted(
        "output padding is zeros",
        "conv_transpose2d",
        output_padding_is_zeros,
        STAMPS,
        shrinks_to={"images": 1, "inputs": 1, "outputs": 1},
    ),
    Planted("half precision", "conv_transpose2d", in_half_precision, STAMPS, shrinks_to=ONE_CELL),
    Planted(
        "rounds to nearest from the origin",
        "upsample_nearest",
        partial(nearest, rounded=np.round),
        COPIES,
        shrinks_to=ONE_PLANE,
    ),
    Planted(
        "whole factors only",
        "upsample_nearest",
        partial(nearest, where=lambda before, after: np.arange(after) // (after // before)),
        COPIES,
        shrinks_to=ONE_PLANE,
    ),
    Planted(
        "wraps", "upsample_bilinear", partial(bilinear, border="wrap"), MIXES, shrinks_to=ONE_PLANE
    ),
    Planted(
        "half a cell off",
        "upsample_bilinear",
        partial(bilinear, where=lambda before, after: centres(before, after) + 0.5),
        MIXES,
        shrinks_to=ONE_PLANE,
    ),
]

EVERY_FLOAT = {"dtypes": ["float32", "float16", "bfloat16"]}

VARIANTS = [
    Planted("by the last tap", "conv_transpose_size", size_by_last_tap),
    Planted(
        "by counting windows",
        "conv_size",
        lambda n, k, s, p, d: len(range(d * (k - 1), n + 2 * p, s)),
    ),
    Planted(
        "what the windows leave over",
        "restoring_output_padding",
        lambda n, k, s, p, d: n + 2 * p - 1 - max(range(d * (k - 1), n + 2 * p, s)),
    ),
    Planted("by zero insertion", "conv_transpose2d", in_float32, settings=EVERY_FLOAT),
    Planted(
        "through the reciprocal", "upsample_nearest", nearest, conventions={"sampling": "origin"}
    ),
    Planted(
        "halves to even",
        "upsample_nearest",
        partial(nearest, where=centres, rounded=np.round),
        conventions={"sampling": "centres"},
    ),
    Planted("float32 positions", "upsample_bilinear", bilinear, settings=EVERY_FLOAT),
    Planted(
        "aligned corners",
        "upsample_bilinear",
        partial(bilinear, where=corners),
        conventions={"sampling": "corners"},
    ),
]
