import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import detspec
from detspec import implementations, reference
from detspec.strategies import arguments
from tests.support import tensors

matchings = st.sampled_from(
    [reference.Matching(), reference.Matching("best_then_check", gt_tie="first")]
)


@given(call=arguments("match_detections", dtype="int32"), matching=matchings)
def test_on_integer_boxes_the_matches_are_those_of_the_reference(call, matching, device):
    call["iou_threshold"] = round(4 * call["iou_threshold"]) / 4
    ours = implementations.match_detections(*tensors(call, device), match=matching.match)
    assert ours.tolist() == reference.match_detections(**call, matching=matching)
    detspec.assert_correct("match_detections", call, ours, conventions=vars(matching))


@given(call=arguments("precision_recall_curve"))
def test_the_curve_and_its_envelope_are_those_of_the_reference(call, device):
    exact = reference.precision_recall_curve(**call)
    for curve in (
        implementations.precision_recall_curve(*tensors(call, device)),
        implementations.precision_recall_curve(**call),
    ):
        assert [part.tolist() for part in curve] == [[*map(float, part)] for part in exact]
        envelope = implementations.precision_envelope(curve[0])
        assert envelope.tolist() == [*map(float, reference.precision_envelope(exact[0]))]


@pytest.mark.parametrize("objects", [0, 1])
def test_fewer_objects_than_hits_are_refused(objects):
    with pytest.raises(ValueError, match="objects must be at least 2"):
        implementations.precision_recall_curve(np.array([True, True]), objects)
