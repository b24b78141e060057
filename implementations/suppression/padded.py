"""NMS of a whole batch, with outputs whose shapes do not depend on the data."""

import math

import torch
from torch import Tensor

from detspec.implementations import _arrays
from detspec.implementations._arrays import for_kernel
from detspec.implementations._checks import check_count, check_range, check_shapes
from detspec.implementations.suppression import greedy

__all__ = ["padded_nms"]


def padded_nms(
    boxes: Tensor,
    scores: Tensor,
    iou_threshold: float,
    max_detections: int,
    *,
    idxs: Tensor | None = None,
    score_threshold: float = -math.inf,
) -> tuple[Tensor, Tensor]:
    """`nms` of each image of boxes (B, N, 4) and scores (B, N), or with `idxs`, `batched_nms`.

    Returns the kept indices (B, max_detections), padded with -1, and their counts (B,). Only
    scores above `score_threshold` take part, so -inf or NaN pads an image that has fewer boxes.
    On CUDA the host never waits for the device.
    """
    if _arrays.compiling():
        from detspec.implementations.suppression._operators import padded_operator

        kept, counts = padded_operator(
            boxes, scores, idxs, score_threshold, iou_threshold, max_detections
        )
        return kept, counts
    given = {} if idxs is None else {"idxs": (idxs, ("B", "N"))}
    check_shapes(boxes=(boxes, ("B", "N", 4)), scores=(scores, ("B", "N")), **given)
    check_range("score_threshold", score_threshold, -math.inf)
    width = check_count("max_detections", max_detections)
    box_type, score_type, limit = greedy.arithmetic(boxes.dtype, scores.dtype, float(iou_threshold))
    cap = greedy.capped(scores.shape[1], width)
    own_type = getattr(torch, _arrays.working_type("scores", scores.dtype))
    present = scores.to(own_type) > score_threshold
    if cap == 0 or len(scores) == 0:
        kept = torch.full((len(scores), width), -1, device=scores.device)
        return kept, kept.new_zeros(len(scores))
    if _arrays.on_cuda(boxes):
        from detspec.implementations.suppression._greedy_cuda import keep_padded

        tensors = for_kernel(boxes, box_type), for_kernel(scores, score_type), greedy.classes(idxs)
        kept, counts = keep_padded(*tensors, present, limit, cap)
        kept = kept.where(_filled(counts, cap), -1)
        return torch.nn.functional.pad(kept, (0, width - cap), value=-1), counts

    (rows,) = torch.nonzero(present.flatten(), as_tuple=True)
    corners, values = boxes.flatten(0, 1).index_select(0, rows), scores.take(rows)
    labels = None if idxs is None else idxs.take(rows)
    sizes = present.sum(1).tolist()
    found, sizes = greedy.keep_by_image(corners, values, labels, sizes, iou_threshold, cap)
    counts = rows.new_tensor(sizes)
    kept = rows.new_full((len(scores), width), -1)
    return kept.masked_scatter_(_filled(counts, width), rows[found] % scores.shape[1]), counts


def _filled(counts: Tensor, width: int) -> Tensor:
    return torch.arange(width, device=counts.device) < counts[:, None]
