"""Scenes that are large enough for every fast path of NMS, and an oracle that is quick on them."""

import numpy as np
import torch
import torchvision

from benchmarks.workloads import detections, disjoint, identical

THRESHOLDS = (0.5, 0.3, 0.7, 0.25, 0.01, 0.95, 0, 1)


def clustered(rng, count, threshold):
    return detections(count, per_object=10, seed=rng.integers(2**32))[0] - 200.0


def whole_numbers(rng, count, threshold):
    """Many an IoU is on the threshold, and many a box has no area."""
    low = rng.integers(-10, 10 + count // 50, (count, 2))
    return np.hstack([low, low + rng.integers(0, 11, (count, 2))])


def at_full_reach(rng, count, threshold):
    """Pairs that share three edges: their centres are as far apart as the threshold allows."""
    low, sides = rng.uniform(-2000, 2000, (count, 2)), rng.uniform(10, 60, (count, 2))
    boxes = np.hstack([low, low + sides])
    for row in range(1, count, 2):
        edge, share = rng.integers(4), min(threshold + rng.uniform(-0.001, 0.003), 1)
        boxes[row] = boxes[row - 1]
        boxes[row, edge] += (1 - share) * (boxes[row, edge ^ 2] - boxes[row, edge])
    return boxes


def of_all_sizes(rng, count, threshold):
    """Specks, giants and needles, some of them repeated."""
    centres, sides = rng.normal(0, 100, (count, 2)), 10 ** rng.uniform(-3, 5, (count, 2))
    return np.hstack([centres - sides, centres + sides])[rng.integers(count, size=count)]


def underflowing(rng, count, threshold):
    """In float32 each area rounds to the smallest positive number, and so does half of it."""
    left = rng.uniform(0, count, count)
    return np.column_stack([left, 0 * left, left + 1.2, 0 * left + 2.0**-149])


def with_nonsense(rng, count, threshold):
    boxes = clustered(rng, count, threshold)
    spoilt = rng.random(boxes.shape) < 0.05
    boxes[spoilt] = rng.choice([np.nan, np.inf, -np.inf, 3e38, -3e38, 0], spoilt.sum())
    return boxes


BOXES = {
    "clustered": clustered,
    "whole numbers": whole_numbers,
    "at full reach": at_full_reach,
    "of all sizes": of_all_sizes,
    "with nonsense": with_nonsense,
    "far away": lambda *scene: whole_numbers(*scene) + 2**23,
    "areas that underflow": underflowing,
    "areas that overflow": lambda *scene: clustered(*scene) * 2.0**57,
    "identical": lambda rng, count, threshold: identical(count)[0],
    "disjoint": lambda rng, count, threshold: disjoint(count)[0],
}
SCORES = {
    "uniform": lambda rng, count: rng.random(count),
    "all tied": lambda rng, count: np.ones(count),
    "often tied": lambda rng, count: rng.integers(-3, 4, count),
    "of all sizes": lambda rng, count: rng.normal(size=count) * 10 ** rng.uniform(-44, 37, count),
    "close together": lambda rng, count: 1 + 2.0 ** -rng.integers(1, 53, count),
    "special": lambda rng, count: rng.choice([np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0], count),
}
LABELS = np.array([0, 1, 2, -1, 2**32, 2**32 + 1, 2**63 - 1, -(2**63)])


def crowd(rng, count, threshold, boxes="clustered", scores="uniform", dtype="float32"):
    """Boxes, scores and labels, as tensors on the CPU."""
    return (
        torch.from_numpy(BOXES[boxes](rng, count, threshold).astype(dtype)),
        torch.from_numpy(SCORES[scores](rng, count).astype(dtype)),
        torch.from_numpy(rng.choice(rng.choice(LABELS, 3), count)),
    )


def torchvision_nms(boxes, scores, labels, threshold):
    """Its CPU kernel on each class in turn. Its own batched_nms moves boxes, which rounds them."""
    keep = torch.zeros(len(boxes), dtype=torch.bool)
    labels = torch.zeros(len(boxes)) if labels is None else labels
    for label in labels.unique():
        (rows,) = torch.where(labels == label)
        keep[rows[torchvision.ops.nms(boxes[rows], scores[rows], threshold)]] = True
    order = scores.argsort(descending=True, stable=True)
    return order[keep[order]].tolist()


def ragged_batch(seed, counts, cap):
    """Boxes (B, N, 4), class scores padded with -inf, and each image's detections at IoU 0.5."""
    rng = np.random.default_rng(seed)
    shape = len(counts), max(counts)
    boxes, scores, expected = torch.zeros(*shape, 4), torch.full((*shape, 3), -np.inf), []
    for image, count in enumerate(counts):
        own = [column[:count] for column in crowd(rng, count + 1, 0.5, scores="often tied")]
        own[2] = own[2] % 3
        boxes[image, :count], scores[image, range(count), own[2]] = own[:2]
        kept = torchvision_nms(*own, 0.5)[:cap]
        expected.append([column[kept] for column in own])
    return boxes, scores, expected
