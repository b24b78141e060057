"""Two NumPy versions of NMS, to try detspec on.

detspec verify nms examples/numpy_nms.py:nms
detspec verify nms examples/numpy_nms.py:nms_without_clamp
"""

import numpy as np


def nms(boxes, scores, iou_threshold, least_side=0):
    areas = np.prod(boxes[:, 2:] - boxes[:, :2], axis=1)
    waiting, kept = np.argsort(-scores), []
    while len(waiting):
        best, waiting = waiting[0], waiting[1:]
        kept.append(best)
        start = np.maximum(boxes[best, :2], boxes[waiting, :2])
        end = np.minimum(boxes[best, 2:], boxes[waiting, 2:])
        shared = np.prod(np.maximum(end - start, least_side), axis=1)
        waiting = waiting[shared <= iou_threshold * (areas[best] + areas[waiting] - shared)]
    return kept


def nms_without_clamp(boxes, scores, iou_threshold):
    """A common slip: two negative sides multiply into a positive overlap."""
    return nms(boxes, scores, iou_threshold, least_side=-np.inf)
