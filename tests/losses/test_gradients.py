"""How a loss' gradient is taken and judged."""

import numpy as np
import pytest
import torch.nn.functional as F

import detspec

CALL = np.array([[0.5, 3, -2, 0]], np.float32), np.zeros((1, 4), np.float32), 1.0
VALUE, GRADIENT = [[0.125, 2.5, 1.5, 0]], [[0.5, 1, -1, 0]]


def smooth_l1(predictions, targets, beta):
    return F.smooth_l1_loss(predictions, targets, reduction="none", beta=beta)


def verify(function):
    return detspec.verify("smooth_l1_loss", function, arrays="torch", cases=[CALL])


@pytest.mark.parametrize(
    "output", [VALUE, {"value": VALUE}, {"value": VALUE, "gradient": GRADIENT}]
)
def test_a_value_is_accepted_with_or_without_its_gradient(output):
    detspec.assert_correct("smooth_l1_loss", CALL, output)


@pytest.mark.parametrize(
    ("output", "rule"),
    [
        (GRADIENT, "is-smooth-l1"),
        ({"value": VALUE, "gradient": VALUE}, "gradient-is-the-derivative"),
        ({"value": VALUE, "gradient": np.full((1, 4), np.inf)}, "gradient-is-finite"),
        ({"value": VALUE, "grad": GRADIENT}, "output-is-well-formed"),
        ({"gradient": GRADIENT}, "output-is-well-formed"),
    ],
)
def test_a_wrong_part_is_named(output, rule):
    with pytest.raises(AssertionError, match=rule):
        detspec.assert_correct("smooth_l1_loss", CALL, output)


@pytest.mark.parametrize(
    ("function", "differentiable"),
    [
        (smooth_l1, True),
        (lambda *given: smooth_l1(*given).detach(), False),
        (lambda *given: smooth_l1(*given).numpy(), False),
    ],
)
def test_a_pass_says_whether_the_gradient_was_checked(function, differentiable):
    result = verify(function)
    assert result.status == "pass", str(result)
    assert ("a gradient" in result.runs[0].reached) == differentiable


def test_a_graph_that_does_not_reach_the_input_has_gradient_zero():
    def cut_off(predictions, targets, beta):
        return smooth_l1(predictions.detach().requires_grad_(), targets, beta)

    assert {f.rule for f in verify(cut_off).findings} == {
        "smooth_l1_loss.gradient-is-the-derivative"
    }
