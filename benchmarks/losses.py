"""Losses beside torch's and torchvision's, alone and with their gradients."""

from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torchvision.models.detection.retinanet import RetinaNetClassificationHead
from torchvision.ops import sigmoid_focal_loss

from benchmarks.duels import duel, integers, normal
from detspec import implementations as ours

_CLASSES = 80


def _bits(*shape: int) -> Any:
    return (integers(0, 20, *shape) == 0).astype(np.float32)


def _retinanet(logits: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    objects = [{"labels": torch.arange(_CLASSES, device=logits.device)}] * len(logits)
    head = SimpleNamespace(BETWEEN_THRESHOLDS=-2)
    return RetinaNetClassificationHead.compute_loss(head, objects, {"cls_logits": logits}, labels)


def _mask_rcnn(logits: torch.Tensor, labels: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    own = logits[torch.arange(len(labels), device=labels.device), labels]
    return F.binary_cross_entropy_with_logits(own, targets)


def _races(rows: int, passes: str) -> dict[str, Any]:
    race, masks = partial(duel, passes=passes), rows // 100 + 1
    return {
        **{
            f"focal{name}": race(
                ours.sigmoid_focal_loss,
                sigmoid_focal_loss,
                lambda spread=spread: [spread * normal(rows, _CLASSES), _bits(rows, _CLASSES)],
            )
            for name, spread in (("", 2), ("-saturated", 60))
        },
        "normalised_focal": race(
            ours.normalised_focal_loss,
            _retinanet,
            lambda: [normal(2, rows // 2, _CLASSES), integers(-50, 2, 2, rows // 2).clip(-1)],
        ),
        "smooth_l1": race(
            ours.smooth_l1_loss,
            partial(F.smooth_l1_loss, reduction="none"),
            lambda: [normal(10 * rows, 4), _bits(10 * rows, 4)],
            peer="torch",
        ),
        "cross_entropy": race(
            ours.cross_entropy,
            partial(F.cross_entropy, reduction="none"),
            lambda: [normal(rows, _CLASSES), integers(0, _CLASSES, rows)],
            peer="torch",
        ),
        "objectness": race(
            ours.objectness_loss,
            lambda x, _, positive: F.binary_cross_entropy_with_logits(
                x, positive, reduction="none"
            ),
            lambda: [normal(10 * rows), normal(10 * rows), _bits(10 * rows)],
            peer="torch",
        ),
        "mask": race(
            ours.mask_loss,
            _mask_rcnn,
            lambda: [normal(masks, 20, 28, 28), integers(0, 20, masks), _bits(masks, 28, 28)],
        ),
        "dice": race(ours.dice_loss, None, lambda: [normal(masks, 64, 64), _bits(masks, 64, 64)]),
        "detection": race(
            ours.detection_loss,
            None,
            lambda: [normal(rows, 5 + _CLASSES), integers(-50, 2, rows).clip(-1), normal(rows, 4)],
        ),
    }


RACES = {
    f"{name}-{size}-{passes}": race
    for size, rows in (("small", 10), ("large", 10_000))
    for passes in ("forward", "both")
    for name, race in _races(rows, passes).items()
}
