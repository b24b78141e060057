"""kornia's two ways to crop and resize."""

from functools import partial
from typing import Any

from detspec.libraries import TORCH, Adapter


def crop(name: str, image: Any, boxes: Any, output_size: Any) -> Any:
    """Each box is the four corner pixels, and comes with its own image."""
    from kornia.geometry import bbox_generator, transform

    x1, y1, x2, y2 = boxes.unbind(1)
    pixels = bbox_generator(x1, y1, x2 - x1, y2 - y1)
    return getattr(transform, name)(image.expand(len(boxes), *image.shape), pixels, output_size)


ADAPTERS = tuple(
    Adapter(
        "crop_and_resize",
        f"kornia.geometry.transform.{name}",
        partial(crop, name),
        TORCH,
    )
    for name in ("crop_by_indices", "crop_and_resize")
)
CONVENTIONS = {"crop_and_resize": {"resampling": "half_pixel"}}
