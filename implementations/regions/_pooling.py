"""Hands checked maps, and RoIs in the format to work in, to the kernels of their device."""

from collections.abc import Sequence
from typing import Any, NoReturn

from detspec.implementations import _arrays
from detspec.implementations._arrays import for_kernel, like, working_type
from detspec.implementations.regions import _pooling_cpu
from detspec.implementations.regions._bins import FURTHEST, Sampling


def _backend(rois: Any) -> tuple[Any, Any]:
    """The module of kernels, and the RoIs as it takes them."""
    backend: Any = _pooling_cpu
    if _arrays.on_cuda(rois):
        from detspec.implementations.regions import _pooling_cuda

        backend = _pooling_cuda
    return backend, for_kernel(rois, working_type("boxes", rois.dtype))


def _refuse(rois: Any, images: int) -> NoReturn:
    if not all(0 <= image < images and image % 1 == 0 for image in rois[:, 0].tolist()):
        raise ValueError(f"boxes must start with the index of one of the {images} images")
    raise ValueError(f"boxes must be finite, and within {FURTHEST} cells of the origin")


def align(maps: Sequence[Any], rois: Any, sampling: Sampling) -> Any:
    backend, own = _backend(rois)
    bins = backend.align(maps, own, sampling)
    return _refuse(rois, len(maps[0])) if bins is None else like(bins, maps[0])


def pool(maps: Any, rois: Any, size: Sequence[int], scale: float, sources: bool) -> Any:
    """The maxima and, with `sources`, the flat index of each, or else the maps' size."""
    backend, own = _backend(rois)
    found = backend.pool(maps, own, size, scale, sources)
    return _refuse(rois, len(maps)) if found is None else tuple(like(one, maps) for one in found)
