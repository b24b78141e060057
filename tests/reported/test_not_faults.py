"""What has been reported against libraries although it was right, or the caller's mistake."""

import numpy as np
import pytest

import detspec
from detspec import reference
from tests.planted import boxes, suppression

SQUARE, FAR = [0, 0, 10, 10], [50, 50, 60, 60]
COCO = {"like": "pycocotools"}


def image(*rows):
    """A row is a box, a label and perhaps a score."""
    corners, labels, *scores = zip(*rows, strict=True)
    parts = {"boxes": np.float32(corners), "labels": np.int64(labels)}
    return parts | ({"scores": np.float32(scores[0])} if scores else {})


@pytest.mark.parametrize("value", [51 / 101, 51 / 202])
def test_scores_that_tie_across_images_may_be_ranked_either_way(value):
    predictions = [image((SQUARE, 0, 0.5)), image((FAR, 0, 0.5))]
    call = predictions, [image((SQUARE, 0))] * 2, 0.5
    detspec.assert_correct("average_precision", call, value, **COCO)


def test_a_class_without_objects_is_left_out():
    call = [image((SQUARE, 0, 0.5), (FAR, 1, 0.75))], [image((SQUARE, 0))], 0.5
    detspec.assert_correct("average_precision", call, 1.0, **COCO)


def test_recall_that_is_never_reached_has_precision_0():
    call = [image((SQUARE, 0, 0.5))], [image((SQUARE, 0), (FAR, 0))], 0.5
    detspec.assert_correct("average_precision", call, 51 / 101, **COCO)


@pytest.mark.parametrize(
    ("operation", "function", "call"),
    [
        ("box_iou", boxes.iou, [np.float32([[10, 10, 0, 0]])] * 2),
        ("nms", suppression.nms, [np.float32([[50, 50, 10, 10]]), np.float32([1]), 0.5]),
        ("rle_encode", reference.rle_encode, [np.uint8([[0, 255]])]),
    ],
    ids=["inverted corners", "sizes for corners", "a mask that is not binary"],
)
def test_an_impossible_input_is_blamed_on_the_caller(operation, function, call):
    result = detspec.verify(operation, function, cases=[call], dtypes=[call[0].dtype.name])
    assert not result.findings
    assert "does not fit" in result.error
