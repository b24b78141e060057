"""MONAI's size of a convolution."""

from typing import Any

from detspec.libraries import Adapter
from detspec.libraries.monai import make_importable
from detspec.subjects import Settings


def conv_size(size: int, kernel: int, stride: int, padding: int, dilation: int) -> Any:
    make_importable()
    from monai.networks.layers import calculate_out_shape

    return calculate_out_shape(size, kernel, stride, padding)[0]


ADAPTERS = (
    Adapter(
        "conv_size",
        "monai.networks.layers.calculate_out_shape",
        conv_size,
        Settings(domain={"max_dilation": 1}),  # it takes none
    ),
)
