"""detspec's IoU and its variants, box formats and clipping."""

from detspec.libraries.detspec import own

_VARIANTS = [
    f"{kind}_box_iou{suffix}"
    for kind in ("generalized", "distance", "complete")
    for suffix in ("", "_loss")
]

ADAPTERS = (
    *map(own, ("box_iou", "box_convert", *_VARIANTS)),
    own("clip_boxes", "clip_boxes_to_image"),
    own("generalized_box_iou_loss", options=["reduction", "target_gradient"]),
)
CONVENTIONS: dict[str, dict[str, object]] = {
    "box_iou": {"pixel_offset": 0, "eps": 0, "empty_pair": 0},
    "box_convert": {},
    "clip_boxes": {"pixel_offset": 0},
    **{name: {"eps": 0} for name in _VARIANTS},
    "complete_box_iou_loss": {"eps": 0, "ciou_alpha": "constant"},
}
