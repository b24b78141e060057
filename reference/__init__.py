"""Every formula, slow and literal, in exact arithmetic.

Functions take nested sequences, NumPy arrays or tensors, and return lists of Fractions.
"""

from detspec.reference.boxes import box_iou
from detspec.reference.heads import Selection, detr_postprocess, postprocess, yolo_postprocess
from detspec.reference.suppression import Overlap, batched_nms, nms

__all__ = [
    "Overlap",
    "Selection",
    "batched_nms",
    "box_iou",
    "detr_postprocess",
    "nms",
    "postprocess",
    "yolo_postprocess",
]
