"""powerboxes' box operators. Its distances are 1 - the similarity."""

from collections.abc import Callable
from typing import Any

from detspec.libraries import Adapter
from detspec.libraries.powerboxes import NOT_EMPTY


def _similarity(name: str) -> Callable[..., Any]:
    def similarity(boxes1: Any, boxes2: Any) -> Any:
        import powerboxes

        return 1 - getattr(powerboxes, name)(boxes1, boxes2)

    return similarity


def box_convert(boxes: Any, source: str, target: str) -> Any:
    import powerboxes

    return powerboxes.box_convert(boxes, source, target)


_DISTANCES = {
    "box_iou": "iou_distance",
    "generalized_box_iou": "giou_distance",
    "distance_box_iou": "diou_distance",
    "complete_box_iou": "ciou_distance",
}

ADAPTERS = (
    *(
        Adapter(operation, f"powerboxes.{name}", _similarity(name), NOT_EMPTY)
        for operation, name in _DISTANCES.items()
    ),
    Adapter("box_convert", "powerboxes.box_convert", box_convert, NOT_EMPTY),
)
CONVENTIONS: dict[str, dict[str, object]] = {
    "box_iou": {"pixel_offset": 0, "eps": 0},
    "generalized_box_iou": {"eps": 0},
    "box_convert": {},
}
