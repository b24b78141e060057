"""torch's own convolutions and interpolation."""

from typing import Any

from detspec.libraries import TORCH, Adapter
from detspec.subjects import Settings


def conv_size(size: int, kernel: int, stride: int, padding: int, dilation: int) -> Any:
    import torch

    line, weight = torch.zeros(1, size), torch.zeros(1, 1, kernel)
    return torch.nn.functional.conv1d(line, weight, None, stride, padding, dilation).shape[-1]


def conv_transpose_size(
    size: int, kernel: int, stride: int, padding: int, output_padding: int, dilation: int
) -> Any:
    import torch

    line, weight = torch.zeros(1, size), torch.zeros(1, 1, kernel)
    return torch.nn.functional.conv_transpose1d(
        line, weight, None, stride, padding, output_padding, 1, dilation
    ).shape[-1]


def conv_transpose2d(
    input: Any, weight: Any, stride: Any, padding: Any, output_padding: Any, dilation: Any
) -> Any:
    import torch

    return torch.nn.functional.conv_transpose2d(
        input, weight, None, stride, padding, output_padding, 1, dilation
    )


def upsample_nearest(input: Any, size: Any) -> Any:
    import torch

    return torch.nn.functional.interpolate(input, size, mode="nearest")


def upsample_bilinear(input: Any, size: Any, align_corners: bool = False) -> Any:
    import torch

    return torch.nn.functional.interpolate(
        input, size, mode="bilinear", align_corners=align_corners
    )


_TRANSPOSED = Settings(arrays="torch", domain={"output_padding_past_stride": True})

ADAPTERS = tuple(
    Adapter(function.__name__, f"torch.nn.functional.{name}", function, settings)
    for name, function, settings in (
        ("conv1d", conv_size, TORCH),
        ("conv_transpose1d", conv_transpose_size, _TRANSPOSED),
        ("conv_transpose2d", conv_transpose2d, _TRANSPOSED),
        ("interpolate(nearest)", upsample_nearest, TORCH),
        ("interpolate(bilinear)", upsample_bilinear, TORCH | {"options": ["align_corners"]}),
    )
)
CONVENTIONS = {
    "conv_size": {},
    "conv_transpose_size": {},
    "conv_transpose2d": {},
    "upsample_nearest": {"sampling": "origin"},
    "upsample_bilinear": {"sampling": "centres"},
}
