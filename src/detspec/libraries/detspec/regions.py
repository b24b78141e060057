"""detspec's letterbox, pooling, crops and pasted masks."""

from typing import Any

from detspec.libraries import TORCH, Adapter
from detspec.libraries.detspec import own


def multiscale_roi_align(
    features: Any,
    rois: Any,
    image_size: Any,
    output_size: Any,
    sampling_ratio: int,
    canonical_size: int,
) -> Any:
    from detspec import implementations

    return implementations.multiscale_roi_align(
        features, rois, output_size, sampling_ratio, canonical_size
    )


_LETTERBOX = {"size_rounding": "nearest", "pad_split": "floor", "scale_up": True}
_ROI_ALIGN = {"aligned": False}

ADAPTERS = (
    *map(
        own, ("letterbox", "unletterbox", "roi_align", "roi_pool", "crop_and_resize", "paste_masks")
    ),
    own("roi_align_backward", "roi_align"),
    Adapter(
        "multiscale_roi_align",
        "detspec.implementations.multiscale_roi_align",
        multiscale_roi_align,
        TORCH,
    ),
    own("roi_align", options=["aligned"]),
    own("roi_align_backward", "roi_align", options=["aligned"]),
    own("crop_and_resize", options=["antialias"]),
)
CONVENTIONS = {
    "letterbox": {**_LETTERBOX, "gain": "per_axis"},
    "unletterbox": {**_LETTERBOX, "inverse_gain": "per_axis", "clip": "size"},
    "roi_align": _ROI_ALIGN,
    "roi_align_backward": _ROI_ALIGN,
    "multiscale_roi_align": _ROI_ALIGN,
    "roi_pool": {"corner_rounding": "half_away"},
    "crop_and_resize": {"resampling": "half_pixel"},
    "paste_masks": {"method": "sample", "threshold": "none"},
}
