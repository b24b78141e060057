"""The stages that every head is built from: score filter, top-k, and NMS or plain ranking.

Kernels find indices only. Boxes and scores are gathered by PyTorch, so they keep their gradients.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from detspec.implementations import _arrays
from detspec.implementations._checks import check_count, check_range
from detspec.implementations._dtypes import widened
from detspec.implementations.heads import _candidates_cpu, _candidates_device
from detspec.implementations.suppression.greedy import keep_by_image

# Beyond this logit a float32 sigmoid moves in steps too coarse to invert.
_STEEPEST_LOGIT = 8.0


class Detections(NamedTuple):
    """One image's corner boxes (K, 4), scores (K,) and int64 labels (K,)."""

    boxes: Tensor
    scores: Tensor
    labels: Tensor


class Candidates(NamedTuple):
    """The (anchor, class) pairs of a batch: by image, then by anchor, then by class."""

    images: Tensor
    anchors: Tensor
    labels: Tensor
    scores: Tensor

    def where(self, chosen: Tensor) -> "Candidates":
        rows = torch.nonzero(chosen)[:, 0]
        return self if len(rows) == len(chosen) else Candidates(*_rows(self, rows))

    def best_of(self, pools: Tensor, max_candidates: int) -> "Candidates":
        """The best among those that share a number in `pools`. Ties go to the first."""
        most = check_count("max_candidates", max_candidates)
        return self.where(_backend(pools).best_of_pools(self.scores, pools, most))

    def gather(self, table: Tensor) -> Tensor:
        """Each candidate's row of `table` (B, N, ...)."""
        if not table.is_contiguous():
            return table[self.images, self.anchors]
        rows = self.anchors.add(self.images, alpha=table.shape[1])
        return table.flatten(0, 1).index_select(0, rows)  # several times as fast

    def counts(self, images: int) -> list[int]:
        edges = torch.arange(images + 1, device=self.images.device)
        return torch.searchsorted(self.images.contiguous(), edges).diff().tolist()


def _rows(columns: Sequence[Tensor], rows: Tensor) -> list[Tensor]:
    return [column.index_select(0, rows) for column in columns]


def _backend(tensor: Tensor) -> Any:
    return _candidates_cpu if tensor.is_cpu and not _arrays.on_cuda(tensor) else _candidates_device


def above(
    scores: Tensor,
    score_threshold: float,
    multi_label: bool,
    max_candidates: int | None,
    classes: Sequence[int] | None = None,
) -> Candidates:
    """Each image's best pairs of `scores` (B, N, C) above the threshold, among `classes`."""
    check_range("score_threshold", score_threshold, -math.inf)
    (scores,) = widened(scores)
    with np.errstate(over="ignore"):
        threshold = np.array(float(score_threshold), f"f{scores.element_size()}")
        floor = float(np.nextafter(threshold, np.inf)) if threshold < np.inf else math.nan
    if classes is None:
        return _reaching(scores, floor, multi_label, [scores.shape[1]], max_candidates)
    found = _reaching(scores, floor, multi_label, [scores.shape[1]], None)
    wanted = found.labels.new_tensor([check_count("each of classes", own) for own in classes])
    found = found.where(torch.isin(found.labels, wanted))
    return found if max_candidates is None else found.best_of(found.images, max_candidates)


def hopeful_logits(
    logits: Tensor, least_score: float, levels: Sequence[int], max_candidates: int | None
) -> Candidates:
    """Each level's best pairs, among them all whose sigmoid is above `least_score`.

    A few may be below it. Their scores are sigmoids, which are thus computed for few logits.
    """
    check_range("score_threshold", least_score, -math.inf)
    floor = -math.inf
    if least_score > 2**-100:
        logit = math.log(least_score / (1 - least_score)) if least_score < 1 else math.inf
        floor = min(logit, _STEEPEST_LOGIT) - 2**-6  # far more than any rounding
    found = _reaching(widened(logits)[0], floor, True, list(levels), max_candidates)
    return found._replace(scores=found.scores.sigmoid())


def _reaching(
    scores: Tensor, floor: float, multi_label: bool, levels: list[int], most: int | None
) -> Candidates:
    check_range("scores' number of classes", scores.shape[2], 1)
    most = None if most is None else check_count("max_candidates", most)
    images, anchors, labels = _backend(scores).passing(scores, floor, multi_label, levels, most)
    return Candidates(images, anchors, labels, scores[images, anchors, labels])


def suppressed(
    found: Candidates,
    boxes: Tensor,
    images: int,
    iou_threshold: float,
    max_detections: int | None,
    *,
    class_agnostic: bool = False,
) -> list[Detections]:
    """Each image's detections after NMS and the cap. `boxes` has a row for each candidate."""
    if not images:
        return []
    classes, sizes = None if class_agnostic else found.labels, found.counts(images)
    kept, counts = keep_by_image(boxes, found.scores, classes, sizes, iou_threshold, max_detections)
    return _split(found, boxes, kept, counts)


def ranked(found: Candidates, boxes: Tensor, images: int) -> list[Detections]:
    """Each image's candidates by falling score. `boxes` has a row for each."""
    order = torch.argsort(found.scores, descending=True, stable=True)
    if images > 1:
        order = order[torch.argsort(found.images[order], stable=True)]
    return _split(found, boxes, order, found.counts(images))


def _split(found: Candidates, boxes: Tensor, rows: Tensor, counts: list[int]) -> list[Detections]:
    columns = _rows((boxes, found.scores, found.labels), rows)
    return list(map(Detections, *(column.split_with_sizes(counts) for column in columns)))
