"""Boxes and their overlap. A box is (x1, y1, x2, y2) with x1 <= x2 and y1 <= y2."""

from collections.abc import Sequence

from detspec.reference.numbers import Real, clamp, exact, maximum, minimum

__all__ = ["box_convert", "box_iou", "clip_boxes"]

type Box = Sequence[Real]


def centre_to_corners(box: Box) -> Box:
    x, y, width, height = box
    return x - width / 2, y - height / 2, x + width / 2, y + height / 2


def corners_to_centre(box: Box) -> Box:
    x1, y1, x2, y2 = box
    return (x1 + x2) / 2, (y1 + y2) / 2, x2 - x1, y2 - y1


def convert_box(box: Box, source: str, target: str) -> Box:
    """Between "xyxy" (two corners), "xywh" (a corner and the size) and "cxcywh" (centre, size)."""
    if source == "xywh":
        x, y, width, height = box
        box = x, y, x + width, y + height
    elif source == "cxcywh":
        box = centre_to_corners(box)
    if target == "xywh":
        x1, y1, x2, y2 = box
        return x1, y1, x2 - x1, y2 - y1
    return corners_to_centre(box) if target == "cxcywh" else box


def box_convert(boxes: Sequence[Box], source: str, target: str) -> list[list[Real]]:
    """Every box in the format `target`: see `convert_box`."""
    return [list(convert_box(box, source, target)) for box in exact(boxes)]


def clip_box(box: Box, height: Real, width: Real) -> Box:
    x1, y1, x2, y2 = box
    return clamp(x1, 0, width), clamp(y1, 0, height), clamp(x2, 0, width), clamp(y2, 0, height)


def clip_boxes(
    boxes: Sequence[Box], image_size: Sequence[int], *, pixel_offset: int = 0
) -> list[list[Real]]:
    """Every box cut to an image of (height, width). With `pixel_offset` 1, to its last pixel."""
    height, width = (side - pixel_offset for side in exact(image_size))
    return [list(clip_box(box, height, width)) for box in exact(boxes)]


def area(box: Box, pixel_offset: int = 0) -> Real:
    """With `pixel_offset` 1, corners name pixels and both ends count."""
    x1, y1, x2, y2 = box
    return (x2 - x1 + pixel_offset) * (y2 - y1 + pixel_offset)


def intersection_area(a: Box, b: Box, pixel_offset: int = 0) -> Real:
    width = minimum(a[2], b[2]) - maximum(a[0], b[0]) + pixel_offset
    height = minimum(a[3], b[3]) - maximum(a[1], b[1]) + pixel_offset
    return maximum(width, 0) * maximum(height, 0)


def union_area(a: Box, b: Box, pixel_offset: int = 0) -> Real:
    return area(a, pixel_offset) + area(b, pixel_offset) - intersection_area(a, b, pixel_offset)


def iou(a: Box, b: Box, pixel_offset: int = 0, eps: Real = 0, empty_pair: Real = 0) -> Real:
    """IoU = |A n B| / |A u B|, or `empty_pair` where that is 0/0."""
    shared = intersection_area(a, b, pixel_offset)
    joint = area(a, pixel_offset) + area(b, pixel_offset) - shared + eps
    return empty_pair if joint == 0 else shared / joint


def box_iou(
    boxes1: Sequence[Box],
    boxes2: Sequence[Box],
    *,
    pixel_offset: int = 0,
    eps: Real = 0,
    empty_pair: Real = 0,
) -> list[list[Real]]:
    """The IoU of every box of `boxes1` (rows) with every box of `boxes2` (columns)."""
    rows, columns = exact(boxes1), exact(boxes2)
    return [[iou(a, b, pixel_offset, exact(eps), empty_pair) for b in columns] for a in rows]
