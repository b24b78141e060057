"""Seeded synthetic workloads shaped like detector output. NumPy only."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

F32 = NDArray[np.float32]
F64 = NDArray[np.float64]
I64 = NDArray[np.int64]
U8 = NDArray[np.uint8]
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


def one_huge(n: int, seed: int = 0) -> tuple[F32, F32, I64]:
    """As `disjoint`, but the first box covers all the others many times over."""
    boxes, scores, labels = disjoint(n, seed=seed)
    boxes[0] = -1e4, -1e4, 1e4, 1e4
    return boxes, scores, labels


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


def roi_inputs(rois: int = 1000, channels: int = 256, seed: int = 0) -> tuple[F32, F32]:
    """A stride-8 NCHW feature map (100x168) and (batch, x1, y1, x2, y2) proposals."""
    features = np.random.default_rng(seed).standard_normal((1, channels, 100, 168), np.float32)
    boxes = detections(rois, seed=seed)[0]
    return features, np.concatenate([np.zeros((rois, 1), np.float32), boxes], axis=1)


@dataclass(frozen=True)
class Coco:
    """A COCO box problem as columns. Boxes are xywh."""

    image_ids: I64
    category_ids: I64
    gt_image: I64
    gt_category: I64
    gt_box: F64
    gt_area: F64
    gt_crowd: NDArray[np.bool_]
    dt_image: I64
    dt_category: I64
    dt_box: F64
    dt_score: F64


def coco(images: int = 5000, gts: int = 36781, per_image: int = 100, seed: int = 0) -> Coco:
    """val2017-sized evaluation: 1.2% crowds, float32-valued detections grouped by image."""
    rng = np.random.default_rng(seed)
    size, classes, n = (640, 480), 80, images * per_image
    image_ids = rng.choice(600_000, images, replace=False) + 1
    category_ids = np.sort(rng.choice(90, classes, replace=False)) + 1
    busy = rng.gamma(1.1, size=images)
    gt_image = np.sort(rng.choice(images, gts, p=busy / busy.sum()))
    themes = _labels(rng, images * 4, classes).reshape(images, 4)
    gt_class = themes[gt_image, rng.choice(4, gts, p=[0.5, 0.25, 0.15, 0.1])]
    gt = _objects(rng, gts, size, 10, 350)

    dt_image = np.repeat(np.arange(images), per_image)
    count = np.bincount(gt_image, minlength=images)
    first = np.cumsum(count) - count
    owner = np.minimum(first[dt_image] + (rng.random(n) * count[dt_image]).astype(int), gts - 1)
    near = rng.random(n) < np.minimum(0.75, 6 * count[dt_image] / per_image)
    best = np.zeros(n, bool)
    best[np.flatnonzero(near)[np.unique(owner[near], return_index=True)[1]]] = True
    best &= rng.random(n) < 0.85
    sigma = np.where(best, rng.uniform(0.01, 0.12, n), rng.uniform(0.12, 0.4, n))
    dt = np.where(
        near[:, None], _jitter(rng, gt[owner], sigma, size), _objects(rng, n, size, 10, 350)
    )
    other = np.where(
        rng.random(n) < 0.4,
        themes[dt_image, rng.integers(4, size=n)],
        _labels(rng, images * 16, classes).reshape(images, 16)[dt_image, rng.integers(16, size=n)],
    )
    dt_class = np.where(best | (near & (rng.random(n) < 0.7)), gt_class[owner], other)
    score = np.where(best, rng.beta(1.6, 1.4, n), 0.001 + 0.99 * rng.beta(0.6, 7.0, n))
    order = np.lexsort((-score, dt_image))
    gt[:, 2:] -= gt[:, :2]
    dt[:, 2:] -= dt[:, :2]
    return Coco(
        image_ids=image_ids,
        category_ids=category_ids,
        gt_image=image_ids[gt_image],
        gt_category=category_ids[gt_class],
        gt_box=gt.round(2),
        gt_area=gt[:, 2] * gt[:, 3] * rng.uniform(0.4, 0.9, gts),
        gt_crowd=rng.random(gts) < 0.012,
        dt_image=image_ids[dt_image[order]],
        dt_category=category_ids[dt_class[order]],
        dt_box=dt[order].astype(np.float32).astype(np.float64),
        dt_score=score[order].astype(np.float32).astype(np.float64),
    )


def coco_ground_truth_json(data: Coco) -> dict[str, Any]:
    """The annotation document, with polygons so that parsing costs what a real file's does."""
    angle = np.linspace(0, 2 * np.pi, 24, endpoint=False)
    ring = (np.stack([np.cos(angle), np.sin(angle)], axis=1) + 1) / 2
    polygons = (data.gt_box[:, None, :2] + data.gt_box[:, None, 2:] * ring).round(2)
    return {
        "info": {},
        "images": [
            {"file_name": f"{i:012d}.jpg", "height": 480, "width": 640, "id": i}
            for i in data.image_ids.tolist()
        ],
        "annotations": [
            {
                "segmentation": [polygons[i].ravel().tolist()],
                "area": float(data.gt_area[i]),
                "iscrowd": int(data.gt_crowd[i]),
                "image_id": int(data.gt_image[i]),
                "bbox": data.gt_box[i].tolist(),
                "category_id": int(data.gt_category[i]),
                "id": i + 1,
            }
            for i in range(len(data.gt_box))
        ],
        "categories": [{"id": c, "name": f"class{c}"} for c in data.category_ids.tolist()],
    }


