"""Matching, sampling, grids and the box coder, beside the classes of torchvision's detectors."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import torch
from torchvision.models.detection import _utils
from torchvision.models.detection.anchor_utils import AnchorGenerator, DefaultBoxGenerator
from torchvision.models.detection.image_list import ImageList
from torchvision.ops import box_iou

from benchmarks.duels import duel, integers, normal
from benchmarks.timing import Entry, installed
from benchmarks.workloads import anchors_and_targets, detections, identical
from detspec import implementations as ours

_HIGH, _LOW = 0.5, 0.4
_MATCHER, _CODER = _utils.Matcher(_HIGH, _LOW, True), _utils.BoxCoder((1.0, 1.0, 1.0, 1.0))
_SIZES, _RATIOS, _SCALES = np.float32([32, 40, 51]), np.float32([0.5, 1, 2]), np.float32([0.2, 0.4])
_GRID = AnchorGenerator([_SIZES.tolist()], [_RATIOS.tolist()])
_DEFAULT_BOXES = DefaultBoxGenerator([_RATIOS.tolist()], scales=_SCALES.tolist())


def _matrix_peers() -> Iterator[Entry]:
    """The fastest pairwise IoU, followed by the same rule in NumPy."""
    if not installed("powerboxes"):
        return
    from powerboxes import iou_distance

    def match(boxes: Any, anchors: Any) -> Any:
        gaps = iou_distance(boxes, anchors)
        least = gaps.min(axis=0)
        positive = (least <= 1 - _HIGH) | (gaps == gaps.min(axis=1, keepdims=True)).any(axis=0)
        labels = np.where(least > 1 - _LOW, -1, -2)
        labels[positive] = gaps[:, positive].argmin(axis=0)
        return labels

    yield Entry("powerboxes and NumPy", lambda *arrays: partial(match, *arrays))


def _matching(scene: Any, **options: Any) -> Any:
    return duel(
        lambda boxes, anchors: ours.match_boxes(boxes, anchors, _HIGH, _LOW),
        lambda boxes, anchors: _MATCHER(box_iou(boxes, anchors)),
        scene,
        agree=np.array_equal,
        **options,
    )


def _retinanet(objects: int = 50, shuffled: bool = False) -> tuple[Any, Any]:
    anchors, boxes = anchors_and_targets(objects)
    return boxes, np.random.default_rng(0).permutation(anchors) if shuffled else anchors


def _clustered(objects: int, anchors: int) -> tuple[Any, Any]:
    boxes = detections(anchors)[0]
    return boxes[:objects] + 1, boxes


def _generated(generator: Any, size: tuple[int, int], like: torch.Tensor) -> Any:
    images = ImageList(like.new_empty(1, 0, *size), [size])
    return generator(images, [like.new_empty(1, 0, size[0] // 8, size[1] // 8)])[0]


def _labels(count: int) -> Any:
    return np.clip(integers(-1, 50, count), -1, 0) + (integers(0, 101, count) == 7)


def _mined_as_in_ssd(losses: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    order = losses.masked_fill(labels != 0, -torch.inf).sort(descending=True, stable=True)[1]
    return order[: 3 * (labels > 0).sum()]


def _of_size(name: str, count: int, size: tuple[int, int]) -> dict[str, Any]:
    sampler = _utils.BalancedPositiveNegativeSampler(256, 0.5)
    races = {
        "match_anchors": duel(
            lambda ious: ours.match_anchors(ious, _HIGH, _LOW),
            _MATCHER,
            lambda: [ours.box_iou(*_clustered(min(count // 10, 20), count))],
        ),
        "encode_boxes": duel(
            ours.encode_boxes,
            _CODER.encode_single,
            lambda: [detections(count, seed=seed)[0] for seed in (0, 1)],
        ),
        **{
            f"decode_boxes-{passes}": duel(
                ours.decode_boxes,
                _CODER.decode_single,
                lambda: [normal(count, 4), detections(count)[0]],
                passes=passes,
            )
            for passes in ("forward", "both")
        },
        "anchor_grid": duel(
            lambda *shapes: ours.anchor_grid(size, 8, *shapes, rounded=True),
            lambda like, _: _generated(_GRID, size, like),
            lambda: [_SIZES, _RATIOS],
        ),
        "default_boxes": duel(
            partial(ours.default_boxes, size, (size[0] // 8, size[1] // 8)),
            lambda like, _: _generated(_DEFAULT_BOXES, size, like),
            lambda: [_SCALES, _RATIOS],
        ),
        # Samples are random, and torchvision's are masks: there is nothing to compare.
        "sample_anchors": duel(
            lambda labels: ours.sample_anchors(labels, 256, 0.5),
            lambda labels: sampler([labels]),
            lambda: [_labels(count)],
            agree=lambda *samples: True,
        ),
        "hard_negatives": duel(
            ours.hard_negatives, _mined_as_in_ssd, lambda: [normal(count), _labels(count)]
        ),
        "cluster_anchors": duel(
            ours.cluster_anchors, None, lambda: [abs(normal(count, 2)), abs(normal(9, 2))]
        ),
    }
    return {f"{function}-{name}": race for function, race in races.items()}


RACES = {
    "match-201600x50": _matching(_retinanet, must_reach=(8, 3), others=lambda: [*_matrix_peers()]),
    "match-201600x50-shuffled": _matching(partial(_retinanet, shuffled=True)),
    "match-100x3": _matching(partial(_clustered, 3, 100)),
    "match-2000x1000": _matching(partial(_clustered, 1000, 2000)),
    "match-20000x50-identical": _matching(lambda: np.split(identical(20_050)[0], [50])),
    **_of_size("small", 100, (32, 32)),
    **_of_size("large", 100_000, (800, 1344)),
}
