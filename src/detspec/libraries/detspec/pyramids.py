"""detspec's feature pyramid."""

from detspec.libraries.detspec import own

CONVENTIONS: dict[str, dict[str, object]] = {
    "fpn_level": {"pixel_offset": 0},
    "fpn_top_down": {},
    "pyramid_sizes": {"rounding": "ceil"},
    "image_pyramid_cost": {},
}
ADAPTERS = tuple(map(own, CONVENTIONS))
