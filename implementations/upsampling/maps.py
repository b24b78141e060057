"""Enlarging feature maps, by a transposed convolution or by interpolation.

Each function computes in float32 or float64, and answers in the input's dtype if that is a float.
"""

from collections.abc import Sequence
from typing import Literal, TypeAlias

import torch
from torch.nn import functional

from detspec.implementations._checks import check_choice, check_shapes
from detspec.implementations._dtypes import widened
from detspec.implementations.upsampling.sizes import check_integers, conv_transpose_size

__all__ = ["conv_transpose2d", "upsample_bilinear", "upsample_nearest"]

Pair: TypeAlias = int | Sequence[int]
Sampling: TypeAlias = Literal["centres", "corners", "origin"]

_MAP = ("B", "C", "H", "W")


def _pair(name: str, option: Pair) -> tuple[int, int]:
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


def _narrowed(output: torch.Tensor, input: torch.Tensor) -> torch.Tensor:
    return output.to(input.dtype) if input.is_floating_point() else output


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
    height, width = map(conv_transpose_size, *axes, (top, left), extra, dilations)
    uncut = tuple(map(conv_transpose_size, *axes, (0, 0), (0, 0), dilations))
    # A matrix product, since torch's convolutions round float32 to 10 bits on recent GPUs.
    cells, kernels = widened(input.flatten(2), weight.flatten(1))
    output = functional.fold(kernels.T @ cells, uncut, weight.shape[2:], dilations, 0, strides)
    output = functional.pad(output, (0, extra[1], 0, extra[0]))
    return _narrowed(output[..., top : top + height, left : left + width], input)


def _positions(
    input: torch.Tensor, size: Pair, sampling: Sampling
) -> list[tuple[int, torch.Tensor, int]]:
    """For each dimension, where the output cells look: integers over a divisor, so none rounds."""
    check_shapes(input=(input, _MAP))
    _check_filled(input=input)
    check_choice("sampling", sampling, ("centres", "corners", "origin"))
    positions = []
    for dimension, after in enumerate(_pair("size", size), start=2):
        before, index = input.shape[dimension], torch.arange(after, device=input.device)
        step, start, divisor = {
            "centres": (2 * before, before - after, 2 * after),
            "corners": (before - 1, 0, max(after - 1, 1)),
            "origin": (before, 0, after),
        }[sampling]
        numerators = (index * step + start).clamp(0, (before - 1) * divisor)
        positions.append((dimension, numerators, divisor))
    return positions


def upsample_nearest(
    input: torch.Tensor, size: Pair, *, sampling: Sampling = "origin"
) -> torch.Tensor:
    """Resize (B, C, H, W) to `size` by copying cells, in any dtype, NaN and infinity included.

    `origin` is torch's mode "nearest", and `centres` its "nearest-exact".
    """
    for dimension, numerators, divisor in _positions(input, size, sampling):
        half = 0 if sampling == "origin" else divisor // 2
        input = input.index_select(dimension, (numerators + half) // divisor)
    return input


def upsample_bilinear(
    input: torch.Tensor, size: Pair, *, sampling: Sampling = "centres"
) -> torch.Tensor:
    """Resize (B, C, H, W) to `size` by interpolation. `corners` is torch's `align_corners`.

    A cell that mixes in NaN or infinity is not finite.
    """
    positions = _positions(input, size, sampling)
    (output,) = widened(input)
    for dimension, numerators, divisor in positions:
        before, after = (
            output.index_select(dimension, (numerators + up) // divisor) for up in (0, divisor - 1)
        )
        share = (numerators % divisor).to(output.dtype) / divisor
        output = before.lerp(after, share[:, None] if dimension == 2 else share)
    return _narrowed(output, input)