def coco_results_json(data: Coco, rounded: bool = False) -> list[dict[str, Any]]:
    """The results document; `rounded` keeps 3 box and 5 score decimals, so scores tie."""
    boxes = data.dt_box.round(3) if rounded else data.dt_box
    scores = data.dt_score.round(5) if rounded else data.dt_score
    columns = data.dt_image.tolist(), data.dt_category.tolist(), boxes.tolist(), scores.tolist()
    return [
        {"image_id": i, "category_id": c, "bbox": b, "score": s}
        for i, c, b, s in zip(*columns, strict=True)
    ]


def mask_pair(
    n: int = 100, size: Size = (640, 480), seed: int = 0
) -> tuple[NDArray[np.bool_], ...]:
    """Two (n, H, W) stacks of lobed blobs; the second is a jittered copy of the first."""
    rng = np.random.default_rng(seed)
    truth = _objects(rng, n, size, 24, 350)
    ys, xs = np.ogrid[: size[1], : size[0]]
    stacks = []
    for boxes in (truth, _jitter(rng, truth, np.full(n, 0.08), size)):
        stack = np.empty((n, size[1], size[0]), bool)
        for i, (x1, y1, x2, y2) in enumerate(boxes):
            u, v = (2 * xs - x1 - x2) / (x2 - x1), (2 * ys - y1 - y2) / (y2 - y1)
            stack[i] = np.hypot(u, v) < 0.85 + 0.15 * np.sin(5 * np.arctan2(v, u) + i)
        stacks.append(stack)
    return tuple(stacks)


def label_maps(
    images: int = 8, size: Size = (2048, 1024), classes: int = 19, noise: float = 0.0, seed: int = 0
) -> tuple[U8, U8]:
    """Truth (255 = ignore) and prediction; `noise` is the share of randomised predicted pixels."""
    rng = np.random.default_rng(seed)
    truth = np.zeros((images, size[1], size[0]), np.uint8)
    pred = np.zeros_like(truth)
    for t, p in zip(truth, pred, strict=True):
        boxes = _objects(rng, 200, size, 20, 700)
        boxes = boxes[np.argsort(-np.prod(boxes[:, 2:] - boxes[:, :2], axis=1))]
        moved = _jitter(rng, boxes, np.full(200, 0.03), size)
        for a, b, c in zip(
            boxes.astype(int), moved.astype(int), _labels(rng, 200, classes), strict=True
        ):
            t[a[1] : a[3], a[0] : a[2]] = 255 if rng.random() < 0.1 else c
            p[b[1] : b[3], b[0] : b[2]] = rng.integers(classes) if rng.random() < 0.1 else c
    flip = rng.random(pred.shape, np.float32) < noise
    pred[flip] = rng.integers(classes, size=int(flip.sum()))
    return truth, pred


def matching_cost(queries: int, targets: int, trained: bool = True, seed: int = 0) -> F64:
    """DETR-style (queries, targets) cost, 5 * L1 - class probability.

    Untrained queries ignore the targets, so several targets compete for one query.
    """
    rng = np.random.default_rng(seed)
    size = (1000, 1000)
    truth = _objects(rng, targets, size, 16, 400)
    owner = rng.integers(targets, size=queries)
    prob = rng.beta(0.5, 8.0, (queries, targets))
    if trained:
        boxes = _jitter(rng, truth[owner], rng.uniform(0.02, 0.4, queries), size)
        prob[np.arange(queries), owner] = rng.random(queries)
    else:
        boxes = _jitter(
            rng, np.tile([350.0, 350, 650, 650], (queries, 1)), np.full(queries, 0.1), size
        )
    cost: F64 = 5 * np.abs(boxes[:, None] - truth).sum(axis=-1) / 1000 - prob
    return cost
