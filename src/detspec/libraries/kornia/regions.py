"""kornia's two ways to crop and resize."""

from functools import partial
from typing import Any

from detspec.libraries import TORCH, Adapter
from detspec.subjects import Settings


def crop(name: str, image: Any, boxes: Any, output_size: Any) -> Any:
    """Each box is the four corner pixels, and comes with its own image."""
    from kornia.geometry import bbox_generator, transform

    x1, y1, x2, y2 = boxes.unbind(1)
    pixels = bbox_generator(x1, y1, x2 - x1, y2 - y1)
    return getattr(transform, name)(image.expand(len(boxes), *image.shape), pixels, output_size)


# Its documentation says that enlarging a side of one pixel gives NaN.
_INVERTIBLE = Settings(arrays="torch", domain={"min_side": 2})

ADAPTERS = tuple(
    Adapter("crop_and_resize", f"kornia.geometry.transform.{name}", partial(crop, name), settings)
    for name, settings in (("crop_by_indices", TORCH), ("crop_and_resize", _INVERTIBLE))
)
CONVENTIONS = {"crop_and_resize": {"resampling": "half_pixel"}}
