"""Pairwise IoU: the reference, the implementation and torchvision against each other."""

import numpy as np
import pytest
import torch
import torchvision
from hypothesis import given
from hypothesis import strategies as st

import detspec
from detspec import reference
from detspec.implementations import box_iou
from detspec.strategies import arguments
from tests.support import tensors
from tests.suppression.crowds import BOXES, crowd

NAN, INF = float("nan"), float("inf")
either_path = pytest.mark.parametrize("gradient", [False, True], ids=["kernel", "autograd"])


def assert_identical(actual, expected):
    torch.testing.assert_close(actual.detach().cpu(), expected, rtol=0, atol=0, equal_nan=True)


@given(call=arguments("box_iou", domain={"zero_area": False}))
def test_is_legal_and_equals_torchvision(device, call):
    actual = box_iou(*tensors(call, device))
    assert actual.device.type == torch.device(device).type
    detspec.assert_correct("box_iou", call, actual, like="detspec")
    assert_identical(actual, torchvision.ops.box_iou(*tensors(call, "cpu")))


@given(call=arguments("box_iou", dtype="int32"))
def test_whole_numbers_give_the_reference_rounded_once(device, call):
    boxes1, boxes2 = tensors(call, device)
    expected = [[float(iou) for iou in row] for row in reference.box_iou(*call.values())]
    assert box_iou(boxes1.double(), boxes2).tolist() == expected


@pytest.mark.parametrize("dtype", ["float32", "float64", "float16", "int64", "int16", "uint8"])
@given(data=st.data())
def test_every_dtype_is_right(device, dtype, data):
    call = data.draw(arguments("box_iou", dtype=dtype))
    actual = box_iou(*tensors(call, device))
    assert actual.dtype == (torch.float64 if dtype == "float64" else torch.float32)
    detspec.assert_correct("box_iou", call, actual, like="detspec")


@either_path
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("kind", BOXES)
def test_crowds_equal_torchvision_except_that_no_union_gives_zero(
    device, seed, kind, dtype, gradient
):
    boxes = crowd(np.random.default_rng(seed), 333, 0.5, kind, dtype=dtype)[0]
    areas = torchvision.ops.box_area(boxes)
    expected = torchvision.ops.box_iou(boxes, boxes)
    expected[(areas[:, None] + areas == 0) & expected.isnan()] = 0
    boxes = boxes.to(device).requires_grad_(gradient)
    assert_identical(box_iou(boxes, boxes[::3]), expected[:, ::3])


@either_path
def test_improper_boxes(device, gradient):
    boxes = [[0, 0, 2, 2], [1, 1, 1, 1], [2, 2, 0, 0], [0, 0, INF, 2], [0, NAN, 2, 2]]
    boxes = torch.tensor(boxes, device=device, requires_grad=gradient)
    expected = [[1, 0, 0, 0, NAN], [0, 0, 0, 0, NAN], [0, 0, 0, 0, NAN], [0, 0, 0, NAN, NAN]]
    assert_identical(box_iou(boxes[:4], boxes), torch.tensor(expected))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_does_not_overflow(device, dtype):
    boxes = torch.tensor([[0, 0, 1024, 1024], [0, 0, 1024, 256]], dtype=dtype, device=device)
    assert box_iou(boxes, boxes).tolist() == [[1, 0.25], [0.25, 1]]


def test_the_gradient_is_right(device):
    boxes = crowd(np.random.default_rng(0), 12, 0.5, dtype="float64")[0].to(device)
    first, second = boxes[:5].requires_grad_(), boxes[5:].requires_grad_()
    assert box_iou(first, second).max() > 0
    assert torch.autograd.gradcheck(box_iou, (first, second))


def test_boxes_without_area_have_a_finite_gradient(device):
    boxes = torch.zeros(2, 4, device=device, requires_grad=True)
    box_iou(boxes.detach(), boxes).sum().backward()
    assert boxes.grad.isfinite().all()


def test_numpy_arrays_give_numpy_arrays():
    actual = box_iou(np.uint8([[0, 0, 200, 200]]), np.float64([[0, 0, 200, 50], [0, 0, 0, 0]]))
    assert (actual.dtype, actual.tolist()) == (np.float64, [[0.25, 0]])


@pytest.mark.parametrize(
    ("boxes2", "error", "message"),
    [
        (torch.zeros(4), ValueError, "boxes2 must have shape"),
        (torch.zeros(1, 4, device="meta"), ValueError, "boxes2 is on"),
        (torch.zeros(1, 4) * 1j, TypeError, "boxes2 must hold real numbers"),
    ],
)
def test_an_error_names_the_argument(boxes2, error, message):
    with pytest.raises(error, match=message):
        box_iou(torch.zeros(1, 4), boxes2)
