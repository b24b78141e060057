"""Pairwise intersection over union."""

import torch

from detspec.implementations._checks import check_shapes
from detspec.implementations._dtypes import widened

__all__ = ["box_iou"]


def box_iou(boxes1: torch.Tensor, boxes2: torch.Tensor) -> torch.Tensor:
    """The (N, M) IoU of two sets of corner boxes. Two boxes without area have IoU 0."""
    check_shapes(boxes1=(boxes1, ("N", 4)), boxes2=(boxes2, ("M", 4)))
    a, b = widened(boxes1[:, None], boxes2[None])
    sides = torch.minimum(a[..., 2:], b[..., 2:]) - torch.maximum(a[..., :2], b[..., :2])
    shared = sides.clamp(min=0).prod(-1)
    joint = (a[..., 2:] - a[..., :2]).prod(-1) + (b[..., 2:] - b[..., :2]).prod(-1) - shared
    return shared / joint.masked_fill(joint == 0, 1)
