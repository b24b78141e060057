"""Reading detections. Standalone tests embed these functions, so they use only NumPy."""

from collections.abc import Callable
from typing import Any

import numpy as np

from detspec.spec.core.domain import Case
from detspec.spec.core.dtypes import Array
from detspec.spec.core.outputs import Returns, as_array, read_array


def read_detections(output: Any, images: int) -> list[Array]:
    """Per image, rows of x1, y1, x2, y2, score, label."""
    tables = []
    for image in output:
        if hasattr(image, "keys"):
            image = [image.get(key) for key in ("boxes", "scores", "labels")]
        if isinstance(image, list | tuple) and len(image) == 3 and as_array(image[0]).shape != (6,):
            count = len(image[1])
            boxes = read_array(image[0], (count, 4))
            columns = [read_array(part, (count,)).astype(boxes.dtype) for part in image[1:]]
            image = np.column_stack([boxes, *columns])
        tables.append(read_array(image, (len(image), 6)))
    if len(tables) != images:
        raise ValueError(f"expected the detections of {images} images, got {len(tables)}")
    return tables


def read_proposals(output: Any, images: int) -> list[Array]:
    """As detections that are all of class 0."""
    return read_detections([(b, s, np.zeros(len(s))) for b, s in output], images)


def contains(table: Array, *wanted: tuple[list[float], list[float]]) -> bool:
    """Whether each wanted detection, given as (values, tolerances), has a row of its own."""
    free = np.ones(len(table), bool)
    for values, tolerances in wanted:
        rows = np.flatnonzero(free & (abs(table - np.array(values)) <= tolerances).all(axis=1))
        if len(rows) == 0:
            return False
        free[rows[0]] = False
    return True


def detections(images: Callable[[Case], int]) -> Returns:
    description = (
        "per image, (boxes, scores, labels), a dict with those keys, "
        "or rows of x1, y1, x2, y2, score, label"
    )
    return Returns(description, read_detections, lambda case: {"images": images(case)})
