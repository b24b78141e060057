import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

import detspec
from detspec import implementations, reference, spec
from detspec.reference.matching import assignments, total_cost
from detspec.strategies import arguments
from tests.support import tensors


def is_legal(cost, pairs):
    try:
        detspec.assert_correct("assignment", [cost], pairs)
    except AssertionError:
        return False
    return True


@pytest.mark.parametrize("name", ["assignment", "padded_assignment", "detr_cost", "detr_match"])
@given(data=st.data())
def test_reference_and_implementation_agree(name, device, data):
    dtype = data.draw(st.sampled_from(spec.operation(name).dtypes))
    call = data.draw(arguments(name, dtype=dtype))
    options = (
        {"class_cost": data.draw(st.sampled_from(["softmax", "focal"]))} if "detr" in name else {}
    )
    ours = getattr(implementations, name)(*tensors(call, device), **options)
    for part in ours if isinstance(ours, tuple) else [ours]:
        assert part.device.type == torch.device(device).type
    for output in (getattr(reference, name)(**call, **options), ours):
        detspec.assert_correct(name, call, output, like="detspec", conventions=options)


@given(
    arrays(
        np.float32, array_shapes(min_dims=2, max_dims=2, max_side=4), elements=st.integers(-3, 3)
    )
)
def test_the_judge_accepts_every_optimum_and_nothing_else(cost):
    least = total_cost(cost, reference.assignment(cost))
    for pairs in assignments(*cost.shape):
        assert is_legal(cost, pairs) == (total_cost(cost, pairs) == least), pairs


@pytest.mark.parametrize("spare", [0, 1])
def test_the_judge_finds_a_gain_that_needs_every_row_to_move(spare):
    rows = np.arange(200)
    following = (rows + 1) % (200 + spare)
    cost = np.full((200, 200 + spare), 500.0)
    cost[rows, rows], cost[rows, following] = 0, 1
    cost[0, 1] = -200
    assert is_legal(cost, (rows, following))
    assert not is_legal(cost, (rows, rows))


def test_an_infinite_cost_forbids_its_pair(device):
    cost = torch.tensor([[math.inf, 9], [9, 0]], device=device)
    assert [part.tolist() for part in implementations.assignment(cost)] == [[0, 1], [1, 0]]


def test_a_nan_stays_in_its_row_of_the_cost(device):
    logits = torch.tensor([[math.nan, 0], [1, 0]], device=device)
    boxes, labels = torch.full((2, 4), 0.5, device=device), torch.tensor([0, 1], device=device)
    cost = implementations.detr_cost(logits, boxes, labels, boxes)
    assert cost.isnan().tolist() == [[True, True], [False, False]]


BOXES, LABELS = torch.full((2, 4), 0.5), torch.tensor([0, 1])


@pytest.mark.parametrize(
    ("name", "given", "culprit"),
    [
        ("assignment", (torch.zeros(3),), "cost"),
        *(
            ("assignment", (torch.full((1, 1), x),), "cost")
            for x in (math.nan, math.inf, -math.inf)
        ),
        ("padded_assignment", (BOXES, LABELS), "objects in cost"),
        ("padded_assignment", (BOXES.T, LABELS), "no_object"),
        ("detr_cost", (BOXES, BOXES, LABELS + 3, BOXES), "labels"),
        ("detr_cost", (BOXES, BOXES, LABELS, BOXES.to("meta")), "target_boxes"),
        ("detr_match", (BOXES, BOXES, LABELS, BOXES, (1, 5)), "weights"),
    ],
)
def test_a_bad_argument_is_named(name, given, culprit):
    with pytest.raises(ValueError, match=culprit):
        getattr(implementations, name)(*given)
