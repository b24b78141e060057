"""torchvision's losses, and those of torch that its detectors use."""

from types import SimpleNamespace
from typing import Any

from detspec.libraries import TORCH, Adapter
from detspec.subjects import Settings


def sigmoid_focal_loss(
    logits: Any, targets: Any, alpha: float, gamma: float, reduction: str = "none"
) -> Any:
    import torchvision

    return torchvision.ops.sigmoid_focal_loss(logits, targets, alpha, gamma, reduction)


def retinanet_class_loss(logits: Any, labels: Any, alpha: float, gamma: float) -> Any:
    import torch
    from torchvision.models.detection.retinanet import RetinaNetClassificationHead

    # With one object for each class, an anchor's label is also the index of its object.
    objects = [{"labels": torch.arange(logits.shape[-1], device=logits.device)}] * len(logits)
    head = SimpleNamespace(BETWEEN_THRESHOLDS=-2)  # the loss needs none of the head's layers
    return RetinaNetClassificationHead.compute_loss(head, objects, {"cls_logits": logits}, labels)


def smooth_l1_loss(predictions: Any, targets: Any, beta: float, reduction: str = "none") -> Any:
    import torch

    return torch.nn.functional.smooth_l1_loss(predictions, targets, reduction=reduction, beta=beta)


def cross_entropy(logits: Any, labels: Any, reduction: str = "none") -> Any:
    import torch

    return torch.nn.functional.cross_entropy(logits, labels, reduction=reduction)


def maskrcnn_loss(logits: Any, labels: Any, targets: Any) -> Any:
    import torch
    from torchvision.models.detection import roi_heads

    # It samples each target inside a proposal. This one puts a sample on every pixel.
    count, side = len(labels), logits.shape[-1]
    proposals = torch.tensor([-0.5, -0.5, side - 0.5, side - 0.5]).to(logits).repeat(count, 1)
    objects = torch.arange(count, device=logits.device)
    return roi_heads.maskrcnn_loss(logits, [proposals], [targets], [labels], [objects])


_REDUCING = Settings(arrays="torch", options=["reduction"])
_FIXED_PARAMETERS = {"min_alpha": 0.25, "max_alpha": 0.25, "min_gamma": 2, "max_gamma": 2}

ADAPTERS = (
    Adapter("focal_loss", "torchvision.ops.sigmoid_focal_loss", sigmoid_focal_loss, _REDUCING),
    Adapter(
        "normalised_focal_loss",
        "torchvision.models.detection.retinanet.RetinaNetClassificationHead.compute_loss",
        retinanet_class_loss,
        Settings(arrays="torch", domain=_FIXED_PARAMETERS),
    ),
    Adapter("smooth_l1_loss", "torch.nn.functional.smooth_l1_loss", smooth_l1_loss, _REDUCING),
    Adapter("cross_entropy", "torch.nn.functional.cross_entropy", cross_entropy, _REDUCING),
    Adapter(
        "mask_loss", "torchvision.models.detection.roi_heads.maskrcnn_loss", maskrcnn_loss, TORCH
    ),
)
CONVENTIONS: dict[str, dict[str, object]] = {
    "focal_loss": {"alpha_off": "negative"},
    "normalised_focal_loss": {"normaliser": "image"},
    "smooth_l1_loss": {},
    "cross_entropy": {},
    "mask_loss": {},
}
