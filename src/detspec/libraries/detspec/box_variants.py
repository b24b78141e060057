"""detspec's box formats, clipping, and GIoU, DIoU and CIoU."""

from collections.abc import Callable
from typing import Any

from detspec.libraries import Adapter


def _calling(name: str) -> Callable[..., Any]:
    def implementation(*arguments: Any) -> Any:
        from detspec import implementations

        return getattr(implementations, name)(*arguments)

    return implementation


def own(operation: str, name: str = "") -> Adapter:
    """The implementation `name`, by default the operation's, which takes the same arguments."""
    name = name or operation
    return Adapter(
        operation, f"detspec.implementations.{name}", _calling(name), {"arrays": "torch"}
    )


_VARIANTS = [
    f"{kind}_box_iou{suffix}"
    for kind in ("generalized", "distance", "complete")
    for suffix in ("", "_loss")
]

ADAPTERS = (own("box_convert"), own("clip_boxes", "clip_boxes_to_image"), *map(own, _VARIANTS))
CONVENTIONS: dict[str, dict[str, object]] = {
    "box_convert": {},
    "clip_boxes": {"pixel_offset": 0},
    **{name: {"eps": 0} for name in _VARIANTS},
    "complete_box_iou_loss": {"eps": 0, "ciou_alpha": "constant"},
}
