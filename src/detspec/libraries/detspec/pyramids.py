"""detspec's feature pyramid."""

from typing import Any

from detspec.libraries import Adapter
from detspec.subjects import Settings


def fpn_level(boxes: Any) -> Any:
    from detspec import implementations

    return implementations.fpn_level(boxes)


def fpn_top_down(features: Any, lateral_weights: Any, output_weights: Any) -> Any:
    from detspec import implementations

    return implementations.fpn_top_down(features, lateral_weights, output_weights)


def pyramid_sizes(image_size: Any) -> Any:
    from detspec import implementations

    return implementations.pyramid_sizes(image_size)


def image_pyramid_cost(scales: Any) -> Any:
    from detspec import implementations

    return implementations.image_pyramid_cost(scales)


ADAPTERS = tuple(
    Adapter(f.__name__, f"detspec.implementations.{f.__name__}", f, Settings(arrays="torch"))
    for f in (fpn_level, fpn_top_down, pyramid_sizes, image_pyramid_cost)
)
CONVENTIONS = {
    "fpn_level": {"pixel_offset": 0},
    "fpn_top_down": {},
    "pyramid_sizes": {"rounding": "ceil"},
    "image_pyramid_cost": {},
}
