import numpy as np

from tests.planted import Planted
from tests.planted.anchored_heads import sigmoid, softmax
from tests.planted.heads import postprocessor


def grid(rows, columns, dtype):
    return np.stack(np.meshgrid(np.arange(columns), np.arange(rows)), axis=-1).astype(dtype)


def flat(centre, size, scores):
    boxes = np.concatenate([centre - size / 2, centre + size / 2], axis=-1)
    return boxes.reshape(len(boxes), -1, 4), scores.reshape(len(boxes), -1, scores.shape[-1])


def cells(rounding=np.floor, order=1):
    def responsible(boxes, image_size, grid_size):
        centres = (boxes[:, 1::-1] + boxes[:, :1:-1]) / 2
        return rounding(centres / (np.float32(image_size[::order]) / np.float32(grid_size)))

    return responsible


def yolov1(power=2, confident=True):
    def decode(prediction, count, image_size):
        images, rows, columns, _ = prediction.shape
        boxes = prediction[..., : 5 * count].reshape(images, rows, columns, count, 5)
        centre = (grid(rows, columns, boxes.dtype)[:, :, None] + boxes[..., :2]) / (columns, rows)
        scores = prediction[..., None, 5 * count :] * boxes[..., 4:] ** confident
        corners, scores = flat(centre, boxes[..., 2:4] ** power, scores)
        return corners * np.tile(image_size[::-1], 2), scores

    return decode


def yolov3(score=sigmoid, squared=False, cell_by_cell=False, swap=slice(None)):
    def decode(prediction, anchors, stride):
        images, _, rows, columns = prediction.shape
        logits = np.moveaxis(prediction.reshape(images, len(anchors), -1, rows, columns), 2, -1)
        shift, growth = sigmoid(logits[..., :2]), np.exp(logits[..., 2:4])
        if squared:
            shift, growth = 2 * shift - 0.5, (2 * sigmoid(logits[..., 2:4])) ** 2
        parts = (
            (grid(rows, columns, logits.dtype)[..., swap] + shift) * stride,
            growth * (anchors / stride)[:, None, None] * stride,
            sigmoid(logits[..., 4:5]) * score(logits[..., 5:]),
        )
        return flat(*(np.moveaxis(part, 1, 3) if cell_by_cell else part for part in parts))

    return decode


def yolov8(middle=0.5):
    def decode(box_logits, class_logits, stride):
        images, _, rows, columns = box_logits.shape
        bins = np.moveaxis(box_logits, 1, -1).reshape(images, rows, columns, 4, -1)
        steps = np.arange(bins.shape[-1], dtype=bins.dtype)
        near, far = np.split(softmax(bins) @ steps if len(steps) > 1 else bins[..., 0], 2, axis=-1)
        centre = grid(rows, columns, bins.dtype) + middle + (far - near) / 2
        scores = sigmoid(np.moveaxis(class_logits, 1, -1))
        return flat(centre * stride, (near + far) * stride, scores)

    return decode


def nms_free(**options):
    select = postprocessor(suppress=lambda _, scores, *__: np.arange(len(scores)), **options)
    return lambda boxes, scores, threshold, most: select(boxes, scores, threshold, None, most)


BOXES, SCORES = "boxes-follow-from-the-cell", "scores-follow-from-the-cell"
CENTRE, ONE = "the-cell-holds-the-centre", {"boxes": 1}

FAULTS = [
    Planted("edges go up", "yolov1_cells", cells(lambda x: np.ceil(x) - 1), CENTRE, shrinks_to=ONE),
    Planted("width for height", "yolov1_cells", cells(order=-1), CENTRE, shrinks_to=ONE),
    Planted(
        "no confidence", "yolov1_decode", yolov1(confident=False), SCORES, shrinks_to={"rows": 1}
    ),
    Planted(
        "row for column",
        "yolov3_decode",
        yolov3(swap=slice(None, None, -1)),
        BOXES,
        shrinks_to={"anchors": 1, "classes": 1},
    ),
    Planted("from the corner", "yolov8_decode", yolov8(middle=0), BOXES, shrinks_to={"rows": 1}),
    Planted(
        "cap in input order",
        "nms_free_postprocess",
        nms_free(cap="in input order"),
        "caps-are-respected",
        settings={"domain": {"max_boxes": 32}},
        shrinks_to={"boxes": 2},
    ),
]

VARIANTS = [
    Planted("by the cell's size", "yolov1_cells", cells()),
    Planted("normalised", "yolov1_decode", yolov1(power=1), conventions={"sizes": "plain"}),
    Planted(
        "v2, cell by cell",
        "yolov3_decode",
        yolov3(softmax, cell_by_cell=True),
        conventions={"scoring": "softmax", "box_order": "cell"},
    ),
    Planted("v5", "yolov3_decode", yolov3(squared=True), conventions={"coder": "squared"}),
    Planted("through centre form", "yolov8_decode", yolov8()),
    Planted(
        "every pair",
        "nms_free_postprocess",
        nms_free(multi_label=True),
        conventions={"cap": "as_given", "multi_label": True},
    ),
]
