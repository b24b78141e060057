import math
from functools import partial

import numpy as np
import torch
from torch.nn import functional

from tests.planted import Planted


def side_weights(low, high, bins, cells, ratio, aligned, widen, count, counts):
    start, length = low - 0.5 * aligned, max(high - low, widen)
    samples = ratio if ratio > 0 else count(length / bins)
    steps = np.arange(bins)[:, None] + (np.arange(samples) + 0.5) / max(samples, 1)
    at = start + steps[..., None] * (length / bins)
    tents = np.maximum(1 - abs(at.clip(0, cells - 1) - np.arange(cells)), 0)
    return (tents * counts(at, cells)).sum(axis=1) / max(samples, 1)


def on_map(at, cells):
    return (at >= -1) & (at <= cells)


def align(
    features, rois, size, scale, ratio, aligned=False, widen=1, count=math.ceil, counts=on_map
):
    options, pooled = (ratio, aligned, widen, count, counts), []
    for image, x1, y1, x2, y2 in rois.tolist():
        rows = side_weights(y1 * scale, y2 * scale, size[0], features.shape[2], *options)
        columns = side_weights(x1 * scale, x2 * scale, size[1], features.shape[3], *options)
        pooled.append(rows @ features[int(image)] @ columns.T)
    return pooled


def align_by_grid_sample(features, rois, size, scale, ratio):
    pooled, sides = [features.new_zeros(0, features.shape[1], *size)], features.shape[2:]
    for roi in rois:
        lines = []
        for (low, high), bins in zip((roi[2::2] * scale, roi[1::2] * scale), size, strict=True):
            length = (high - low).clamp(min=1)
            points = bins * (ratio if ratio > 0 else math.ceil(length * (1 / bins)))
            lines.append(low + (torch.arange(points, dtype=rois.dtype) + 0.5) / points * length)
        y, x = torch.meshgrid(*lines, indexing="ij")
        grid = torch.stack([(2 * x + 1) / sides[1] - 1, (2 * y + 1) / sides[0] - 1], dim=-1)
        samples = functional.grid_sample(
            features[None, int(roi[0])], grid[None], padding_mode="border", align_corners=False
        )
        counted = samples * (on_map(y, sides[0]) & on_map(x, sides[1]))
        pooled.append(functional.adaptive_avg_pool2d(counted, size))
    return torch.cat(pooled)


def first_image_only(features, rois, *rest):
    return align(features, rois * [0, 1, 1, 1, 1], *rest)


def last_roi_overwrites_the_gradient(features, rois, *rest):
    earlier = align_by_grid_sample(features.detach(), rois[:-1], *rest)
    return torch.cat([earlier, align_by_grid_sample(features, rois[-1:], *rest)])


def by_level(maps, rois, image_size, size, ratio, canonical, rounding=np.floor, eps=0, **options):
    sides = np.sqrt((rois[:, 3] - rois[:, 1]) * (rois[:, 4] - rois[:, 2]))
    levels = np.clip(rounding(4 + np.log2(sides / canonical + eps)), 2, 5).astype(int).tolist()
    return [
        align(maps[level - 2], roi[None], size, 2.0**-level, ratio, **options)[0]
        for level, roi in zip(levels, rois, strict=True)
    ]


def step_down(level):
    return np.ceil(level) - 1


def sorted_by_size(maps, rois, *rest):
    areas = (rois[:, 3] - rois[:, 1]) * (rois[:, 4] - rois[:, 2])
    return by_level(maps, rois[np.argsort(areas)], *rest)


def half_away(corners):
    return np.trunc(corners + np.copysign(0.5, corners))


def pool(features, rois, size, scale, rounding=half_away, extra=1, floor=-np.inf):
    pooled = np.zeros((len(rois), features.shape[1], *size), features.dtype)
    for roi, out in zip(rois, pooled, strict=True):
        x1, y1, x2, y2 = rounding(roi[1:] * scale)
        height, width = (y2 - y1 + extra) / size[0], (x2 - x1 + extra) / size[1]
        for i, j in np.ndindex(*size):
            top, left = max(y1 + np.floor(i * height), 0), max(x1 + np.floor(j * width), 0)
            bottom, right = (
                max(y1 + np.ceil((i + 1) * height), 0),
                max(x1 + np.ceil((j + 1) * width), 0),
            )
            cells = features[int(roi[0]), :, int(top) : int(bottom), int(left) : int(right)]
            out[:, i, j] = cells.max(axis=(1, 2), initial=floor) if cells.size else 0
    return pooled


def crop(image, boxes, size, extra=0, **options):
    crops = (image[None, :, y1 : y2 + extra, x1 : x2 + extra] for x1, y1, x2, y2 in boxes)
    return [functional.interpolate(one, size, mode="bilinear", **options)[0] for one in crops]


