"""YOLOv2's choice of anchors."""

import torch

from detspec.implementations._checks import check_count, check_range, check_shapes
from detspec.implementations._dtypes import widened

__all__ = ["cluster_anchors"]


def cluster_anchors(
    sizes: torch.Tensor, anchors: torch.Tensor, rounds: int = 1
) -> tuple[torch.Tensor, torch.Tensor]:
    """k-means on (width, height) rows with 1 - IoU as the distance, starting from `anchors`.

    Returns the last round's anchor for each size, and each anchor moved to the mean of its sizes;
    one without any stays. The anchors are float32, or float64 if an input is. An IoU of NaN counts
    as 0, so a size that is NaN or infinite joins anchor 0, and spoils that mean and no other.
    """
    check_shapes(sizes=(sizes, ("N", 2)), anchors=(anchors, ("K", 2)))
    check_range("the number of anchors", len(anchors), 1)
    check_range("rounds", check_count("rounds", rounds), 1)
    sizes, anchors = widened(sizes, anchors)
    clusters = torch.arange(len(anchors), device=anchors.device)[:, None]
    for _ in range(rounds):
        shared = torch.minimum(sizes[:, None], anchors).prod(dim=2)
        ious = shared / (sizes.prod(dim=1, keepdim=True) + anchors.prod(dim=1) - shared)
        nearest = ious.nan_to_num().argmax(dim=1)
        members = nearest == clusters
        counts = members.sum(dim=1, keepdim=True)
        # Unlike index_add, a masked sum gives the same bits on every run on a GPU.
        totals = sizes.where(members[..., None], 0).sum(dim=1)
        anchors = torch.where(counts > 0, totals / counts, anchors)
    return nearest, anchors
