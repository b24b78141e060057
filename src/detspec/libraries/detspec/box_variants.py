"""detspec's box formats, clipping, and GIoU, DIoU and CIoU."""

from detspec.libraries.detspec import own

_VARIANTS = [
    f"{kind}_box_iou{suffix}"
    for kind in ("generalized", "distance", "complete")
    for suffix in ("", "_loss")
]

ADAPTERS = (
    own("box_convert"),
    own("clip_boxes", "clip_boxes_to_image"),
    *map(own, _VARIANTS),
    own("generalized_box_iou_loss", options=["reduction", "target_gradient"]),
)
CONVENTIONS: dict[str, dict[str, object]] = {
    "box_convert": {},
    "clip_boxes": {"pixel_offset": 0},
    **{name: {"eps": 0} for name in _VARIANTS},
    "complete_box_iou_loss": {"eps": 0, "ciou_alpha": "constant"},
}
