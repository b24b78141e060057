"""Choosing the anchors that a loss is taken over."""

import torch

from detspec.implementations._checks import check_count, check_range, check_shapes

__all__ = ["hard_negatives", "sample_anchors"]

_MOST_SORTED = 1000


def sample_anchors(
    labels: torch.Tensor,
    batch_size_per_image: int,
    positive_fraction: float,
    generator: torch.Generator | None = None,
) -> tuple[torch.Tensor, torch.Tensor]:
    """The indices of a uniform sample of positives (label 1 or more) and of negatives (label 0).

    Positives take up to their fraction of the batch, and negatives what is left. Any other label,
    NaN included, is ignored. `generator` must be on the labels' device.
    """
    check_shapes(labels=(labels, ("anchors",)))
    check_count("batch_size_per_image", batch_size_per_image)
    check_range("positive_fraction", positive_fraction, 0, 1)

    def draw(members: torch.Tensor, count: int) -> torch.Tensor:
        (indices,) = torch.where(members)
        order = torch.randperm(indices.shape[0], generator=generator, device=labels.device)
        return indices.index_select(0, order[:count])

    positives = draw(labels >= 1, int(batch_size_per_image * positive_fraction))
    return positives, draw(labels == 0, batch_size_per_image - len(positives))


def hard_negatives(
    losses: torch.Tensor, labels: torch.Tensor, neg_to_pos_ratio: int = 3
) -> torch.Tensor:
    """The indices of the negatives (label 0) with the highest losses, the hardest first.

    There are `neg_to_pos_ratio` for each positive (label 1 or more), as far as they go. Of equal
    losses the first wins. NaN is harder than infinity, so that a broken loss is not hidden.
    """
    check_shapes(losses=(losses, ("anchors",)), labels=(labels, ("anchors",)))
    check_count("neg_to_pos_ratio", neg_to_pos_ratio)
    (negatives,) = torch.where(labels == 0)
    count = neg_to_pos_ratio * int((labels >= 1).count_nonzero())
    own = losses.detach().index_select(0, negatives)
    if 0 < count < own.shape[0] / 4 and own.shape[0] > _MOST_SORTED and own.is_floating_point():
        # topk leaves the order of ties open, so it only says which losses are too low.
        contenders = ~(own < own.topk(count).values[-1])
        negatives, own = negatives[contenders], own[contenders]
    return negatives.index_select(0, own.argsort(descending=True, stable=True)[:count])
