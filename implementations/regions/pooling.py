"""RoIAlign and RoIPool.

A bin is a bag of cells, so all bins are reduced by one `embedding_bag` over the maps laid out
channels-last. That needs no tensor of samples by channels, and autograd gives the backward pass.
"""

from collections.abc import Sequence

import torch
from torch.nn.functional import embedding_bag, pad

from detspec.implementations._checks import check_range, check_shapes
from detspec.implementations._dtypes import widened
from detspec.implementations.pyramids.levels import fpn_level
from detspec.implementations.regions._sizes import height_and_width, in_format_of

__all__ = ["multiscale_roi_align", "roi_align", "roi_pool"]

Boxes = torch.Tensor | Sequence[torch.Tensor]

# Beyond this many cells, float32 cannot tell one from the next.
_FURTHEST = 2**24


def _as_rois(boxes: Boxes, **maps: torch.Tensor) -> torch.Tensor:
    """Checked against the maps, as (K, 5) rows in the format that the work is done in."""
    shapes = {name: (one, ("B", "C", f"{name}.H", f"{name}.W")) for name, one in maps.items()}
    if not isinstance(boxes, torch.Tensor):
        check_shapes(**shapes, **{f"boxes[{i}]": (b, (f"N{i}", 4)) for i, b in enumerate(boxes)})
        check_range("the number of tensors in boxes", len(boxes), 1)
        boxes = torch.cat([pad(own, (1, 0), value=i) for i, own in enumerate(widened(*boxes))])
    check_shapes(**shapes, boxes=(boxes, ("K", 5)))
    for name, one in maps.items():
        if 0 in one.shape[1:]:
            raise ValueError(f"{name} must have channels, rows and columns, not {tuple(one.shape)}")
    rois = widened(boxes.detach(), one[:0])[0]
    if not ((rois[:, 0] >= 0) & (rois[:, 0] < len(one)) & (rois[:, 0] % 1 == 0)).all():
        raise ValueError(f"boxes must start with the index of one of the {len(one)} images")
    return rois


def _on_the_map(rois: torch.Tensor, scale: float | torch.Tensor) -> torch.Tensor:
    """(K, 2, 2): both corners as y, x in cells."""
    if isinstance(scale, float | int) and not 0 < scale < float("inf"):
        raise ValueError(f"spatial_scale must be positive and finite, not {scale}")
    corners = rois[:, 1:] * scale
    if not (corners.abs() <= _FURTHEST).all():
        raise ValueError(f"boxes must be finite, and within {_FURTHEST} cells of the origin")
    return corners.reshape(-1, 2, 2).flip(-1)


def _table(maps: Sequence[torch.Tensor], dtype: torch.dtype) -> torch.Tensor:
    """A row for each cell of each image of each map."""
    return torch.cat([one.permute(0, 2, 3, 1).flatten(0, 2) for one in maps]).to(dtype)


