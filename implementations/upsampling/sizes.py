"""The sizes that a convolution and its transpose give, along one axis."""

from numbers import Integral

from detspec.implementations._checks import check_range

__all__ = ["conv_size", "conv_transpose_size", "restoring_output_padding"]


def check_integers(**arguments: int) -> None:
    """Paddings may be 0. Everything else starts at 1."""
    for name, value in arguments.items():
        if type(value) is not int and not isinstance(value, Integral):
            raise TypeError(f"{name} must be an integer, not {value!r}")
        if value < 1 and not (value == 0 and name.endswith("padding")):
            check_range(name, value, 0 if name.endswith("padding") else 1)


class TooSmallError(ValueError):
    """The size leaves no cell in the output."""


def _steps(size: int, kernel: int, stride: int, padding: int, dilation: int) -> tuple[int, int]:
    """How often the kernel can move on, and how many cells are then left over."""
    check_integers(size=size, kernel=kernel, stride=stride, padding=padding, dilation=dilation)
    least = dilation * (kernel - 1) + 1 - 2 * padding
    if size < least:
        raise TooSmallError(f"size must be at least {least} for the kernel to fit, not {size}")
    return divmod(size - least, stride)


def conv_size(size: int, kernel: int, stride: int = 1, padding: int = 0, dilation: int = 1) -> int:
    """The side of a convolution's output."""
    return _steps(size, kernel, stride, padding, dilation)[0] + 1


def restoring_output_padding(
    size: int, kernel: int, stride: int = 1, padding: int = 0, dilation: int = 1
) -> int:
    """The `output_padding` with which the transpose of this convolution gives `size` back."""
    return _steps(size, kernel, stride, padding, dilation)[1]


def conv_transpose_size(
    size: int,
    kernel: int,
    stride: int = 1,
    padding: int = 0,
    output_padding: int = 0,
    dilation: int = 1,
) -> int:
    """The side of a transposed convolution's output.

    As in torch, `output_padding` must be below the stride or below the dilation.
    """
    check_integers(size=size, kernel=kernel, stride=stride, dilation=dilation)
    check_integers(padding=padding, output_padding=output_padding)
    return transposed_side(size, kernel, stride, padding, output_padding, dilation)


def transposed_side(
    size: int, kernel: int, stride: int, padding: int, output_padding: int, dilation: int
) -> int:
    """`conv_transpose_size` of arguments that have passed `check_integers`."""
    check_range("output_padding", output_padding, 0, max(stride, dilation) - 1)
    uncut = stride * (size - 1) + dilation * (kernel - 1) + 1 + output_padding
    if uncut <= 2 * padding:
        raise TooSmallError(f"padding must leave some of the {uncut} cells, not be {padding}")
    return uncut - 2 * padding
