"""Soft-NMS against the reference, and its judge against every order of picks."""

import itertools

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import detspec
from detspec import implementations, reference
from detspec.implementations import linear_soft_nms, soft_nms
from detspec.implementations.suppression import _soft_cuda
from detspec.strategies import arguments
from tests.support import tensors
from tests.suppression.crowds import BOXES, SCORES, crowd

NAN, INF = float("nan"), float("inf")


@pytest.mark.parametrize("name", ["soft_nms", "linear_soft_nms"])
@given(data=st.data())
def test_it_follows_the_reference_in_every_dtype(device, name, data):
    dtype = data.draw(st.sampled_from(detspec.spec.operation(name).dtypes))
    call = data.draw(arguments(name, dtype=dtype))
    indices, scores = getattr(implementations, name)(*tensors(call, device))
    assert indices.device.type == scores.device.type == torch.device(device).type
    detspec.assert_correct(name, call, (indices, scores), like="detspec")


# Neighbours have IoU 3/5. All scores tie at first, so the first pick decides everything.
ROW = np.array([(x, 0, x + 4, 1) for x in range(4)], np.float32)


def test_exactly_the_orders_that_a_tie_allows_are_legal():
    scores, orders = np.full(4, 0.75, np.float32), [*map(list, itertools.permutations(range(4)))]
    possible = {
        tuple(order[i] for i in reference.soft_nms(ROW[order], scores, 0.5, 2**-6)[0])
        for order in orders
    }
    assert 4 <= len(possible) < len(orders)
    factors = np.exp(-2 * np.array(reference.box_iou(ROW, ROW), float) ** 2)
    for order in orders:
        decayed = [0.75 * factors[order[:turn], box].prod() for turn, box in enumerate(order)]
        try:
            detspec.assert_correct(
                "soft_nms", (ROW, scores, 0.5, 2**-6), (order, decayed), like="detspec"
            )
        except AssertionError:
            assert tuple(order) not in possible
        else:
            assert tuple(order) in possible


@pytest.mark.parametrize(("number", "kind"), list(enumerate(BOXES)))
def test_crowds_equal_the_plain_loop(seed, number, kind):
    """The linear decay has no exponential, so every bit agrees, and with it every tie."""
    scores, dtype = [*SCORES][number % len(SCORES)], ("float32", "float64")[number % 3 == 0]
    for count in (64, 65, 700):
        scene = crowd(np.random.default_rng(seed), count, 0.3, kind, scores, dtype)[:2]
        expected = _soft_cuda.pick_and_decay(*scene, 0.01, False, 0.3)
        assert all(map(torch.equal, linear_soft_nms(*scene, 0.3, 0.01), expected))


def test_a_gaussian_crowd_equals_the_plain_loop(seed):
    scene = crowd(np.random.default_rng(seed), 700, 0.3, dtype="float64")[:2]
    actual = soft_nms(*(column.numpy() for column in scene), 0.5, 0.01)
    expected = _soft_cuda.pick_and_decay(*scene, 0.01, True, 0.5)
    assert np.array_equal(actual[0], expected[0])
    assert actual[1] == pytest.approx(expected[1].numpy(), rel=1e-13)


def test_numbers_that_are_not_finite(device):
    boxes = torch.tensor([[0, 0, 2, 2]] * 3 + [[0, 0, NAN, 2]], device=device)
    indices, scores = soft_nms(boxes, torch.tensor([NAN, INF, 0.5, 0.25], device=device), 1.0)
    assert indices.tolist() == [1, 3, 2]
    assert scores.tolist() == pytest.approx([torch.finfo().max, 0.25, 0.5 / np.e])


@pytest.mark.parametrize(
    ("function", "changes"),
    [
        (soft_nms, {"sigma": 0}),
        (soft_nms, {"sigma": NAN}),
        (soft_nms, {"score_threshold": -1}),
        (soft_nms, {"scores": torch.ones(3)}),
        (soft_nms, {"scores": torch.ones(2, device="meta")}),
        (linear_soft_nms, {"iou_threshold": 2}),
    ],
)
def test_a_bad_argument_is_named(function, changes):
    with pytest.raises(ValueError, match=next(iter(changes))):
        function(**{"boxes": torch.ones(2, 4), "scores": torch.ones(2)} | changes)
