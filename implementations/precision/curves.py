"""Mean average precision at one IoU threshold."""

from collections.abc import Mapping, Sequence
from typing import Literal, TypeAlias

import torch

from detspec.implementations._checks import check_choice, check_range, check_shapes
from detspec.implementations.precision._matching import find_hits

__all__ = ["average_precision"]

Images: TypeAlias = Sequence[Mapping[str, torch.Tensor]]

_STEPS = {"11_points": 10, "101_points": 100}


def average_precision(
    predictions: Images,
    targets: Images,
    iou_threshold: float,
    *,
    integration: Literal["all_points", "11_points", "101_points"] = "all_points",
    recall_grid: Literal["exact", "float64"] = "exact",
    match: Literal["best_unmatched", "best_then_check"] = "best_unmatched",
) -> torch.Tensor:
    """The mean AP of the classes that have an object, as a float64 scalar on the inputs' device.

    Each image is a dict of `boxes` (N, 4), `labels` (N,) and, for predictions, `scores` (N,).
    `best_unmatched` is COCO's matching and `best_then_check` is VOC's. With `101_points` and the
    `float64` grid, the result is that of pycocotools without its cap on detections.

    Of equal scores, the earlier image ranks first, and then the lower index. A box with a NaN or
    infinite side has no IoU above 0. An infinite score ranks as usual, and a NaN score is an error.
    """
    check_range("iou_threshold", iou_threshold, 0, 1)
    check_choice("integration", integration, ("all_points", *_STEPS))
    check_choice("recall_grid", recall_grid, ("exact", "float64"))
    check_choice("match", match, ("best_unmatched", "best_then_check"))
    _check_images(predictions, targets)
    boxes, labels, images = _joined(predictions)
    objects, object_labels, object_images = _joined(targets)
    scores = torch.cat([image["scores"] for image in predictions])
    if scores.isnan().any():
        raise ValueError("predictions must have no NaN among their scores")

    classes, object_classes, counts = torch.unique(
        object_labels, return_inverse=True, return_counts=True
    )
    # Rank class by class, leaving out the classes that have no object.
    order = scores.argsort(descending=True, stable=True)
    order = order[torch.isin(labels[order], classes)]
    own_class, by_class = torch.searchsorted(classes, labels[order]).sort(stable=True)
    order = order[by_class]
    hits = find_hits(
        boxes[order],
        own_class * len(targets) + images[order],
        objects,
        object_classes * len(targets) + object_images,
        iou_threshold,
        second_choices=match == "best_unmatched",
    )

    envelopes = _envelopes(own_class, hits, counts)
    if integration == "all_points":
        return envelopes.sum(1).div(counts).mean()
    steps = _STEPS[integration]
    points = [i / steps if recall_grid == "exact" else i * (1 / steps) for i in range(steps + 1)]
    recalls = torch.ones_like(envelopes).cumsum(1) / counts[:, None]
    reached = torch.searchsorted(recalls, recalls.new_tensor(points).repeat(len(classes), 1))
    return envelopes.gather(1, reached).mean()


def _check_images(predictions: Images, targets: Images) -> None:
    if len(predictions) != len(targets):
        counts = f"{len(predictions)} and {len(targets)}"
        raise ValueError(f"predictions and targets must have as many images, not {counts}")
    arrays: dict[str, tuple[torch.Tensor, tuple[str | int, ...]]] = {}
    for name, images, keys in (
        ("predictions", predictions, ("boxes", "scores", "labels")),
        ("targets", targets, ("boxes", "labels")),
    ):
        for index, image in enumerate(images):
            count = f"the boxes of {name}[{index}]"
            for key in keys:
                if key not in image:
                    raise ValueError(f"{name}[{index}] must have the key {key!r}")
                shape = (count, 4) if key == "boxes" else (count,)
                arrays[f"{name}[{index}][{key!r}]"] = image[key], shape
    check_shapes(**arrays)
    if not any(len(image["boxes"]) for image in targets):
        raise ValueError("targets must hold at least one object")


def _joined(images: Images) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """All boxes, with the label and the image of each."""
    boxes = torch.cat([image["boxes"] for image in images]).detach().double()
    labels = torch.cat([image["labels"] for image in images]).long()
    counts = labels.new_tensor([len(image["boxes"]) for image in images])
    return boxes, labels, torch.repeat_interleave(counts, output_size=len(boxes))


def _envelopes(classes: torch.Tensor, hits: torch.Tensor, counts: torch.Tensor) -> torch.Tensor:
    """Per class, the best precision with at least 1, 2, ... objects found, or 0 if they never are.

    Precision peaks only at hits, so the misses matter just for the ranks.
    """
    hit_classes = classes[hits]
    rank = hits - torch.searchsorted(classes, hit_classes)
    found = torch.arange(len(hits), device=hits.device)
    found -= torch.searchsorted(hit_classes, hit_classes)
    precisions = counts.new_zeros((len(counts), int(counts.max())), dtype=torch.float64)
    precisions[hit_classes, found] = (found + 1).double() / (rank + 1)
    return precisions.flip(1).cummax(1).values.flip(1)
