"""Which level of a feature pyramid a region is pooled from."""

import torch

from detspec.implementations._checks import check_range, check_shapes
from detspec.implementations._dtypes import widened

__all__ = ["fpn_level"]


def fpn_level(
    boxes: torch.Tensor,
    k_min: int = 2,
    k_max: int = 5,
    canonical_scale: int = 224,
    canonical_level: int = 4,
) -> torch.Tensor:
    """floor(canonical_level + log2(sqrt(wh) / canonical_scale)), from `k_min` to `k_max`, as int64.

    Areas are compared with each step, so no logarithm rounds and no eps is needed. A NaN area
    gives `k_min` and an infinite one `k_max`.
    """
    check_shapes(boxes=(boxes, ("N", 4)))
    check_range("k_max", k_max, k_min)
    check_range("canonical_scale", canonical_scale, 1)
    x1, y1, x2, y2 = widened(boxes)[0].unbind(1)
    areas = (x2 - x1) * (y2 - y1)
    levels = torch.full_like(areas, k_min, dtype=torch.int64)
    for k in range(k_min + 1, k_max + 1):
        levels += areas >= canonical_scale**2 * 4.0 ** (k - canonical_level)
    return levels
