"""Every formula, slow and literal, in exact arithmetic.

Functions take nested sequences, NumPy arrays or tensors, and return lists of Fractions.
"""

from typing import TYPE_CHECKING, Any

from detspec import exports

# ruff: noqa: F403
if TYPE_CHECKING:
    from detspec.reference.anchors import *
    from detspec.reference.box_variants import *
    from detspec.reference.boxes import *
    from detspec.reference.heads import *
    from detspec.reference.heads.anchored import *
    from detspec.reference.heads.yolo import *
    from detspec.reference.losses import *
    from detspec.reference.mask_suppression import *
    from detspec.reference.masks import *
    from detspec.reference.masks.panoptic import *
    from detspec.reference.masks.rle import *
    from detspec.reference.masks.semantic import *
    from detspec.reference.matching import *
    from detspec.reference.precision import *
    from detspec.reference.precision.coco import *
    from detspec.reference.pyramids import *
    from detspec.reference.regions.letterboxing import *
    from detspec.reference.regions.pooling import *
    from detspec.reference.regions.resampling import *
    from detspec.reference.suppression import *
    from detspec.reference.upsampling import *


def __getattr__(name: str) -> Any:
    return exports.find(__name__, name)
