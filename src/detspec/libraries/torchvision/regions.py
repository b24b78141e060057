"""torchvision's RoI operators, its resized crop, and the mask paste of its Mask R-CNN."""

import inspect
from typing import Any

from detspec.libraries import TORCH, Adapter
from detspec.libraries.torchvision import DOCUMENTED_BOXES
from detspec.subjects import Settings


def roi_align(*arguments: Any, **keywords: Any) -> Any:
    import torchvision

    return torchvision.ops.roi_align(*arguments, **keywords)


def python_roi_align(
    features: Any,
    rois: Any,
    output_size: Any,
    spatial_scale: float,
    sampling_ratio: int,
    aligned: bool,
) -> Any:
    """What roi_align runs on a GPU when algorithms must be deterministic, here not compiled."""
    from torchvision.ops.roi_align import _roi_align

    eager = inspect.unwrap(_roi_align)
    return eager(features, rois, spatial_scale, *output_size, sampling_ratio, aligned)


def multiscale_roi_align(
    features: Any,
    rois: Any,
    image_size: Any,
    output_size: Any,
    sampling_ratio: int,
    canonical_size: int,
) -> Any:
    import torchvision

    maps = {str(level): one for level, one in enumerate(features)}
    pool = torchvision.ops.MultiScaleRoIAlign(
        list(maps), output_size, sampling_ratio, canonical_scale=canonical_size
    )
    boxes = [rois[rois[:, 0] == image, 1:] for image in range(len(features[0]))]
    by_image = pool(maps, boxes, [image_size] * len(boxes))
    return by_image[rois[:, 0].argsort(stable=True).argsort()]


def roi_pool(features: Any, rois: Any, output_size: Any, spatial_scale: float) -> Any:
    import torchvision

    return torchvision.ops.roi_pool(features, rois, output_size, spatial_scale)


def resized_crop(image: Any, boxes: Any, output_size: Any) -> Any:
    from torchvision.transforms.v2 import functional

    return [
        functional.resized_crop(image, y1, x1, y2 - y1, x2 - x1, list(output_size))
        for x1, y1, x2, y2 in boxes.tolist()
    ]


def paste_masks_in_image(masks: Any, boxes: Any, image_size: Any) -> Any:
    from torchvision.models.detection import roi_heads

    return roi_heads.paste_masks_in_image(masks[:, None], boxes, image_size)[:, 0]


_ROI_ALIGN = {"aligned": False}
_EITHER_WAY = DOCUMENTED_BOXES | Settings(options=["aligned"])

ADAPTERS = (
    Adapter("roi_align", "torchvision.ops.roi_align", roi_align, DOCUMENTED_BOXES),
    Adapter("roi_align", "torchvision.ops.roi_align(aligned)", roi_align, _EITHER_WAY),
    Adapter("roi_align", "torchvision.ops.roi_align._roi_align", python_roi_align, _EITHER_WAY),
    Adapter("roi_align_backward", "torchvision.ops.roi_align", roi_align, _EITHER_WAY),
    Adapter(
        "multiscale_roi_align",
        "torchvision.ops.MultiScaleRoIAlign",
        multiscale_roi_align,
        DOCUMENTED_BOXES,
    ),
    Adapter("roi_pool", "torchvision.ops.roi_pool", roi_pool, DOCUMENTED_BOXES),
    Adapter(
        "crop_and_resize",
        "torchvision.transforms.v2.functional.resized_crop",
        resized_crop,
        TORCH,
    ),
    Adapter(
        "paste_masks",
        "torchvision.models.detection.roi_heads.paste_masks_in_image",
        paste_masks_in_image,
        # The model clips its boxes to the image first.
        Settings(arrays="torch", domain={"outside_image": False}),
    ),
)
CONVENTIONS = {
    "roi_align": _ROI_ALIGN,
    "roi_align_backward": _ROI_ALIGN,
    "multiscale_roi_align": _ROI_ALIGN,
    "roi_pool": {"corner_rounding": "half_away"},
    "crop_and_resize": {"resampling": "antialiased"},
    "paste_masks": {"method": "resize", "threshold": "none"},
}
