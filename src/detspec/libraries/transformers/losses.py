"""transformers' focal and Dice losses.

Each returns one number, so every element or mask is given to it as a batch of its own.
"""

from typing import Any

from detspec.libraries import Adapter
from detspec.subjects import Settings


def sigmoid_focal_loss(logits: Any, targets: Any, alpha: float, gamma: float) -> Any:
    import torch
    from transformers.loss import loss_for_object_detection

    each = torch.vmap(loss_for_object_detection.sigmoid_focal_loss)
    batches = logits.reshape(-1, 1, 1), targets.reshape(-1, 1, 1)
    return each(*batches, num_boxes=1, alpha=alpha, gamma=gamma).reshape(logits.shape)


def dice_loss(logits: Any, targets: Any) -> Any:
    import torch
    from transformers.loss import loss_for_object_detection

    each = torch.vmap(loss_for_object_detection.dice_loss)
    return each(logits[:, None], targets.flatten(1)[:, None], num_boxes=1)


_HOME = "transformers.loss.loss_for_object_detection"

ADAPTERS = (
    Adapter(
        "focal_loss",
        f"{_HOME}.sigmoid_focal_loss",
        sigmoid_focal_loss,
        Settings(arrays="torch", domain={"min_anchors": 1}),
    ),
    Adapter(
        "dice_loss",
        f"{_HOME}.dice_loss",
        dice_loss,
        Settings(arrays="torch", domain={"min_masks": 1}, conventions={"smoothing": 1}),
    ),
)
CONVENTIONS = {
    "focal_loss": {"alpha_off": "negative"},
    "dice_loss": {"smoothing": 1, "squared": False},
}
