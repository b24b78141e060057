"""kornia's resizing."""

from functools import partial
from typing import Any

from detspec.libraries import TORCH, Adapter


def resize(interpolation: str, input: Any, size: Any) -> Any:
    from kornia.geometry import transform

    return transform.resize(input, size, interpolation)


ADAPTERS = tuple(
    Adapter(
        f"upsample_{mode}",
        f"kornia.geometry.transform.resize({mode})",
        partial(resize, mode),
        TORCH,
    )
    for mode in ("nearest", "bilinear")
)
CONVENTIONS = {
    "upsample_nearest": {"sampling": "origin"},
    "upsample_bilinear": {"sampling": "centres"},
}
