"""detspec's NMS, Soft-NMS and mask NMS."""

from detspec.libraries.detspec import own

_OVERLAP = {"pixel_offset": 0, "eps": 0, "empty_pair": 0}
_SWEEP = {"iou_cmp": ">", "variant": "greedy", "output_order": "score"}
_SOFT = {**_OVERLAP, "score_cmp": ">", "first_pick": "filtered", "output_order": "score"}
GREEDY = {**_OVERLAP, **_SWEEP}

CONVENTIONS = {
    **{name: {**GREEDY, "tie": "lowest_index"} for name in ("nms", "batched_nms")},
    "mask_nms": {**_SWEEP, "smoothing": 0, "both_empty": 0, "tie": "lowest_index"},
    "soft_nms": _SOFT,
    "linear_soft_nms": {**_SOFT, "iou_cmp": ">"},
}
ADAPTERS = (*map(own, CONVENTIONS), own("mask_nms", options=["labels"]))
