"""detspec's letterbox, pooling, crops and pasted masks, with their default options."""

from typing import Any

from detspec.libraries import Adapter
from detspec.subjects import Settings


def letterbox(boxes: Any, input_size: Any, image_size: Any) -> Any:
    from detspec import implementations

    return implementations.letterbox(boxes, input_size, image_size)


def unletterbox(boxes: Any, input_size: Any, image_size: Any) -> Any:
    from detspec import implementations

    return implementations.unletterbox(boxes, input_size, image_size)


_LETTERBOX = {"size_rounding": "nearest", "pad_split": "floor", "scale_up": True}

ADAPTERS = tuple(
    Adapter(f.__name__, f"detspec.implementations.{f.__name__}", f, Settings(arrays="torch"))
    for f in (letterbox, unletterbox)
)
CONVENTIONS = {
    "letterbox": {**_LETTERBOX, "gain": "per_axis"},
    "unletterbox": {**_LETTERBOX, "inverse_gain": "per_axis", "clip": "size"},
}
