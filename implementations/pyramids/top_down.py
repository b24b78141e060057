"""FPN's top-down pass."""

from collections.abc import Sequence

import torch
from torch.nn.functional import conv2d, interpolate

from detspec.implementations._checks import check_range, check_shapes
from detspec.implementations._dtypes import widened

__all__ = ["fpn_top_down"]


def fpn_top_down(
    features: Sequence[torch.Tensor],
    lateral_weights: Sequence[torch.Tensor],
    output_weights: Sequence[torch.Tensor],
) -> list[torch.Tensor]:
    """P_l for each (B, C, H, W) map C_l, the finest first, then every second cell of the last.

    Each level is half the size of the one before, rounded up, and has (D, C, 1, 1) and
    (D, D, 3, 3) weights. The maps are float32, or float64 if an input is; on a GPU, torch's TF32
    setting applies. NaN and infinity spread through their image as far as the convolutions take
    them, and never to a coarser level.
    """
    _check_levels(features, lateral_weights, output_weights)
    count = len(features)
    tensors = widened(*features, *lateral_weights, *output_weights)
    pyramid: list[torch.Tensor] = []
    merged = None
    for level in reversed(range(count)):
        maps, lateral, output = tensors[level::count]
        own = conv2d(maps, lateral)
        if merged is not None:
            own = own + interpolate(merged, scale_factor=2)[..., : own.shape[2], : own.shape[3]]
        merged = own
        pyramid.insert(0, conv2d(merged, output, padding=1))
    return [*pyramid, pyramid[-1][..., ::2, ::2].clone()]


def _check_levels(
    features: Sequence[torch.Tensor],
    lateral_weights: Sequence[torch.Tensor],
    output_weights: Sequence[torch.Tensor],
) -> None:
    check_range("the number of features", len(features), 1)
    for name, weights in (("lateral_weights", lateral_weights), ("output_weights", output_weights)):
        if len(weights) != len(features):
            raise ValueError(f"{name} must have {len(features)} levels, not {len(weights)}")
    check_shapes(**{"features[0]": (features[0], ("B", "C", "H", "W"))})
    wanted: dict[str, tuple[torch.Tensor, tuple[str | int, ...]]] = {}
    for level, maps in enumerate(features):
        height, width = (-(-side // 2**level) for side in features[0].shape[2:])
        wanted[f"features[{level}]"] = maps, ("B", f"C{level}", height, width)
        wanted[f"lateral_weights[{level}]"] = lateral_weights[level], ("D", f"C{level}", 1, 1)
        wanted[f"output_weights[{level}]"] = output_weights[level], ("D", "D", 3, 3)
    check_shapes(**wanted)
