"""The losses of classes, objectness and boxes.

Results are float64 if an input is, and otherwise float32. Values and gradients are finite for
every finite logit. A NaN makes the losses that depend on it NaN, and no others. An infinite input
makes them infinite or NaN, except that a logit of -inf only rules its class out of a softmax.
"""

import torch
import torch.nn.functional as F

from detspec.implementations._checks import check_choice, check_range, check_shapes
from detspec.implementations._dtypes import widened
from detspec.implementations.anchors._labels import BACKGROUND, IGNORED
from detspec.implementations.losses._shared import checked_labels, reduced

__all__ = [
    "cross_entropy",
    "detection_loss",
    "normalised_focal_loss",
    "objectness_loss",
    "sigmoid_focal_loss",
    "smooth_l1_loss",
]


def _alike(**arguments: torch.Tensor) -> list[torch.Tensor]:
    """Widened, once they are known to have one shape and one device."""
    shape = tuple(getattr(next(iter(arguments.values())), "shape", ()))
    check_shapes(**{name: (tensor, shape) for name, tensor in arguments.items()})
    return widened(*arguments.values())


def sigmoid_focal_loss(
    inputs: torch.Tensor,
    targets: torch.Tensor,
    alpha: float = 0.25,
    gamma: float = 2,
    reduction: str = "none",
) -> torch.Tensor:
    """The focal loss of logits of any shape. An `alpha` of -1 weighs both kinds of target by 1."""
    if alpha != -1:
        check_range("alpha", alpha, 0, 1)
    check_range("gamma", gamma, 0)
    logits, targets = _alike(inputs=inputs, targets=targets)
    # 1 - p_t, without the cancellation of 1 - p.
    miss = torch.lerp(logits.sigmoid(), logits.neg().sigmoid_(), targets)
    if gamma < 1:  # such a power has no finite slope at 0
        miss = miss.clamp(min=torch.finfo(miss.dtype).tiny)
    losses = miss.pow(gamma) * _binary_entropy(logits, targets)
    if alpha != -1:
        losses = losses * (targets * alpha).add_(1 - targets, alpha=1 - alpha)
    return reduced(losses, reduction)


def _binary_entropy(logits: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    return F.binary_cross_entropy_with_logits(logits, targets, reduction="none")


def normalised_focal_loss(
    logits: torch.Tensor,
    labels: torch.Tensor,
    alpha: float = 0.25,
    gamma: float = 2,
    *,
    normaliser: str = "image",
) -> torch.Tensor:
    """RetinaNet's class loss of (B, N, C) logits. Label -1 is background, and -2 is ignored.

    The sum is divided by the positive anchors of each "image", or of the whole "batch".
    """
    check_shapes(logits=(logits, ("B", "N", "C")), labels=(labels, ("B", "N")))
    labels = checked_labels(labels, IGNORED, logits.shape[-1])
    check_choice("normaliser", normaliser, ("image", "batch"))
    (logits,) = widened(logits)
    counted, positive = labels != IGNORED, labels >= 0
    targets = torch.zeros_like(logits)
    targets[positive, labels[positive]] = 1
    if not counted.all():
        logits = torch.where(counted[..., None], logits, 0)
    losses = sigmoid_focal_loss(logits, targets, alpha, gamma)
    sums, positives = (losses.sum(2) * counted).sum(1), positive.sum(1)
    if normaliser == "batch":
        return sums.sum() / positives.sum().clamp(min=1)
    return reduced(sums / positives.clamp(min=1), "mean")


def smooth_l1_loss(
    predictions: torch.Tensor, targets: torch.Tensor, beta: float = 1, reduction: str = "none"
) -> torch.Tensor:
    """The smooth L1 loss of each element. With `beta` 0 it is the L1 loss."""
    check_range("beta", beta, 0)
    predictions, targets = _alike(predictions=predictions, targets=targets)
    return reduced(F.smooth_l1_loss(predictions, targets, reduction="none", beta=beta), reduction)


def cross_entropy(
    logits: torch.Tensor, labels: torch.Tensor, reduction: str = "none"
) -> torch.Tensor:
    """The softmax cross-entropy of each row of (N, C) logits with its label."""
    check_shapes(logits=(logits, ("N", "C")), labels=(labels, ("N",)))
    labels = checked_labels(labels, 0, logits.shape[1])
    return reduced(F.cross_entropy(widened(logits)[0], labels, reduction="none"), reduction)


def objectness_loss(
    logits: torch.Tensor,
    ious: torch.Tensor,
    positive: torch.Tensor,
    reduction: str = "none",
    *,
    target: str = "one",
) -> torch.Tensor:
    """BCE against 0 on background, and "one" or the "iou" on positives. `ious` gets no gradient."""
    check_choice("target", target, ("one", "iou"))
    logits, ious, positive = _alike(logits=logits, ious=ious, positive=positive)
    targets = torch.where(positive != 0, ious.detach(), 0) if target == "iou" else positive
    return reduced(_binary_entropy(logits, targets), reduction)


def detection_loss(
    predictions: torch.Tensor,
    labels: torch.Tensor,
    target_offsets: torch.Tensor,
    lambda_coord: float = 5,
    lambda_noobj: float = 0.5,
    *,
    normaliser: str = "none",
) -> torch.Tensor:
    """The weighted sum of the box, objectness and class losses. Label -1 is background.

    A prediction is four offsets, the objectness logit and a logit for each class. The sum may be
    divided by the number of "positives" or of "predictions".
    """
    check_shapes(
        predictions=(predictions, ("N", "K")),
        labels=(labels, ("N",)),
        target_offsets=(target_offsets, ("N", 4)),
    )
    check_range("the width of predictions", predictions.shape[1], 6)
    labels = checked_labels(labels, BACKGROUND, predictions.shape[1] - 5)
    check_range("lambda_coord", lambda_coord, 0)
    check_range("lambda_noobj", lambda_noobj, 0)
    check_choice("normaliser", normaliser, ("none", "positives", "predictions"))
    predictions, target_offsets = widened(predictions, target_offsets)
    positive = labels != BACKGROUND
    chosen = predictions[positive]
    objectness = _binary_entropy(predictions[:, 4], positive.to(predictions.dtype))
    loss = (
        lambda_coord * smooth_l1_loss(chosen[:, :4], target_offsets[positive], reduction="sum")
        + torch.where(positive, objectness, lambda_noobj * objectness).sum()
        + cross_entropy(chosen[:, 5:], labels[positive], "sum")
    )
    divisor = {"none": 1, "positives": len(chosen), "predictions": len(labels)}[normaliser]
    return loss / max(divisor, 1)
