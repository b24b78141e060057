"""MONAI's focal and Dice losses."""

from typing import Any

from detspec.libraries import TORCH, Adapter
from detspec.libraries.monai import make_importable


def focal_loss(logits: Any, targets: Any, alpha: float, gamma: float) -> Any:
    make_importable()
    from monai.losses import FocalLoss

    return FocalLoss(gamma=gamma, alpha=alpha, reduction="none")(logits, targets)


def dice_loss(logits: Any, targets: Any) -> Any:
    make_importable()
    from monai.losses import DiceLoss

    return DiceLoss(sigmoid=True, reduction="none")(logits[:, None], targets[:, None]).flatten()


ADAPTERS = (
    Adapter("focal_loss", "monai.losses.FocalLoss", focal_loss, TORCH),
    Adapter("dice_loss", "monai.losses.DiceLoss", dice_loss, TORCH),
)
CONVENTIONS = {
    "focal_loss": {"alpha_off": "negative"},
    "dice_loss": {"smoothing": 0, "squared": False},
}