def _grids(sides: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Every point of N grids with these (N, 2) sides: its grid, and its row and column there."""
    counts = sides.prod(dim=1)
    grid = torch.repeat_interleave(counts)
    rank = torch.arange(len(grid), device=sides.device) - (counts.cumsum(0) - counts)[grid]
    columns = sides[grid, 1]
    return grid, torch.stack([rank // columns, rank % columns], dim=1)


def _reduce(
    table: torch.Tensor,
    cells: torch.Tensor,
    bin: torch.Tensor,
    shape: tuple[int, ...],
    weights: torch.Tensor | None = None,
) -> torch.Tensor:
    """Into (K, C, h, w): weighted sums, or else maxima. Row t of `cells` belongs to `bin[t]`."""
    bins = torch.arange(shape[0] * shape[1] * shape[2], device=bin.device)
    pooled = embedding_bag(
        cells.flatten(),
        table,
        torch.searchsorted(bin, bins) * cells.shape[1],
        mode="max" if weights is None else "sum",
        per_sample_weights=None if weights is None else weights.flatten(),
    )
    return pooled.reshape(*shape, table.shape[1]).permute(0, 3, 1, 2).contiguous()


def _align(
    maps: Sequence[torch.Tensor],
    map_of_roi: torch.Tensor,
    rois: torch.Tensor,
    scale: float | torch.Tensor,
    output_size: int | Sequence[int],
    sampling_ratio: int,
    aligned: bool,
) -> torch.Tensor:
    size = height_and_width("output_size", output_size)
    start, end = (_on_the_map(rois, scale) - 0.5 * aligned).unbind(1)
    bin_size = (end - start).clamp(min=0 if aligned else 1) / rois.new_tensor(size)
    samples = bin_size.ceil() if sampling_ratio < 1 else torch.full_like(bin_size, sampling_ratio)

    roi, place = _grids(map_of_roi.new_tensor(size).expand(len(rois), 2))
    bin, sample = _grids(samples[roi].long())
    roi = roi[bin]
    position = (
        start[roi] + (place[bin] + (sample.to(rois.dtype) + 0.5) / samples[roi]) * bin_size[roi]
    )

    map_sizes = map_of_roi.new_tensor([one.shape[2:] for one in maps])
    sides = map_sizes[map_of_roi[roi]]
    counted = ((position >= -1) & (position <= sides)).all(dim=1).nonzero()[:, 0]
    roi, bin, sides = roi[counted], bin[counted], sides[counted]
    position = position[counted].clamp(min=0).minimum(sides - 1)
    low = position.long()
    y, x = torch.stack([low, (low + 1).minimum(sides - 1)], dim=2).unbind(1)
    beyond = position - low
    down, across = (torch.stack([1 - beyond, beyond], dim=2) / samples[roi, :, None]).unbind(1)

    areas = map_sizes.prod(dim=1)
    first = (
        len(maps[0]) * (areas.cumsum(0) - areas)[map_of_roi] + rois[:, 0].long() * areas[map_of_roi]
    )
    cells = (first[roi, None] + y * sides[:, 1:])[:, :, None] + x[:, None]
    weights = down[:, :, None] * across[:, None]
    pooled = _reduce(_table(maps, rois.dtype), cells.flatten(1), bin, (len(rois), *size), weights)
    return in_format_of(maps[0], pooled)


def roi_align(
    input: torch.Tensor,
    boxes: Boxes,
    output_size: int | Sequence[int],
    spatial_scale: float = 1.0,
    sampling_ratio: int = -1,
    aligned: bool = False,
) -> torch.Tensor:
    """Regions of a (B, C, H, W) map as (K, C, h, w) means of bilinear samples.

    `boxes` is (K, 5) with the image's index first, or one (N, 4) tensor for each image. They must
    be finite, and get no gradient. A NaN or infinite cell spoils the bins that sample next to it,
    and no others. Time and memory grow with the number of samples.
    """
    rois = _as_rois(boxes, input=input)
    only_map = rois.new_zeros(len(rois), dtype=torch.int64)
    return _align([input], only_map, rois, spatial_scale, output_size, sampling_ratio, aligned)


def multiscale_roi_align(
    features: Sequence[torch.Tensor],
    boxes: Boxes,
    output_size: int | Sequence[int],
    sampling_ratio: int = -1,
    canonical_scale: int = 224,
    aligned: bool = False,
) -> torch.Tensor:
    """`roi_align` of each box on its own level. `features` are P_2, P_3, ..., of strides 4, 8, ...

    The strides are never guessed from the sizes, so padding the image changes nothing.
    """
    check_range("the number of maps in features", len(features), 1)
    rois = _as_rois(boxes, **{f"features[{i}]": one for i, one in enumerate(features)})
    level = fpn_level(rois[:, 1:], 2, len(features) + 1, canonical_scale)
    scale = 1 / (1 << level[:, None]).to(rois.dtype)
    return _align(features, level - 2, rois, scale, output_size, sampling_ratio, aligned)


def roi_pool(
    input: torch.Tensor, boxes: Boxes, output_size: int | Sequence[int], spatial_scale: float = 1.0
) -> torch.Tensor:
    """Regions of a (B, C, H, W) map as (K, C, h, w) maxima, with 0 for a bin off the map.

    `boxes` is as for `roi_align`. Corners round half away from zero, and bin edges are then exact.
    A NaN cell counts as minus infinity.
    """
    rois, size = _as_rois(boxes, input=input), height_and_width("output_size", output_size)
    corners = _on_the_map(rois, spatial_scale)
    first, last = (corners.trunc() + (2 * corners.frac()).trunc()).long().unbind(1)
    bins, sides = first.new_tensor(size), first.new_tensor(input.shape[2:])
    roi, place = _grids(bins.expand(len(rois), 2))
    length = (last - first + 1).clamp(min=1)[roi]
    edges = place * length // bins, ((place + 1) * length + bins - 1) // bins
    start, end = ((first[roi] + edge).clamp(min=0).minimum(sides) for edge in edges)

    bin, step = _grids(end - start)
    y, x = (start[bin] + step).unbind(1)
    cells = (rois[roi[bin], 0].long() * input.shape[2] + y) * input.shape[3] + x
    table = _table([input], rois.dtype)
    table = table.masked_fill(table.isnan(), -torch.inf)
    return in_format_of(input, _reduce(table, cells[:, None], bin, (len(rois), *size)))
