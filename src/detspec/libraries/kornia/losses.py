"""kornia's focal and Dice losses."""

from typing import Any

from detspec.libraries import TORCH, Adapter
from detspec.subjects import Settings


def focal_loss(logits: Any, targets: Any, alpha: float, gamma: float, reduction: str) -> Any:
    from kornia.losses import binary_focal_loss_with_logits

    return binary_focal_loss_with_logits(logits, targets, alpha, gamma, reduction)


def cross_entropy(logits: Any, labels: Any) -> Any:
    """Its focal loss of exclusive classes, with neither weights nor focus."""
    from kornia import losses

    return losses.focal_loss(logits, labels, alpha=None, gamma=0).sum(dim=1)


def dice_loss(logits: Any, targets: Any) -> Any:
    """A mask is two classes, of which the background has no weight. It returns a batch's mean."""
    import torch
    from kornia import losses

    pairs, weight = torch.stack([0 * logits, logits], dim=1), logits.new_tensor([0, 1])
    each = zip(pairs[:, None], targets.long()[:, None], strict=True)
    return torch.stack([losses.dice_loss(*one, weight=weight) for one in each])


ADAPTERS = (
    Adapter(
        "focal_loss",
        "kornia.losses.binary_focal_loss_with_logits",
        focal_loss,
        Settings(arrays="torch", options=["reduction"]),
    ),
    Adapter(
        "cross_entropy",
        "kornia.losses.focal_loss(gamma=0)",
        cross_entropy,
        TORCH,
    ),
    Adapter(
        "dice_loss",
        "kornia.losses.dice_loss",
        dice_loss,
        Settings(arrays="torch", domain={"min_masks": 1}),
    ),
)
CONVENTIONS: dict[str, dict[str, object]] = {
    "focal_loss": {"alpha_off": "negative"},
    "cross_entropy": {},
    "dice_loss": {"smoothing": 0, "squared": False},
}
