"""OpenCV's resize, on crops."""

from typing import Any

from detspec.libraries import Adapter


def resize(image: Any, boxes: Any, output_size: tuple[int, int]) -> Any:
    import cv2

    return [
        [cv2.resize(plane[y1:y2, x1:x2], output_size[::-1]) for plane in image]
        for x1, y1, x2, y2 in boxes
    ]


ADAPTERS = (Adapter("crop_and_resize", "cv2.resize", resize),)
CONVENTIONS = {"crop_and_resize": {"resampling": "half_pixel"}}
