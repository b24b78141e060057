"""What the losses have in common."""

import torch

from detspec.implementations._checks import check_choice


def reduced(losses: torch.Tensor, reduction: str) -> torch.Tensor:
    """The mean of no losses is 0."""
    check_choice("reduction", reduction, ("none", "mean", "sum"))
    if reduction == "none":
        return losses
    return losses.mean() if reduction == "mean" and losses.numel() else losses.sum()


def checked_labels(labels: torch.Tensor, low: int, classes: int) -> torch.Tensor:
    """As int64. This waits for the device, where a label out of range would end the process."""
    if labels.dtype != torch.int64:
        if labels.is_floating_point():
            raise TypeError(f"labels must be integers, not {labels.dtype}")
        labels = labels.long()
    if labels.numel():
        least, most = labels.aminmax()
        if least.item() < low or most.item() >= classes:
            raise ValueError(f"labels must be from {low} to {classes - 1}")
    return labels
