"""How the generations of YOLO turn a grid of numbers into boxes and scores.

Each decoder returns corner boxes (B, N, 4) and scores (B, N, C), as `postprocess` takes them.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import product
from typing import Any, Literal

from detspec.reference.boxes import Box, centre_to_corners, iou
from detspec.reference.heads import Detections, Matrix, Selection, select, sigmoid, softmax
from detspec.reference.heads.anchored import box_around
from detspec.reference.numbers import Real, exact, exp

__all__ = [
    "nms_free_postprocess",
    "yolov1_cells",
    "yolov1_decode",
    "yolov1_responsibility",
    "yolov3_decode",
    "yolov8_decode",
]

type Cell = Sequence[Real]
"""A row and a column."""
type Prediction = tuple[Box, list[Real]]
"""A box and its score in each class."""
type Decoded = tuple[list[list[Box]], list[list[list[Real]]]]

EVERY_CLASS = Selection(multi_label=True)


def _gathered(images: Iterable[list[Prediction]]) -> Decoded:
    images = list(images)
    return (
        [[box for box, _ in image] for image in images],
        [[scores for _, scores in image] for image in images],
    )


def _cells(rows: Sequence[Sequence[Any]]) -> list[tuple[int, int]]:
    return list(product(range(len(rows)), range(len(rows[0]))))


def _runs(values: Sequence[Any], count: int) -> list[Sequence[Any]]:
    length = len(values) // count
    return [values[start : start + length] for start in range(0, len(values), length)]


def grid_position(box: Box, image_size: Sequence[Real], grid_size: Sequence[Real]) -> Cell:
    """Where the box's centre lies, in cells."""
    (x1, y1, x2, y2), (height, width), (rows, columns) = box, image_size, grid_size
    return (y1 + y2) / 2 / height * rows, (x1 + x2) / 2 / width * columns


def yolov1_cells(
    boxes: Sequence[Box], image_size: Sequence[int], grid_size: Sequence[int]
) -> list[tuple[int, int]]:
    """The (row, column) that is responsible for each box: the cell that holds its centre."""
    positions = (grid_position(box, exact(image_size), exact(grid_size)) for box in exact(boxes))
    return [(math.floor(row), math.floor(column)) for row, column in positions]


def yolov1_responsibility(
    objects: Sequence[Box], predicted: Sequence[Sequence[Sequence[Box]]], image_size: Sequence[int]
) -> list[tuple[int, int, int] | None]:
    """The (row, column, predictor) that learns each object, given the boxes (H, W, K, 4).

    In turn, each object takes the free predictor of its cell that overlaps it most, if one is left.
    """
    objects, predicted = exact(objects), exact(predicted)
    cells = yolov1_cells(objects, image_size, (len(predicted), len(predicted[0])))
    taken: list[tuple[int, int, int] | None] = []
    for box, (row, column) in zip(objects, cells, strict=True):
        free = {
            (row, column, predictor): iou(box, guess)
            for predictor, guess in enumerate(predicted[row][column])
            if (row, column, predictor) not in taken
        }
        taken.append(max(free, key=free.__getitem__, default=None))
    return taken


def yolov1_prediction(
    values: Sequence[Real],
    classes: Sequence[Real],
    cell: Cell,
    grid_size: Sequence[Real],
    image_size: Sequence[Real],
    sizes: str,
) -> Prediction:
    """The centre is a share of the cell, and each side a share of the image or the root of one."""
    (x, y, w, h, confidence), (row, column) = values, cell
    (rows, columns), (height, width) = grid_size, image_size
    w, h = (w * w, h * h) if sizes == "sqrt" else (w, h)
    centre = (column + x) / columns * width, (row + y) / rows * height
    return centre_to_corners((*centre, w * width, h * height)), [confidence * p for p in classes]


def yolov1_decode(
    prediction: Sequence[Sequence[Matrix]],
    boxes_per_cell: int,
    image_size: Sequence[int],
    *,
    sizes: Literal["sqrt", "plain"] = "sqrt",
) -> Decoded:
    """(B, H, W, 5 K + C): K times x, y, w, h, confidence, then the cell's class probabilities."""

    def image(grid: Sequence[Matrix]) -> list[Prediction]:
        frame, split = ((len(grid), len(grid[0])), exact(image_size)), 5 * boxes_per_cell
        return [
            yolov1_prediction(values, grid[row][column][split:], (row, column), *frame, sizes)
            for row, column in _cells(grid)
            for values in _runs(grid[row][column][:split], boxes_per_cell)
        ]

    return _gathered(map(image, exact(prediction)))


