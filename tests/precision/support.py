"""Scenes that are written out by hand."""

import numpy as np


def image(boxes, **columns):
    columns = {"labels": np.zeros(len(boxes), int)} | columns
    return {"boxes": np.float32(boxes).reshape(-1, 4)} | {
        k: np.array(v) for k, v in columns.items()
    }


def scene(objects, boxes, scores=None, **flags):
    """One image and one class. The scores fall, unless they are given."""
    scores = 1 / np.arange(1, len(boxes) + 1) if scores is None else scores
    predictions = [image(boxes, scores=np.float32(scores))]
    return {"predictions": predictions, "targets": [image(objects, **flags)]}


def ranked(hits, objects):
    """Unit boxes in a row: the objects, and a prediction on the next one for each hit."""
    places = np.where(hits, np.cumsum(hits) - 1, -1)
    return scene(*([(2 * x, 0, 2 * x + 1, 1) for x in side] for side in (range(objects), places)))
