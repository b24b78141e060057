"""The losses of masks. Results are float64 if an input is, and otherwise float32."""

import torch
import torch.nn.functional as F

from detspec.implementations._checks import check_range, check_shapes
from detspec.implementations._dtypes import widened
from detspec.implementations.losses._shared import checked_labels, reduced

__all__ = ["dice_loss", "mask_loss"]


def dice_loss(
    logits: torch.Tensor,
    targets: torch.Tensor,
    reduction: str = "none",
    *,
    smoothing: float = 0,
    squared: bool = False,
) -> torch.Tensor:
    """1 - the soft Dice of each (H, W) mask of logits.

    Without smoothing, an empty target has loss 1 and no gradient. An infinite logit is a
    probability of 0 or 1. A NaN makes the loss of its own mask NaN.
    """
    check_shapes(logits=(logits, ("N", "H", "W")), targets=(targets, ("N", "H", "W")))
    check_range("smoothing", smoothing, 0)
    logits, targets = widened(logits.flatten(1), targets.flatten(1))
    p, area = logits.sigmoid(), targets.sum(1)
    sizes = (p.square() if squared else p).sum(1) + area + smoothing
    # The quotient is then 0 whatever the divisor, which may be too small to differentiate by.
    sizes = torch.where(area + smoothing == 0, 1, sizes)
    return reduced(1 - (2 * (p * targets).sum(1) + smoothing) / sizes, reduction)


def mask_loss(logits: torch.Tensor, labels: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    """Mask R-CNN's loss: the mean BCE of each region's mask for its own class, or 0 without any.

    It is not finite if a logit of such a mask is not. The other masks may hold anything.
    """
    check_shapes(
        logits=(logits, ("K", "C", "H", "W")),
        labels=(labels, ("K",)),
        targets=(targets, ("K", "H", "W")),
    )
    labels = checked_labels(labels, 0, logits.shape[1])
    own = logits[torch.arange(labels.shape[0], device=labels.device), labels]
    own, targets = widened(own, targets)
    reduction = "mean" if own.numel() else "sum"
    return F.binary_cross_entropy_with_logits(own, targets, reduction=reduction)