def yolov3_prediction(
    logits: Sequence[Real],
    cell: Cell,
    anchor: Sequence[Real],
    stride: Real,
    scoring: str,
    coder: str,
) -> Prediction:
    (t_x, t_y, t_w, t_h, objectness, *classes), (row, column) = logits, cell
    if coder == "exp":
        x, y, w, h = sigmoid(t_x), sigmoid(t_y), exp(t_w), exp(t_h)
    else:
        x, y = ((4 * sigmoid(t) - 1) / 2 for t in (t_x, t_y))
        w, h = (4 * sigmoid(t) * sigmoid(t) for t in (t_w, t_h))
    box = (column + x) * stride, (row + y) * stride, w * anchor[0], h * anchor[1]
    given_an_object = softmax(classes) if scoring == "softmax" else map(sigmoid, classes)
    confidence = sigmoid(objectness)
    return centre_to_corners(box), [confidence * p for p in given_an_object]


def yolov3_decode(
    prediction: Sequence[Sequence[Matrix]],
    anchors: Matrix,
    stride: int,
    *,
    scoring: Literal["sigmoid", "softmax"] = "sigmoid",
    coder: Literal["exp", "squared"] = "exp",
    box_order: Literal["anchor", "cell"] = "anchor",
) -> Decoded:
    """(B, A (5 + C), H, W) of one level, with A anchors as (width, height) in pixels.

    YOLOv2 has the "softmax", and YOLOv5 the "squared" coder.
    """

    def image(channels: Sequence[Matrix]) -> list[Prediction]:
        own = _runs(channels, len(anchors))
        places = list(product(range(len(anchors)), _cells(channels[0])))
        if box_order == "cell":
            places.sort(key=lambda place: place[1])
        return [
            yolov3_prediction(
                [channel[row][column] for channel in own[anchor]],
                (row, column),
                exact(anchors[anchor]),
                stride,
                scoring,
                coder,
            )
            for anchor, (row, column) in places
        ]

    return _gathered(map(image, exact(prediction)))


def expected_distance(logits: Sequence[Real]) -> Real:
    """The mean of a distribution over 0, 1, 2... cells. A single bin is the distance itself."""
    if len(logits) == 1:
        return logits[0]
    return sum(p * distance for distance, p in enumerate(softmax(logits)))


def yolov8_prediction(
    box_logits: Sequence[Real], class_logits: Sequence[Real], cell: Cell, stride: Real
) -> Prediction:
    """No anchor and no objectness: the sides lie four distances from the cell's centre."""
    row, column = cell
    distances = [expected_distance(side) * stride for side in _runs(box_logits, 4)]
    box = box_around((2 * column + 1) * stride / 2, (2 * row + 1) * stride / 2, distances)
    return box, [sigmoid(logit) for logit in class_logits]


def yolov8_decode(
    box_logits: Sequence[Sequence[Matrix]], class_logits: Sequence[Sequence[Matrix]], stride: int
) -> Decoded:
    """(B, 4 R, H, W), with R bins for left, top, right and bottom, and (B, C, H, W)."""
    return _gathered(
        [
            yolov8_prediction(
                [channel[row][column] for channel in boxes],
                [channel[row][column] for channel in classes],
                (row, column),
                exact(stride),
            )
            for row, column in _cells(boxes[0])
        ]
        for boxes, classes in zip(exact(box_logits), exact(class_logits), strict=True)
    )


def nms_free_postprocess(
    boxes: Sequence[Sequence[Box]],
    scores: Sequence[Matrix],
    score_threshold: Real,
    max_detections: int,
    *,
    cap: Literal["anchors", "as_given"] = "anchors",
    selection: Selection = EVERY_CLASS,
) -> list[Detections]:
    """YOLOv10 and YOLO26: the best (anchor, class) pairs, by default no more than anchors."""

    def image(boxes: Sequence[Box], scores: Matrix) -> Detections:
        most = min(max_detections, len(boxes)) if cap == "anchors" else max_detections
        stages = replace(selection, max_candidates=most)
        return select(boxes, scores, exact(score_threshold), None, None, stages)

    return [image(*one) for one in zip(exact(boxes), exact(scores), strict=True)]
