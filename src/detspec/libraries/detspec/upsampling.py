"""detspec's transposed convolution, its sizes, and fixed upsampling."""

from collections.abc import Callable
from typing import Any

from detspec.libraries import Adapter
from detspec.subjects import Settings


def _implementation(name: str) -> Callable[..., Any]:
    def function(*arguments: Any) -> Any:
        from detspec import implementations

        return getattr(implementations, name)(*arguments)

    return function


_TENSORS = Settings(arrays="torch")
_AS_TORCH_ALLOWS = Settings(arrays="torch", domain={"output_padding_past_stride": True})

ADAPTERS = tuple(
    Adapter(name, f"detspec.implementations.{name}", _implementation(name), settings)
    for name, settings in (
        ("conv_size", _TENSORS),
        ("conv_transpose_size", _AS_TORCH_ALLOWS),
        ("restoring_output_padding", _TENSORS),
        ("conv_transpose2d", _AS_TORCH_ALLOWS),
        ("upsample_nearest", _TENSORS),
        ("upsample_bilinear", _TENSORS),
    )
)
CONVENTIONS = {
    "upsample_nearest": {"sampling": "origin"},
    "upsample_bilinear": {"sampling": "centres"},
}
