"""The decoders of YOLO's grids, and the selection of its NMS-free heads.

A decoder returns corner boxes (B, N, 4) and scores (B, N, C), as `postprocess` takes them: in
float32, or float64 if an input is. A NaN spoils only the numbers that are computed from it.
"""

from collections.abc import Sequence
from typing import Literal

import torch
from torch import Tensor

from detspec.implementations._arrays import untraced
from detspec.implementations._checks import check_choice, check_count, check_range, check_shapes
from detspec.implementations._dtypes import widened
from detspec.implementations.heads._candidates import Detections, above, ranked

__all__ = [
    "nms_free_postprocess",
    "yolov1_cells",
    "yolov1_decode",
    "yolov3_decode",
    "yolov8_decode",
]


def _cells(rows: int, columns: int, like: Tensor) -> Tensor:
    """(H, W, 2): each cell's column and row."""
    ys, xs = (torch.arange(n, dtype=like.dtype, device=like.device) for n in (rows, columns))
    return torch.stack(torch.meshgrid(xs, ys, indexing="xy"), dim=-1)


def _width_and_height(name: str, size: Sequence[int], like: Tensor) -> Tensor:
    if len(size) != 2 or not min(size) > 0:
        raise ValueError(f"{name} must be two positive numbers, not {size}")
    return like.new_tensor([size[1], size[0]])


def _flat(centre: Tensor, size: Tensor, scores: Tensor) -> tuple[Tensor, Tensor]:
    boxes = torch.cat([centre - size / 2, centre + size / 2], dim=-1)
    return boxes.flatten(1, -2), scores.flatten(1, -2)


def _check_runs(name: str, channels: int, runs: int, least: int) -> None:
    if runs < 1 or channels % runs or channels < runs * least:
        raise ValueError(f"{name} must have {runs} runs of at least {least} channels: {channels}")


def yolov1_cells(boxes: Tensor, image_size: Sequence[int], grid_size: Sequence[int]) -> Tensor:
    """The int64 (row, column) of the cell that holds each box's centre.

    A centre outside the image, or at infinity, gets the nearest cell; NaN gets the first.
    """
    check_shapes(boxes=(boxes, ("N", 4)))
    (boxes,) = widened(boxes)
    image = _width_and_height("image_size", image_size, boxes)
    grid = _width_and_height("grid_size", grid_size, boxes)
    position = (boxes[:, :2] + boxes[:, 2:]) * grid / (2 * image)
    return torch.minimum(position.nan_to_num().clamp(min=0), grid - 1).long().flip(1)


def yolov1_decode(
    prediction: Tensor,
    boxes_per_cell: int,
    image_size: Sequence[int],
    *,
    sizes: Literal["sqrt", "plain"] = "sqrt",
) -> tuple[Tensor, Tensor]:
    """From (B, H, W, 5 K + C), cell by cell. With "sqrt", w and h are roots of the sides."""
    check_choice("sizes", sizes, ("sqrt", "plain"))
    check_shapes(prediction=(prediction, ("B", "H", "W", "5 K + C")))
    check_range("boxes_per_cell", boxes_per_cell, 1, (prediction.shape[3] - 1) // 5)
    (prediction,), (rows, columns) = widened(prediction), prediction.shape[1:3]
    image = _width_and_height("image_size", image_size, prediction)
    boxes = torch.unflatten(prediction[..., : 5 * boxes_per_cell], 3, (boxes_per_cell, 5))
    cell_size = image / prediction.new_tensor([columns, rows])
    return _flat(
        (_cells(rows, columns, prediction)[:, :, None] + boxes[..., :2]) * cell_size,
        (boxes[..., 2:4].square() if sizes == "sqrt" else boxes[..., 2:4]) * image,
        boxes[..., 4:] * prediction[..., None, 5 * boxes_per_cell :],
    )


def yolov3_decode(
    prediction: Tensor,
    anchors: Tensor,
    stride: float,
    *,
    scoring: Literal["sigmoid", "softmax"] = "sigmoid",
    coder: Literal["exp", "squared"] = "exp",
) -> tuple[Tensor, Tensor]:
    """From one level's (B, A (5 + C), H, W) and A anchors (width, height), anchor by anchor.

    YOLOv2 has the "softmax", and YOLOv5 the "squared" coder. With "exp", a side may overflow.
    """
    check_choice("scoring", scoring, ("sigmoid", "softmax"))
    check_choice("coder", coder, ("exp", "squared"))
    check_shapes(prediction=(prediction, ("B", "A (5 + C)", "H", "W")), anchors=(anchors, ("A", 2)))
    _check_runs("prediction", prediction.shape[1], len(anchors), 6)
    check_range("stride", stride, 1)
    prediction, anchors = widened(prediction, anchors)
    logits = torch.unflatten(prediction, 1, (len(anchors), -1)).movedim(2, -1)
    shift, growth, classes = logits[..., :2].sigmoid(), logits[..., 2:4], logits[..., 5:]
    if coder == "exp":
        growth = growth.exp()
    else:
        shift, growth = 2 * shift - 0.5, (2 * growth.sigmoid()).square()
    return _flat(
        (_cells(prediction.shape[2], prediction.shape[3], prediction) + shift) * stride,
        growth * anchors[:, None, None],
        logits[..., 4:5].sigmoid()
        * (classes.softmax(-1) if scoring == "softmax" else classes.sigmoid()),
    )


def yolov8_decode(box_logits: Tensor, class_logits: Tensor, stride: float) -> tuple[Tensor, Tensor]:
    """From one level's (B, 4 R, H, W) and (B, C, H, W). With R = 1 the bins are the distances."""
    check_shapes(
        box_logits=(box_logits, ("B", "4 R", "H", "W")),
        class_logits=(class_logits, ("B", "C", "H", "W")),
    )
    _check_runs("box_logits", box_logits.shape[1], 4, 1)
    check_range("stride", stride, 1)
    box_logits, class_logits = widened(box_logits, class_logits)
    bins = torch.unflatten(box_logits, 1, (4, -1))
    if (count := bins.shape[2]) > 1:
        bins = bins.softmax(2) * torch.arange(count, device=bins.device)[:, None, None]
    distances = bins.sum(2).movedim(1, -1)
    centre = _cells(bins.shape[3], bins.shape[4], bins) + 0.5
    boxes = torch.cat([centre - distances[..., :2], centre + distances[..., 2:]], dim=-1) * stride
    return boxes.flatten(1, 2), class_logits.sigmoid().flatten(2).transpose(1, 2)


@untraced
def nms_free_postprocess(
    boxes: Tensor,
    scores: Tensor,
    score_threshold: float,
    max_detections: int,
    *,
    multi_label: bool = True,
    classes: Sequence[int] | None = None,
) -> list[Detections]:
    """Each image's best (anchor, class) pairs, but no more than it has anchors, by falling score.

    Ties, NaN and `classes` are treated as in `postprocess`.
    """
    check_shapes(boxes=(boxes, ("B", "N", 4)), scores=(scores, ("B", "N", "C")))
    most = min(check_count("max_detections", max_detections), boxes.shape[1])
    found = above(scores, score_threshold, multi_label, most, classes)
    return ranked(found, found.gather(boxes), len(boxes))
