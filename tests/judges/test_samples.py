"""RoIAlign's samples: how many a bin may have, and which of them may be on the map."""

import numpy as np
import pytest

from detspec.spec.core.bounded import SAFETY, Bounded
from detspec.spec.core.dtypes import FLOAT32
from detspec.spec.regions.roi_align import _Direction
from detspec.spec.regions.weights import or_else


def side(start, length, start_slack=0, length_slack=0):
    """One bin over a map of four cells."""
    start, length = (
        Bounded([value], [slack / SAFETY], FLOAT32)
        for value, slack in ((start, start_slack), (length, length_slack))
    )
    return _Direction(start, length, exact=np.array([False]), bins=1, cells=4)


@pytest.mark.parametrize(
    ("length", "slack", "usual", "other"),
    [(2, 0, 2, 2), (2.5, 0.4, 3, 3), (1.9, 0.2, 2, 3), (2.1, 0.2, 3, 2)],
)
def test_a_bin_has_a_sample_for_each_cell_that_it_may_be_long(length, slack, usual, other):
    direction = side(0, length, length_slack=slack)
    weights, most = direction.weights(sampling_ratio=0)
    expected = or_else(direction.weights(usual)[0], direction.weights(other)[0])
    assert most == max(usual, other)
    assert np.array_equal([weights.value, weights.error], [expected.value, expected.error])


def test_a_bin_without_length_has_no_sample_and_one_of_three_counts_is_unknown():
    weights, most = side(1, 0).weights(sampling_ratio=0)
    assert (most, weights.value.any(), weights.error.any()) == (0, False, False)
    assert np.isinf(side(0, 2.5, length_slack=0.8).weights(sampling_ratio=0)[0].error).all()


@pytest.mark.parametrize(
    ("position", "slack", "legal"),
    [(-0.5, 0.3, [1]), (-0.9, 0.3, [0, 1]), (-1.1, 0.3, [0, 1]), (-9, 1.9, [0]), (-9, 2.1, [0, 1])],
)
def test_a_sample_is_in_doubt_near_the_cut_off_or_if_its_error_spans_the_map(
    position, slack, legal
):
    weights, _ = side(position, 0, start_slack=slack).weights(sampling_ratio=1)
    assert [weight for weight in (0, 1) if weights[0, 0, 0].interval().holds(weight)] == legal
