"""Enlarging feature maps, by a transposed convolution or by interpolation.

Each function computes in float32 or float64, and answers in the input's dtype if that is a float.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Literal

import numpy as np
import torch
from torch.nn import functional

from detspec.implementations import _arrays
from detspec.implementations._arrays import Array
from detspec.implementations._checks import check_choice, check_shapes
from detspec.implementations._dtypes import widened
from detspec.implementations.regions._formats import in_format_of
from detspec.implementations.upsampling.sizes import check_integers, transposed_side

__all__ = ["conv_transpose2d", "upsample_bilinear", "upsample_nearest"]

type Pair = int | Sequence[int]
type Sampling = Literal["centres", "corners", "origin"]

_MAP = ("B", "C", "H", "W")
_INTERPOLATED = (torch.float32, torch.float64, torch.float16, torch.bfloat16, torch.uint8)


def _pair(name: str, option: Pair) -> tuple[int, int]:
    if type(option) is int and option >= (0 if name.endswith("padding") else 1):
        return option, option
    values = option if isinstance(option, Sequence) else (option, option)
    if len(values) != 2:
        raise ValueError(f"{name} must be an integer or a pair, not {option!r}")
    for value in values:
        check_integers(**{name: value})
    return values[0], values[1]


def _check_filled(**maps: torch.Tensor) -> None:
    for name, tensor in maps.items():
        if 0 in tensor.shape[1:]:
            raise ValueError(f"{name} must have cells, not shape {tuple(tensor.shape)}")


def conv_transpose2d(
    input: torch.Tensor,
    weight: torch.Tensor,
    stride: Pair = 1,
    padding: Pair = 0,
    output_padding: Pair = 0,
    dilation: Pair = 1,
) -> torch.Tensor:
    """Stamp the (C, O, h, w) `weight` at each cell of the (B, C, H, W) `input`, and add up.

    NaN and infinity in the input reach only the cells that their stamp covers.
    """
    check_shapes(input=(input, _MAP), weight=(weight, ("C", "O", "h", "w")))
    _check_filled(input=input, weight=weight)
    strides, dilations = _pair("stride", stride), _pair("dilation", dilation)
    (top, left), extra = _pair("padding", padding), _pair("output_padding", output_padding)
    axes = input.shape[2:], weight.shape[2:], strides
    height, width = map(transposed_side, *axes, (top, left), extra, dilations)
    if not _arrays.on_cuda(input):
        (cells, kernels), options = widened(input, weight), (strides, (top, left), extra, 1)
        return in_format_of(
            input, torch.conv_transpose2d(cells, kernels, None, *options, dilations)
        )
    uncut = tuple(map(transposed_side, *axes, (0, 0), (0, 0), dilations))
    # A matrix product, since torch's convolutions round float32 to 10 bits on recent GPUs.
    cells, kernels = widened(input.flatten(2), weight.flatten(1))
    output = functional.fold(kernels.T @ cells, uncut, weight.shape[2:], dilations, 0, strides)
    output = functional.pad(output, (0, extra[1], 0, extra[0]))
    return in_format_of(input, output[..., top : top + height, left : left + width])


def _checked_size(input: torch.Tensor, size: Pair, sampling: Sampling) -> tuple[int, int]:
    check_shapes(input=(input, _MAP))
    _check_filled(input=input)
    check_choice("sampling", sampling, ("centres", "corners", "origin"))
    return _pair("size", size)


@lru_cache
def _cells(before: int, after: int, sampling: Sampling) -> Array:
    """The cell that each output cell copies, worked out in integers so that none rounds."""
    step, start, divisor = {
        "centres": (2 * before, before, 2 * after),
        "corners": (before - 1, max(after - 1, 1) // 2, max(after - 1, 1)),
        "origin": (before, 0, after),
    }[sampling]
    return (np.arange(after) * step + start) // divisor


def _torch_is_exact(before: int, after: int) -> bool:
    """torch multiplies by a float32 ratio, which can land a cell short unless it is 1 / 2^n."""
    return after % before == 0 and (after // before).bit_count() == 1 and after < 2**22


def upsample_nearest(
    input: torch.Tensor, size: Pair, *, sampling: Sampling = "origin"
) -> torch.Tensor:
    """Resize (B, C, H, W) to `size` by copying cells, in any dtype, NaN and infinity included.

    `origin` is torch's mode "nearest", and `centres` its "nearest-exact".
    """
    size = _checked_size(input, size, sampling)
    images, channels, height, width = input.shape
    exact = _torch_is_exact(height, int(size[0])) and _torch_is_exact(width, int(size[1]))
    if exact and sampling != "corners" and input.dtype in _INTERPOLATED:
        return functional.interpolate(input, size)  # at such ratios, "centres" is "origin"
    cells = _cells.__wrapped__ if _arrays.compiling() else _cells  # the compiler warns of caches
    rows = torch.from_numpy(cells(height, size[0], sampling))
    columns = torch.from_numpy(cells(width, size[1], sampling))
    if not input.is_cpu:
        rows, columns = rows.to(input.device), columns.to(input.device)
    # index_select is fast only along the second axis, and faster there for whole rows.
    wide = input.reshape(-1, width).index_select(1, columns).view(-1, height, size[1])
    return wide.index_select(1, rows).view(images, channels, *size)


def upsample_bilinear(
    input: torch.Tensor, size: Pair, *, sampling: Sampling = "centres"
) -> torch.Tensor:
    """Resize (B, C, H, W) to `size` by interpolation. `corners` is torch's `align_corners`.

    A cell that mixes in NaN or infinity is not finite.
    """
    size, (output,) = _checked_size(input, size, sampling), widened(input)
    if sampling != "origin":
        output = functional.interpolate(output, size, None, "bilinear", sampling == "corners")
        return in_format_of(input, output)
    for dimension, after in enumerate(size, start=2):
        before = input.shape[dimension]
        # Positions are these over `after`, so that none rounds.
        places = (torch.arange(after, device=input.device) * before).clamp(max=(before - 1) * after)
        low, high = (
            output.index_select(dimension, (places + up) // after) for up in (0, after - 1)
        )
        share = (places % after).to(output.dtype) / after
        output = low.lerp(high, share[:, None] if dimension == 2 else share)
    return in_format_of(input, output)
