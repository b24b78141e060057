"""RoIAlign and RoIPool, of tensors or NumPy arrays."""

import math
import sys
from collections.abc import Sequence
from typing import Any, cast

import numpy as np

from detspec.implementations import _arrays
from detspec.implementations._arrays import ArrayOrTensor, is_double, needs_gradient
from detspec.implementations._checks import check_range, check_shapes, height_and_width
from detspec.implementations.regions import _pooling
from detspec.implementations.regions._bins import Sampling
from detspec.implementations.regions._formats import in_format_of

__all__ = ["multiscale_roi_align", "roi_align", "roi_pool"]


def _as_rois(boxes: Any, **maps: Any) -> Any:
    """Checked against the maps, as (K, 5) rows in the format that the work is done in."""
    shapes = {name: (one, ("B", "C", f"{name}.H", f"{name}.W")) for name, one in maps.items()}
    listed = not hasattr(boxes, "shape")
    if listed:
        check_shapes(**shapes, **{f"boxes[{i}]": (b, (f"N{i}", 4)) for i, b in enumerate(boxes)})
        check_range("the number of tensors in boxes", len(boxes), 1)
    else:
        check_shapes(**shapes, boxes=(boxes, ("K", 5)))
    for name, one in maps.items():
        if 0 in one.shape[1:]:
            raise ValueError(f"{name} must have channels, rows and columns, not {tuple(one.shape)}")
    parts = boxes if listed else [boxes]
    # The compiler warns of every cached function that it meets.
    wide = is_double.__wrapped__ if _arrays.compiling() else is_double
    double = True in [wide(own.dtype) for own in (*parts, *maps.values())]
    library = np if isinstance(one, np.ndarray) else sys.modules["torch"]
    dtype = library.float64 if double else library.float32
    parts = [own.detach() if getattr(own, "requires_grad", False) else own for own in parts]
    parts = [own if own.dtype == dtype else library.asarray(own, dtype=dtype) for own in parts]
    if not listed:
        return parts[0]
    owned = [library.hstack([library.full_like(own[:, :1], i), own]) for i, own in enumerate(parts)]
    return library.concatenate(owned)


def _checked_scale(scale: float) -> float:
    if not 0 < scale < math.inf:
        raise ValueError(f"spatial_scale must be positive and finite, not {scale}")
    return float(scale)


def _align(
    maps: Sequence[ArrayOrTensor],
    rois: Any,
    output_size: int | Sequence[int],
    scale: float,
    step: float,
    sampling_ratio: int,
    aligned: bool,
) -> ArrayOrTensor:
    size = height_and_width("output_size", output_size)
    sampling = Sampling(*size, scale, step, max(int(sampling_ratio), 0), bool(aligned))
    if _arrays.compiling() or any(map(needs_gradient, maps)):
        from detspec.implementations.regions import _operators

        bins = _operators.Align.apply(rois, tuple(sampling), *maps)
    else:
        bins = _pooling.align(maps, rois, sampling)
    return in_format_of(maps[0], cast(ArrayOrTensor, bins))


def roi_align(
    input: ArrayOrTensor,
    boxes: ArrayOrTensor | Sequence[ArrayOrTensor],
    output_size: int | Sequence[int],
    spatial_scale: float = 1.0,
    sampling_ratio: int = -1,
    aligned: bool = False,
) -> ArrayOrTensor:
    """Regions of a (B, C, H, W) map as (K, C, h, w) means of bilinear samples.

    `boxes` is (K, 5) with the image's index first, or one (N, 4) array for each image. They must
    be finite, and get no gradient. A NaN or infinite cell spoils the bins that sample next to it,
    and no others. Time grows with the number of samples.
    """
    rois, scale = _as_rois(boxes, input=input), _checked_scale(spatial_scale)
    return _align([input], rois, output_size, scale, 0.0, sampling_ratio, aligned)


def multiscale_roi_align(
    features: Sequence[ArrayOrTensor],
    boxes: ArrayOrTensor | Sequence[ArrayOrTensor],
    output_size: int | Sequence[int],
    sampling_ratio: int = -1,
    canonical_scale: int = 224,
    aligned: bool = False,
) -> ArrayOrTensor:
    """`roi_align` of each box on its `fpn_level`. `features` are P_2, P_3, ..., strides 4, 8, ...

    The strides are never guessed from the sizes, so padding the image changes nothing.
    """
    check_range("the number of maps in features", len(features), 1, 30)
    check_range("canonical_scale", canonical_scale, 1)
    rois = _as_rois(boxes, **{f"features[{i}]": one for i, one in enumerate(features)})
    least_on_p3 = float(canonical_scale) ** 2 / 4
    return _align(features, rois, output_size, 1 / 4, least_on_p3, sampling_ratio, aligned)


def roi_pool(
    input: ArrayOrTensor,
    boxes: ArrayOrTensor | Sequence[ArrayOrTensor],
    output_size: int | Sequence[int],
    spatial_scale: float = 1.0,
) -> ArrayOrTensor:
    """Regions of a (B, C, H, W) map as (K, C, h, w) maxima, with 0 for a bin off the map.

    `boxes` is as for `roi_align`. Corners round half away from zero, and bin edges are then exact.
    A NaN cell counts as minus infinity.
    """
    rois, size = _as_rois(boxes, input=input), height_and_width("output_size", output_size)
    call = input, rois, size, _checked_scale(spatial_scale), needs_gradient(input)
    if _arrays.compiling() or needs_gradient(input):
        from detspec.implementations.regions import _operators

        bins = _operators.Pool.apply(*call)
    else:
        bins, _ = _pooling.pool(*call)
    return in_format_of(input, cast(ArrayOrTensor, bins))
