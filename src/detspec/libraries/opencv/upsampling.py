"""OpenCV's resizing."""

from typing import Any

from detspec.libraries import Adapter


def resized(input: Any, size: Any, interpolation: str) -> Any:
    import cv2

    flag = getattr(cv2, interpolation)
    return [[cv2.resize(plane, size[::-1], interpolation=flag) for plane in one] for one in input]


def upsample_nearest(input: Any, size: Any) -> Any:
    return resized(input, size, "INTER_NEAREST")


def upsample_bilinear(input: Any, size: Any) -> Any:
    return resized(input, size, "INTER_LINEAR")


ADAPTERS = (
    Adapter("upsample_nearest", "cv2.resize(INTER_NEAREST)", upsample_nearest),
    Adapter("upsample_bilinear", "cv2.resize(INTER_LINEAR)", upsample_bilinear),
)
CONVENTIONS = {
    "upsample_nearest": {"sampling": "origin"},
    "upsample_bilinear": {"sampling": "centres"},
}
