"""Each mistake that a record lists is named when a function makes it."""

import pytest

import detspec
from tests.planted import anchors, heads, regions
from tests.planted.losses import focal_in_numpy


def divides(features, rois, size, scale, ratio):
    return regions.align(features, rois, size, 1 / scale, ratio)


@pytest.mark.power
@pytest.mark.parametrize(
    ("operation", "function", "words"),
    [
        ("roi_align", divides, "divided by spatial_scale"),
        ("roi_pool", lambda f, r, *rest: regions.pool(f, r[:, [0, 2, 1, 4, 3]], *rest), "y1, x1"),
        ("focal_loss", lambda x, t, a, g: focal_in_numpy(x, t, 1 - a, g), "Background is weighed"),
        ("decode_boxes", lambda t, a: anchors.decode(t[:, [1, 0, 3, 2]], a), "t_y, t_x"),
        ("detr_postprocess", heads.detr(sizes=slice(None, None, -1)), "(width, height)"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_mistake_is_named(operation, function, words):
    findings = detspec.verify(operation, function, examples=20).findings
    assert findings
    assert all(words in finding.diagnosis for finding in findings)
