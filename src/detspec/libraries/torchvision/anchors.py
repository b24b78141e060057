"""The anchors of torchvision's detectors."""

from types import SimpleNamespace
from typing import Any

from detspec.libraries import TORCH, Adapter
from detspec.subjects import Settings


def encode_boxes(boxes: Any, anchors: Any, weights: Any = (1, 1, 1, 1)) -> Any:
    from torchvision.models.detection._utils import BoxCoder

    return BoxCoder(weights).encode_single(boxes, anchors)


def decode_boxes(offsets: Any, anchors: Any, weights: Any = (1, 1, 1, 1)) -> Any:
    from torchvision.models.detection._utils import BoxCoder

    return BoxCoder(weights).decode_single(offsets, anchors)


def anchor_grid(image_size: Any, stride: int, sizes: Any, aspect_ratios: Any) -> Any:
    import torch
    from torchvision.models.detection.anchor_utils import AnchorGenerator
    from torchvision.models.detection.image_list import ImageList

    # Only the shapes of the images and of the maps are read.
    images = ImageList(torch.empty(1, 0, *image_size), [image_size])
    maps = torch.empty(1, 0, *(-(-side // stride) for side in image_size), device=sizes.device)
    return AnchorGenerator([sizes.tolist()], [aspect_ratios.tolist()])(images, [maps])[0]


def default_boxes(image_size: Any, grid_size: Any, scales: Any, aspect_ratios: Any) -> Any:
    import torch
    from torchvision.models.detection.anchor_utils import DefaultBoxGenerator
    from torchvision.models.detection.image_list import ImageList

    images = ImageList(torch.empty(1, 0, *image_size), [image_size])
    maps = torch.empty(1, 0, *grid_size, device=scales.device)
    return DefaultBoxGenerator([aspect_ratios.tolist()], scales=scales.tolist())(images, [maps])[0]


def match_anchors(
    ious: Any, high_threshold: float, low_threshold: float, allow_low_quality_matches: bool = True
) -> Any:
    from torchvision.models.detection._utils import Matcher

    return Matcher(high_threshold, low_threshold, allow_low_quality_matches)(ious)


def match_default_boxes(ious: Any, high_threshold: float, low_threshold: float) -> Any:
    from torchvision.models.detection._utils import SSDMatcher

    return SSDMatcher(high_threshold)(ious)


def sample_anchors(labels: Any, batch_size: int, positive_fraction: float) -> Any:
    from torchvision.models.detection._utils import BalancedPositiveNegativeSampler

    masks = BalancedPositiveNegativeSampler(batch_size, positive_fraction)([labels])
    return [mask.bool() for (mask,) in masks]


def hard_negatives(losses: Any, labels: Any, negatives_per_positive: int) -> Any:
    """SSD mines inside its loss, so the gradient has to tell how often each anchor was counted."""
    import torch
    from torchvision.models.detection._utils import BoxCoder
    from torchvision.models.detection.ssd import SSD

    # Two classes, whose logits give each anchor a loss in the order of the given ones.
    positive, ranks = (labels > 0).long(), losses.unique(return_inverse=True)[1].double()
    lead = (ranks / max(len(ranks), 1)).requires_grad_()
    logits = torch.stack([lead * positive, lead * (1 - positive)], dim=1)
    boxes = logits.new_tensor([0, 0, 1, 1]).expand(len(labels), 4)
    loss = SSD.compute_loss(
        SimpleNamespace(box_coder=BoxCoder((1, 1, 1, 1)), neg_to_pos_ratio=negatives_per_positive),
        [{"boxes": boxes, "labels": positive}],
        {"bbox_regression": boxes[None], "cls_logits": logits[None]},
        [boxes],
        [torch.where(labels > 0, torch.arange(len(labels), device=labels.device), -1)],
    )["classification"]
    (gradient,) = torch.autograd.grad(loss * positive.sum().clamp(min=1), lead)
    return (gradient / lead.sigmoid()).round() > positive


_UTILS = "torchvision.models.detection._utils"
_GENERATORS = "torchvision.models.detection.anchor_utils"
_WEIGHTED = Settings(arrays="torch", options=["weights"])
# Its detectors deal with images that have no objects before they match.
_NOT_EMPTY = {"min_objects": 1, "min_anchors": 1}

ADAPTERS = (
    Adapter("encode_boxes", f"{_UTILS}.BoxCoder.encode_single", encode_boxes, _WEIGHTED),
    Adapter("decode_boxes", f"{_UTILS}.BoxCoder.decode_single", decode_boxes, _WEIGHTED),
    Adapter("anchor_grid", f"{_GENERATORS}.AnchorGenerator", anchor_grid, TORCH),
    Adapter("default_boxes", f"{_GENERATORS}.DefaultBoxGenerator", default_boxes, TORCH),
    Adapter(
        "match_anchors",
        f"{_UTILS}.Matcher",
        match_anchors,
        Settings(arrays="torch", domain=_NOT_EMPTY, options=["allow_low_quality_matches"]),
    ),
    Adapter(
        "match_anchors",
        f"{_UTILS}.SSDMatcher",
        match_default_boxes,
        Settings(arrays="torch", domain={**_NOT_EMPTY, "ignored_band": False}),
    ),
    Adapter("sample_anchors", f"{_UTILS}.BalancedPositiveNegativeSampler", sample_anchors, TORCH),
    Adapter(
        "hard_negatives",
        "torchvision.models.detection.ssd.SSD.compute_loss",
        hard_negatives,
        Settings(arrays="torch", domain={"min_anchors": 1}),
    ),
)
CONVENTIONS = {
    # The weights are the caller's choice: they differ between the two stages of one detector.
    "encode_boxes": {"pixel_offset": 0, "eps": 0},
    "decode_boxes": {"pixel_offset": 0, "clamp": "upper"},
    "anchor_grid": {
        "ratio": "h/w",
        "order": "ratio_outer",
        "rounding": "half_extents",
        "centre_offset": 0,
        "stride": "derived",
    },
    "default_boxes": {"clip": "sides"},
    # Which anchors are rescued differs among its detectors.
    "match_anchors": {"high_cmp": ">=", "low_cmp": "<"},
    "sample_anchors": {"quota": "floor"},
    "hard_negatives": {"min_positives": 0},
}
