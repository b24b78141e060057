"""ultralytics' focal loss."""

from typing import Any

from detspec.libraries import Adapter, stay_offline
from detspec.subjects import Settings


def focal_loss(logits: Any, targets: Any, alpha: float, gamma: float) -> Any:
    stay_offline()
    import torch
    from ultralytics.utils.loss import FocalLoss

    # It returns one number, so each element is a batch of its own.
    losses = torch.vmap(FocalLoss(gamma, alpha))(
        logits.reshape(-1, 1, 1), targets.reshape(-1, 1, 1)
    )
    return losses.reshape(logits.shape)


ADAPTERS = (
    Adapter(
        "focal_loss",
        "ultralytics.utils.loss.FocalLoss",
        focal_loss,
        Settings(arrays="torch", domain={"min_anchors": 1}),
    ),
)
CONVENTIONS = {"focal_loss": {"alpha_off": "zero"}}
