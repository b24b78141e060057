from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from detspec import reference
from detspec.reference.heads import sigmoid
from detspec.reference.losses import BACKGROUND, binary_entropy
from detspec.reference.numbers import log
from detspec.strategies import arguments
from tests.support import smallest

probabilities = st.integers(1, 99).map(lambda percent: Fraction(percent, 100))


def logit(p):
    return log(Fraction(p) / (1 - Fraction(p)))


def focal(p_t, positive, alpha=None, gamma=2):
    return reference.focal_loss(logit(p_t if positive else 1 - p_t), positive, alpha, gamma)


def times_less(p_t, positive=1, alpha=None):
    return float(-log(p_t) / focal(p_t, positive, alpha))


@pytest.mark.claim("LOSS-1")
@given(st.integers(-120, 120))
def test_a_prediction_is_a_centre_a_size_and_a_probability(objectness):
    assert 0 < sigmoid(Fraction(objectness)) < 1
    assert reference.box_convert([(5, 4, 6, 2)], "cxcywh", "xyxy") == [[2, 3, 8, 5]]
    assert reference.box_convert([(5, 4, 6, 2)], "xywh", "xyxy") == [[5, 4, 11, 6]]


@pytest.mark.claim("LOSS-2")
def test_the_loss_is_a_sum_of_three_terms_whose_normaliser_is_open():
    row, target = [3, 0.5, 0, 0, 1, 2, -1], [0, 0, 0, 0]
    terms = (
        reference.objectness_loss([1], [1], [1])[0]
        + reference.cross_entropy([[2, -1]], [1])[0]
        + 5 * sum(reference.smooth_l1_loss(row[:4], target, 1))
    )
    call = [row, row], [1, 1], [target, target], 5, 1
    assert reference.detection_loss(*call) == 2 * terms
    assert reference.detection_loss(*call, normaliser="positives") == terms


@pytest.mark.claim("LOSS-3")
def test_the_two_objectness_targets_can_pull_in_opposite_directions():
    def opposed(call):
        one, iou = (reference.objectness_loss_gradient(**call, target=t) for t in ("one", "iou"))
        return any(a < 0 < b for a, b in zip(one, iou, strict=True))

    assert smallest(arguments("objectness_loss"), opposed)["positive"].tolist() == [1]


@pytest.mark.claim("LOSS-3")
@pytest.mark.libraries
def test_the_head_of_yolov8_has_no_objectness():
    import torch
    from ultralytics.nn.modules import Detect

    head = Detect(nc=80, ch=(16,)).eval()
    head.stride = torch.tensor([8.0])
    assert head([torch.zeros(1, 16, 2, 2)])[0].shape == (1, 4 + 80, 4)


@pytest.mark.claim("LOSS-4")
def test_a_box_weighs_ten_times_an_empty_cell():
    # Unweighted, the offset and the objectness each have a slope of 1/2.
    rows, targets = [[0.5, 0, 0, 0, 0, 0]] * 2, [[0] * 4] * 2
    box, empty = reference.detection_loss_gradient(rows, [0, BACKGROUND], targets, 5, 0.5)
    assert float(box[0] / empty[4]) == 10


@pytest.mark.claim("LOSS-5")
@given(arguments("detection_loss"))
def test_background_is_classified_but_not_regressed(call):
    slopes = reference.detection_loss_gradient(**{**call, "lambda_noobj": 1})
    for row, label in zip(slopes, call["labels"], strict=True):
        assert row[4] >= 0 if label == BACKGROUND else row[4] <= 0
        assert label != BACKGROUND or not any(row[:4])


@pytest.mark.claim("LOSS-5")
def test_background_as_a_class_of_the_softmax_pushes_every_other_down():
    ((background, *others),) = reference.cross_entropy_gradient([[0, 1, -2]], [0])
    assert background < 0 < min(others)


@pytest.mark.claim("FL-1")
@given(probabilities)
def test_cross_entropy_is_minus_log_p_t(p):
    assert float(binary_entropy(logit(p), 1)) == float(-log(p))
    assert float(binary_entropy(logit(p), 0)) == float(-log(1 - p))


@pytest.mark.claim("FL-2")
@given(probabilities, probabilities, st.integers(0, 5))
def test_the_focal_formula(p_t, alpha, gamma):
    for positive, alpha_t in ((1, alpha), (0, 1 - alpha)):
        written = -alpha_t * (1 - p_t) ** gamma * log(p_t)
        assert float(focal(p_t, positive, alpha, gamma)) == float(written)


@pytest.mark.claim("FL-2")
def test_the_focal_loss_of_an_easy_example():
    values = [f"{float(focal(Fraction('0.9'), positive, 0.25)):.6e}" for positive in (1, 0)]
    assert values == ["2.634013e-04", "7.902039e-04"]


@pytest.mark.claim("FL-3")
def test_a_hundred_times_less():
    p_t = Fraction("0.9")
    assert times_less(p_t) == 100
    assert [times_less(p_t, positive, 0.25) for positive in (1, 0)] == [400, 400 / 3]


@pytest.mark.claim("FL-4")
def test_a_thousand_times_less():
    assert times_less(Fraction("0.968")) == 976.5625
    assert times_less(Fraction("0.968377")) < 1000 < times_less(Fraction("0.968378"))


@pytest.mark.claim("FL-5")
@given(probabilities)
def test_an_object_weighs_a_third_of_background(p_t):
    assert float(focal(p_t, 1, 0.25) / focal(p_t, 0, 0.25)) == 1 / 3


@pytest.mark.claim("FL-6")
@pytest.mark.parametrize(
    ("labels", "per_image", "per_batch"),
    [([[0, 0], [0, 0]], 1, 1), ([[0, 0], [0, -1]], 1.5, 4 / 3), ([[-1, -1], [-1, -1]], 2, 4)],
)
def test_the_normaliser_is_open(labels, per_image, per_batch):
    # Every anchor has the same loss, log 2.
    losses = [
        reference.normalised_focal_loss(np.zeros((2, 2, 1)), labels, None, 0, normaliser=by)
        for by in ("image", "batch")
    ]
    assert [float(loss / log(2)) for loss in losses] == [per_image, per_batch]


@pytest.mark.claim("FL-7")
@given(st.lists(probabilities, min_size=2, max_size=2, unique=True), st.sampled_from([0.5, 1, 2]))
def test_only_the_focal_factor_tells_easy_from_hard(pair, gamma):
    def weights(gamma):
        return [float(focal(p_t, 0, 0.25, gamma) / -log(p_t)) for p_t in sorted(pair)]

    hard, easy = weights(gamma)
    assert hard > easy
    assert weights(0) == [0.75, 0.75]


@pytest.mark.claim("MASK-1")
@pytest.mark.parametrize("label", range(3))
def test_only_the_mask_of_the_true_class_gets_a_gradient(label):
    logits, targets = np.zeros((1, 3, 28, 28)), np.eye(28)[None]
    (slopes,) = np.array(reference.mask_loss_gradient(logits, [label], targets), float)
    assert np.count_nonzero(slopes, axis=(1, 2)).tolist() == [
        28 * 28 * (c == label) for c in range(3)
    ]
    assert slopes[label, 0, 0] < 0 < slopes[label, 0, 1]
