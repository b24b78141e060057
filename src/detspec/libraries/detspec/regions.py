"""detspec's letterbox, pooling, crops and pasted masks, with their default options."""

from typing import Any

from detspec.libraries import Adapter
from detspec.subjects import Settings


def letterbox(boxes: Any, input_size: Any, image_size: Any) -> Any:
    from detspec import implementations

    return implementations.letterbox(boxes, input_size, image_size)


def unletterbox(boxes: Any, input_size: Any, image_size: Any) -> Any:
    from detspec import implementations

    return implementations.unletterbox(boxes, input_size, image_size)


def roi_align(
    features: Any, rois: Any, output_size: Any, spatial_scale: float, sampling_ratio: int
) -> Any:
    from detspec import implementations

    return implementations.roi_align(features, rois, output_size, spatial_scale, sampling_ratio)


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


def roi_pool(features: Any, rois: Any, output_size: Any, spatial_scale: float) -> Any:
    from detspec import implementations

    return implementations.roi_pool(features, rois, output_size, spatial_scale)


def crop_and_resize(image: Any, boxes: Any, output_size: Any) -> Any:
    from detspec import implementations

    return implementations.crop_and_resize(image, boxes, output_size)


def paste_masks(masks: Any, boxes: Any, image_size: Any) -> Any:
    from detspec import implementations

    return implementations.paste_masks(masks, boxes, image_size)


_FUNCTIONS = (
    letterbox,
    unletterbox,
    roi_align,
    multiscale_roi_align,
    roi_pool,
    crop_and_resize,
    paste_masks,
)
_LETTERBOX = {"size_rounding": "nearest", "pad_split": "floor", "scale_up": True}
_ROI_ALIGN = {"aligned": False}

ADAPTERS = tuple(
    Adapter(operation, f"detspec.implementations.{f.__name__}", f, Settings(arrays="torch"))
    for operation, f in (*((f.__name__, f) for f in _FUNCTIONS), ("roi_align_backward", roi_align))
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
