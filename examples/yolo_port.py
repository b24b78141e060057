"""YOLOv8's post-processing in NumPy, as an ONNX deployment has it, and a slip in it.

detspec verify yolo_postprocess examples/yolo_port.py:postprocess --like ultralytics
detspec verify yolo_postprocess examples/yolo_port.py:without_classes --like ultralytics
"""

import numpy as np


def postprocess(prediction, score_threshold, iou_threshold, max_detections, by_class=True):
    """From (B, 4 + C, N) to each image's rows of x1, y1, x2, y2, score, label."""
    return [
        detect(image, score_threshold, iou_threshold, by_class)[:max_detections]
        for image in prediction
    ]


def without_classes(prediction, score_threshold, iou_threshold, max_detections):
    """A common slip: one NMS over all classes, so that a rider hides the bicycle."""
    return postprocess(prediction, score_threshold, iou_threshold, max_detections, by_class=False)


def detect(image, score_threshold=0.25, iou_threshold=0.7, by_class=True):
    centres, sizes, classes = np.split(image.T, [2, 4], axis=1)
    boxes = np.hstack([centres - sizes / 2, centres + sizes / 2])
    scores, labels = classes.max(axis=1), classes.argmax(axis=1)
    areas = np.prod(boxes[:, 2:] - boxes[:, :2], axis=1)
    order = np.argsort(-scores)
    waiting, kept = order[scores[order] > score_threshold], []
    while len(waiting):
        best, waiting = waiting[0], waiting[1:]
        kept.append(best)
        start = np.maximum(boxes[best, :2], boxes[waiting, :2])
        end = np.minimum(boxes[best, 2:], boxes[waiting, 2:])
        shared = np.prod(np.maximum(end - start, 0), axis=1)
        hidden = shared > iou_threshold * (areas[best] + areas[waiting] - shared)
        if by_class:
            hidden &= labels[waiting] == labels[best]
        waiting = waiting[~hidden]
    return np.column_stack([boxes, scores, labels])[kept]
