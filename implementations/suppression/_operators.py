"""NMS as PyTorch operators, for `torch.compile`. Eager calls skip them: dispatch is slow."""

import torch
from torch import Tensor

from detspec.implementations.suppression import greedy, padded


@torch.library.custom_op("detspec::nms", mutates_args=())
def keep_operator(
    boxes: Tensor,
    scores: Tensor,
    labels: Tensor | None,
    iou_threshold: float,
    max_detections: int | None,
) -> Tensor:
    return greedy.keep(boxes, scores, labels, iou_threshold, max_detections)


@keep_operator.register_fake
def _(boxes: Tensor, *_: object) -> Tensor:
    return boxes.new_empty(torch.library.get_ctx().new_dynamic_size(), dtype=torch.int64)


@torch.library.custom_op("detspec::padded_nms", mutates_args=())
def padded_operator(
    boxes: Tensor,
    scores: Tensor,
    labels: Tensor | None,
    score_threshold: float,
    iou_threshold: float,
    max_detections: int,
) -> tuple[Tensor, Tensor]:
    kept, counts = padded.padded_nms(
        boxes, scores, iou_threshold, max_detections, idxs=labels, score_threshold=score_threshold
    )
    return kept, counts.clone()  # an operator's result must start its own storage


@padded_operator.register_fake
def _(boxes: Tensor, *arguments: int) -> tuple[Tensor, Tensor]:
    kept = boxes.new_empty((boxes.shape[0], arguments[-1]), dtype=torch.int64)
    return kept, kept.new_empty(boxes.shape[0])