def warp(image, boxes, size):
    """A crop that samples the whole image, so that rounding reaches the pixels next to the box."""
    wide = image.to(torch.promote_types(image.dtype, torch.float32))[None]
    steps = [torch.linspace(0, 1, side, dtype=wide.dtype) for side in size]
    crops = []
    for x1, y1, x2, y2 in boxes.tolist():
        y = (y1 + steps[0] * (y2 - y1 - 1)) / max(image.shape[1] - 1, 1)
        x = (x1 + steps[1] * (x2 - x1 - 1)) / max(image.shape[2] - 1, 1)
        grid = 2 * torch.stack(torch.broadcast_tensors(x, y[:, None]), dim=-1) - 1
        crops.append(functional.grid_sample(wide, grid[None], align_corners=True)[0].to(image))
    return crops


def paste(masks, boxes, size, centre=0.5, cut=None):
    y, x = (torch.arange(side) + centre for side in size)
    x1, y1, x2, y2 = boxes[:, :, None, None].unbind(1)
    places = torch.broadcast_tensors((x - x1) / (x2 - x1), (y[:, None] - y1) / (y2 - y1))
    grid = (2 * torch.stack(places, dim=-1) - 1).nan_to_num(9, 9, 9)
    pasted = functional.grid_sample(masks[:, None], grid, align_corners=False)[:, 0]
    return pasted if cut is None else pasted >= cut


TORCH = {"arrays": "torch"}
ALIGNED = partial(align, aligned=True, widen=0)
RULES = {
    "roi_align": "bin-is-the-mean-of-its-samples",
    "roi_align_backward": "gradient-follows-the-weights",
    "multiscale_roi_align": "roi-is-pooled-from-its-level",
    "roi_pool": "bin-is-the-largest-of-its-cells",
    "crop_and_resize": "is-the-resized-crop",
    "paste_masks": "mask-is-stretched-over-its-box",
}


def fault(name, operation, function, boxes=1, **settings):
    smallest = {"boxes": boxes}
    return Planted(name, operation, function, RULES[operation], "violation", settings, smallest)


def variant(name, operation, function, settings=None, **conventions):
    return Planted(name, operation, function, settings=settings or {}, conventions=conventions)


FAULTS = [
    fault("no cut-off", "roi_align", partial(align, counts=lambda at, cells: True)),
    fault(
        "strict cut-off",
        "roi_align",
        partial(align, counts=lambda at, cells: (at > -1) & (at <= cells)),
    ),
    fault("widened when aligned", "roi_align", partial(align, aligned=True)),
    fault("one sample too many", "roi_align", partial(align, count=lambda side: int(side) + 1)),
    fault("image index ignored", "roi_align", first_image_only),
    fault("overwritten", "roi_align_backward", last_roi_overwrites_the_gradient, 2, **TORCH),
    fault("nearest level", "multiscale_roi_align", partial(by_level, rounding=np.round)),
    fault("step goes down", "multiscale_roi_align", partial(by_level, rounding=step_down)),
    fault("order lost", "multiscale_roi_align", sorted_by_size, 2),
    fault("starts from zero", "roi_pool", partial(pool, floor=0)),
    fault("end left out", "roi_pool", partial(pool, extra=0)),
    fault("corners truncated", "roi_pool", partial(pool, rounding=np.trunc)),
    fault("one pixel more", "crop_and_resize", partial(crop, extra=1), **TORCH),
    fault("read at pixel corners", "paste_masks", partial(paste, centre=0), **TORCH),
    fault("threshold too high", "paste_masks", partial(paste, cut=0.55), **TORCH),
]

VARIANTS = [
    variant("matrices", "roi_align", align, aligned=False),
    variant("aligned", "roi_align", ALIGNED, aligned=True),
    variant("grid_sample", "roi_align", align_by_grid_sample, TORCH, aligned=False),
    variant("grid_sample", "roi_align_backward", align_by_grid_sample, TORCH, aligned=False),
    variant("eps", "multiscale_roi_align", partial(by_level, eps=1e-6), aligned=False),
    variant(
        "aligned", "multiscale_roi_align", partial(by_level, aligned=True, widen=0), aligned=True
    ),
    variant("float32 edges", "roi_pool", pool, corner_rounding="half_away"),
    variant(
        "half to even", "roi_pool", partial(pool, rounding=np.round), corner_rounding="half_even"
    ),
    variant(
        "corners",
        "crop_and_resize",
        partial(crop, align_corners=True),
        TORCH,
        resampling="align_corners",
    ),
    variant(
        "antialiased",
        "crop_and_resize",
        partial(crop, antialias=True),
        TORCH,
        resampling="antialiased",
    ),
    variant("grid_sample", "crop_and_resize", warp, TORCH, resampling="align_corners"),
    variant("grid_sample", "paste_masks", paste, TORCH, method="sample", threshold="none"),
    variant("binary", "paste_masks", partial(paste, cut=0.5), TORCH, threshold=0.5),
]
