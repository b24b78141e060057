from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from detspec import implementations, reference
from tests.support import smallest, tensors


def scene(hits, objects):
    """Unit boxes in a row: the objects, and a prediction on the next one for each hit."""
    places = np.where(hits, np.cumsum(hits) - 1, -1)

    def image(places):
        boxes = np.float32([(2 * x, 0, 2 * x + 1, 1) for x in places]).reshape(-1, 4)
        return {"boxes": boxes, "labels": np.zeros(len(boxes), int)}

    predictions = [image(places) | {"scores": 1 / np.arange(1, len(hits) + 1)}]
    return {"predictions": predictions, "targets": [image(range(objects))], "iou_threshold": 0.5}


@pytest.mark.claim("AP-4")
@pytest.mark.parametrize(
    ("integration", "expected"),
    [
        ("all_points", Fraction(11, 15)),
        ("11_points", Fraction(41, 55)),
        ("101_points", Fraction(371, 505)),
    ],
)
def test_the_worked_example(integration, expected, device):
    call = scene([True, False, False, True, True], 3)
    assert reference.average_precision(**call, integration=integration) == expected
    ours = implementations.average_precision(*tensors(call, device), integration=integration)
    assert ours.item() == pytest.approx(float(expected), rel=1e-15)


@pytest.mark.claim("AP-4")
def test_the_worked_example_step_by_step():
    precisions, _ = reference.precision_recall_curve([True, False, False, True, True], 3)
    envelope = reference.precision_envelope(precisions)
    assert [10 * precisions[rank] for rank in (0, 3, 4)] == [10, 5, 6]
    assert [10 * envelope[rank] for rank in (0, 3, 4)] == [10, 6, 6]


@pytest.mark.claim("IOU-5")
@given(hits=st.lists(st.booleans(), max_size=6), spare=st.integers(1, 3))
def test_a_missed_object_lowers_ap_and_class_iou_unless_they_are_0(hits, spare):
    objects = sum(hits) + spare
    fewer, more = (scene(hits, count) for count in (objects, objects + 1))

    def pair_ious(call):
        ious = reference.box_iou(call["predictions"][0]["boxes"], call["targets"][0]["boxes"])
        return [max(row) for row, hit in zip(ious, hits, strict=True) if hit]

    def class_iou(call):
        first, second = (
            [[[x in call[side][0]["boxes"][:, 0] for x in range(-2, 2 * objects + 1)]]]
            for side in ("predictions", "targets")
        )
        return reference.mask_iou(first, second)[0][0]

    assert pair_ious(more) == pair_ious(fewer)
    for score in (class_iou, lambda call: reference.average_precision(**call)):
        assert score(more) < score(fewer) or score(more) == score(fewer) == 0


@pytest.mark.claim("IOU-5")
def test_a_sampled_ap_may_not_notice_a_missed_object():
    def unmoved(objects):
        before, after = (
            reference.average_precision(**scene([True], count), integration="11_points")
            for count in (objects, objects + 1)
        )
        return before == after > 0

    assert smallest(st.integers(1, 12), unmoved) == 4
