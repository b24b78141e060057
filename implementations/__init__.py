"""The fast versions: PyTorch, with Numba on the CPU and Triton on the GPU."""

from typing import TYPE_CHECKING, Any

from detspec import exports

# ruff: noqa: F403
if TYPE_CHECKING:
    from detspec.implementations.anchors.clustering import *
    from detspec.implementations.anchors.grids import *
    from detspec.implementations.anchors.matching import *
    from detspec.implementations.anchors.offsets import *
    from detspec.implementations.anchors.sampling import *
    from detspec.implementations.boxes.formats import *
    from detspec.implementations.boxes.iou import *
    from detspec.implementations.boxes.variants import *
    from detspec.implementations.heads.anchored import *
    from detspec.implementations.heads.padded import *
    from detspec.implementations.heads.selection import *
    from detspec.implementations.heads.yolo import *
    from detspec.implementations.losses.detection import *
    from detspec.implementations.losses.masks import *
    from detspec.implementations.masks.boxes import *
    from detspec.implementations.masks.overlap import *
    from detspec.implementations.masks.packed import *
    from detspec.implementations.masks.panoptic import *
    from detspec.implementations.masks.rle import *
    from detspec.implementations.masks.semantic import *
    from detspec.implementations.matching.hungarian import *
    from detspec.implementations.matching.solver import *
    from detspec.implementations.precision.figures import *
    from detspec.implementations.precision.steps import *
    from detspec.implementations.pyramids.levels import *
    from detspec.implementations.pyramids.sizes import *
    from detspec.implementations.pyramids.top_down import *
    from detspec.implementations.regions.letterboxing import *
    from detspec.implementations.regions.pooling import *
    from detspec.implementations.regions.resampling import *
    from detspec.implementations.suppression.greedy import *
    from detspec.implementations.suppression.masks import *
    from detspec.implementations.suppression.padded import *
    from detspec.implementations.suppression.soft import *
    from detspec.implementations.upsampling.maps import *
    from detspec.implementations.upsampling.sizes import *
    from detspec.implementations.upsampling.skips import *


def __getattr__(name: str) -> Any:
    return exports.find(__name__, name)
