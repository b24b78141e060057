"""torchvision's feature pyramid."""

from typing import Any

from detspec.libraries import Adapter
from detspec.subjects import Settings


def fpn_level(boxes: Any) -> Any:
    from torchvision.ops.poolers import LevelMapper

    return 2 + LevelMapper(2, 5)([boxes])  # it counts from its finest level


_TORCH = Settings(arrays="torch")

ADAPTERS = (Adapter("fpn_level", "torchvision.ops.poolers.LevelMapper", fpn_level, _TORCH),)
CONVENTIONS = {"fpn_level": {"pixel_offset": 0}}
