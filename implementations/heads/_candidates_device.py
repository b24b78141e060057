"""The score filter in PyTorch, for CUDA and other devices."""

import torch
from torch import Tensor


def passing(
    scores: Tensor, floor: float, multi_label: bool, levels: list[int], most: int | None
) -> tuple[Tensor, ...]:
    if multi_label:
        images, anchors, labels = found = torch.nonzero(scores >= floor, as_tuple=True)
    else:
        best, labels = scores.max(2)
        images, anchors = torch.nonzero(best >= floor, as_tuple=True)
        found = images, anchors, labels[images, anchors]
    if most is None or len(images) <= most:
        return found
    ends = anchors.new_tensor(levels).cumsum(0)
    pools = images * len(levels) + torch.bucketize(anchors.contiguous(), ends, right=True)
    rows = torch.nonzero(best_of_pools(scores[found], pools, most))[:, 0]
    return tuple(column[rows] for column in found)


def best_of_pools(scores: Tensor, pools: Tensor, most: int) -> Tensor:
    # A radix sort goes by bits. Adding 0 leaves only one zero.
    order = torch.argsort(scores + 0.0, descending=True, stable=True)
    pools, within = torch.sort(pools[order], stable=True)
    rank = torch.arange(len(pools), device=pools.device) - torch.searchsorted(pools, pools)
    return torch.empty_like(order).scatter_(0, order[within], rank) < most
