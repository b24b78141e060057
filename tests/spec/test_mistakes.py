"""Each mistake that a record lists is named when a function makes it."""

import numpy as np
import pytest

import detspec
from tests.planted import anchors, heads, regions
from tests.planted.losses import focal_in_numpy
from tests.planted.suppression import by_class


def divides(features, rois, size, scale, ratio):
    return regions.align(features, rois, size, 1 / scale, ratio)


def suppressing_centres(as_size):
    def suppress(boxes, *rest):
        centres, sizes = (boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]
        return by_class(np.hstack([centres, sizes + centres * as_size]), *rest)

    return heads.yolo(heads.postprocessor(suppress=suppress))


@pytest.mark.power
@pytest.mark.parametrize(
    ("operation", "function", "words"),
    [
        ("roi_align", divides, "divided by spatial_scale"),
        ("roi_pool", lambda f, r, *rest: regions.pool(f, r[:, [0, 2, 1, 4, 3]], *rest), "y1, x1"),
        ("focal_loss", lambda x, t, a, g: focal_in_numpy(x, t, 1 - a, g), "Background is weighed"),
        ("decode_boxes", lambda t, a: anchors.decode(t[:, [1, 0, 3, 2]], a), "t_y, t_x"),
        ("detr_postprocess", heads.detr(sizes=slice(None, None, -1)), "(width, height)"),
        ("yolo_postprocess", suppressing_centres(False), "NMS is given centre x"),
        ("yolo_postprocess", suppressing_centres(True), "as the top left corner"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_mistake_is_named(operation, function, words):
    domain = {"max_boxes": 40} if operation == "yolo_postprocess" else {}
    findings = detspec.verify(operation, function, examples=20, domain=domain).findings
    assert findings
    assert all(words in finding.diagnosis for finding in findings)
