import math
from fractions import Fraction

import pytest
import torch
import torchvision
from hypothesis import given
from hypothesis import strategies as st

import detspec
from benchmarks.workloads import detections
from detspec import implementations, reference
from detspec.spec.core.dtypes import NUMBERS
from detspec.spec.losses.gradients import with_gradient
from detspec.strategies import arguments
from tests.support import tensors

KINDS = ["generalized_box_iou", "distance_box_iou", "complete_box_iou"]
NAMES = [*KINDS, *(f"{kind}_loss" for kind in KINDS)]


@pytest.mark.parametrize("name", NAMES)
@given(data=st.data())
def test_reference_implementation_and_torchvision_agree(name, device, data):
    dtype = data.draw(st.sampled_from(("float32",) * 3 + NUMBERS))
    call = data.draw(arguments(name, dtype=dtype))

    def check(function, eps):
        boxes = tensors(call, device)
        output = with_gradient(function, None, *boxes) if "loss" in name else function(*boxes)
        detspec.assert_correct(name, call, output, conventions={"eps": eps})

    detspec.assert_correct(name, call, getattr(reference, name)(**call), conventions={"eps": 0})
    check(getattr(implementations, name), 0)
    if dtype == "float32":
        check(getattr(torchvision.ops, name), 1e-7)


def test_worked_example():
    a, b = [(0, 0, 2, 2)], [(1, 1, 3, 4)]
    assert reference.generalized_box_iou(a, b) == [[Fraction(-5, 36)]]
    assert reference.distance_box_iou(a, b) == [[Fraction(-17, 900)]]
    assert round(float(reference.complete_box_iou(a, b)[0][0]), 7) == -0.0191645


@pytest.mark.parametrize("kind", KINDS)
def test_boxes_without_area_have_finite_losses_and_gradients(kind, device):
    flat = torch.tensor([[1.0, 1, 1, 1], [0, 1, 2, 1], [1, 0, 1, 2], [0, 0, 2, 2]], device=device)
    loss = getattr(implementations, f"{kind}_loss")
    output = with_gradient(loss, None, flat.repeat(4, 1), flat.repeat_interleave(4, 0))
    assert all(part.isfinite().all() for part in output.values())


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("bad", [math.nan, math.inf, -math.inf])
def test_a_coordinate_that_is_not_finite_spoils_its_own_entries_only(kind, bad, device):
    boxes = torch.tensor([[0, 0, 2, bad], [1, 1, 3, 4]], device=device)
    result = getattr(implementations, kind)(boxes, boxes)
    assert result.isnan().tolist() == [[True, True], [True, False]]


@pytest.mark.parametrize("name", [name for name in NAMES if "complete" not in name])
def test_the_gradient_is_right(name, device):
    """CIoU's is not its derivative, by design: its alpha is held fixed."""
    boxes = torch.from_numpy(detections(10)[0]).to(device, torch.float64)
    halves = boxes[:5].requires_grad_(), boxes[5:].requires_grad_()
    assert torch.autograd.gradcheck(getattr(implementations, name), halves)


def test_reductions():
    a, b = torch.tensor([[0, 0, 2, 1]] * 2), torch.tensor([[0, 0, 1, 1], [0, 0, 2, 1]])
    loss = implementations.generalized_box_iou_loss
    assert [loss(a, b, how).tolist() for how in ("none", "sum", "mean")] == [[0.5, 0], 0.5, 0.25]
    assert loss(a[:0], b[:0], "mean") == 0


@pytest.mark.parametrize(
    ("name", "options", "culprit"),
    [
        ("generalized_box_iou", {"boxes2": torch.zeros(2, 5)}, "boxes2"),
        ("distance_box_iou", {"eps": -1}, "eps"),
        ("complete_box_iou", {"boxes2": torch.zeros(2, 4, device="meta")}, "boxes2"),
        ("complete_box_iou_loss", {"boxes2": torch.zeros(3, 4)}, "boxes2"),
        ("distance_box_iou_loss", {"reduction": "max"}, "reduction"),
    ],
)
def test_a_bad_argument_is_named(name, options, culprit):
    given = {"boxes1": torch.zeros(2, 4), "boxes2": torch.zeros(2, 4), **options}
    with pytest.raises(ValueError, match=culprit):
        getattr(implementations, name)(**given)
