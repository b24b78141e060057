"""What the losses have in common."""

import torch

from detspec.implementations._checks import check_choice


def reduced(losses: torch.Tensor, reduction: str) -> torch.Tensor:
    """The mean of no losses is 0."""
    check_choice("reduction", reduction, ("none", "mean", "sum"))
    if reduction == "none":
        return losses
    return losses.sum() / (max(losses.numel(), 1) if reduction == "mean" else 1)


def check_labels(labels: torch.Tensor, low: int, classes: int) -> None:
    """This waits for the device, where a label out of range would end the process."""
    if labels.is_floating_point():
        raise TypeError(f"labels must be integers, not {labels.dtype}")
    if ((labels.long() < low) | (labels.long() >= classes)).any():
        raise ValueError(f"labels must be from {low} to {classes - 1}")
