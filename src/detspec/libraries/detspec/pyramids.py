"""detspec's feature pyramid."""

from typing import Any

from detspec.libraries import Adapter
from detspec.subjects import Settings


def fpn_level(boxes: Any) -> Any:
    from detspec import implementations

    return implementations.fpn_level(boxes)


ADAPTERS = tuple(
    Adapter(f.__name__, f"detspec.implementations.{f.__name__}", f, Settings(arrays="torch"))
    for f in (fpn_level,)
)
CONVENTIONS = {"fpn_level": {"pixel_offset": 0}}
