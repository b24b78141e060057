"""Seeded synthetic workloads shaped like detector output. NumPy only."""

import numpy as np
from numpy.typing import NDArray

F32 = NDArray[np.float32]
F64 = NDArray[np.float64]
I64 = NDArray[np.int64]
Size = tuple[int, int]  # width, height


def _objects(rng: np.random.Generator, n: int, size: Size, lo: float, hi: float) -> F64:
    """xyxy boxes inside the image; sqrt(area) is log-uniform in [lo, hi]."""
    side = np.exp(rng.uniform(np.log(lo), np.log(hi), n))
    aspect = np.exp(rng.normal(0.0, 0.3, n))
    wh = np.minimum(np.stack([side * aspect, side / aspect], axis=1), size)
    xy = rng.random((n, 2)) * (size - wh)
    return np.concatenate([xy, xy + wh], axis=1)


def _jitter(rng: np.random.Generator, boxes: F64, sigma: F64, size: Size) -> F64:
    """Move each edge by N(0, sigma * side); results stay inside, at least 1 px wide."""
    wh = np.tile(boxes[:, 2:] - boxes[:, :2], 2)
    out = boxes + rng.normal(size=boxes.shape) * sigma[:, None] * wh
    out[:, :2] = np.clip(out[:, :2], 0, np.subtract(size, 1))
    out[:, 2:] = np.clip(out[:, 2:], out[:, :2] + 1, size)
    return out


def _labels(rng: np.random.Generator, n: int, classes: int) -> I64:
    """Long-tailed labels: with 80 classes the first takes about 27%."""
    p = 1.0 / np.arange(1, classes + 1) ** 0.8
    p[0] *= 2.5
    return rng.choice(classes, n, p=p / p.sum())


def detections(
    n: int, classes: int = 1, per_object: int = 30, size: Size = (1333, 800), seed: int = 0
) -> tuple[F32, F32, I64]:
    """Pre-NMS xyxy boxes, distinct scores and labels: 90% clustered, 10% clutter."""
    rng = np.random.default_rng(seed)
    count = max(1, n // per_object)
    owner = rng.integers(count, size=n)
    sigma = rng.uniform(0.02, 0.15, n)
    boxes = _jitter(rng, _objects(rng, count, size, 16, 300)[owner], sigma, size)
    quality = rng.uniform(0.3, 1.0, count)[owner] * np.exp(-8 * sigma + rng.normal(0, 0.2, n))
    labels = _labels(rng, count, classes)[owner]
    clutter = rng.random(n) < 0.1
    boxes[clutter] = _objects(rng, int(clutter.sum()), size, 16, 300)
    quality[clutter] *= 0.3
    confused = clutter | (rng.random(n) < 0.15)
    labels[confused] = _labels(rng, int(confused.sum()), classes)
    rank = (np.argsort(np.argsort(quality)) + 1) / (n + 1)
    return (
        boxes.astype(np.float32),
        (0.02 + 0.97 * rank**3 + 0.01 * rank).astype(np.float32),
        labels,
    )


def anchors_and_targets(targets: int = 50, seed: int = 0) -> tuple[F32, F32]:
    """RetinaNet's 201,600 xyxy anchors for a 1344x800 image, and ground-truth boxes."""
    levels = []
    for stride in (8, 16, 32, 64, 128):
        ys, xs = np.mgrid[0:800:stride, 0:1344:stride]
        centres = np.stack([xs, ys, xs, ys], axis=-1).reshape(-1, 1, 4)
        side = np.tile(2 * stride * 2 ** (np.arange(3) / 3), 3)
        root = np.repeat(np.sqrt([0.5, 1.0, 2.0]), 3)
        half = np.stack([side / root, side * root], axis=1)
        levels.append((centres + np.concatenate([-half, half], axis=1)).reshape(-1, 4))
    boxes = _objects(np.random.default_rng(seed), targets, (1344, 800), 16, 400)
    return np.concatenate(levels).astype(np.float32), boxes.astype(np.float32)


def identical(n: int, seed: int = 0) -> tuple[F32, F32, I64]:
    """As `detections`, but one box n times."""
    boxes, scores, labels = detections(n, seed=seed)
    return boxes[:1].repeat(n, axis=0), scores, labels


def disjoint(n: int, seed: int = 0) -> tuple[F32, F32, I64]:
    """As `detections`, but no two boxes touch, so all are kept."""
    _, scores, labels = detections(n, seed=seed)
    corners = 12 * np.stack(np.divmod(np.arange(n), int(n**0.5)), axis=1)
    return np.concatenate([corners, corners + 10], axis=1).astype(np.float32), scores, labels


def head_output(images: int, seed: int = 0) -> tuple[F32, F32]:
    """xyxy boxes (B, 8400, 4) and scores (B, 8400, 80): 600 anchors see objects, the rest noise."""
    rng = np.random.default_rng(seed)
    boxes = _objects(rng, images * 8400, (640, 640), 8, 300).reshape(images, 8400, 4)
    scores = rng.random((images, 8400, 80), np.float32) / 1000
    for image in range(images):
        anchors = rng.choice(8400, 600, replace=False)
        seen, quality, labels = detections(600, 80, size=(640, 640), seed=seed * images + image)
        boxes[image, anchors], scores[image, anchors, labels] = seen, quality
    return boxes.astype(np.float32), scores
