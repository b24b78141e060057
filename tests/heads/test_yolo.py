"""YOLO's decoders and its NMS-free selection, with each option, against the reference."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import detspec
from detspec import implementations
from detspec.strategies import arguments
from tests.support import tensors

NAN, INF = float("nan"), float("inf")
OPTIONS = {
    "yolov1_cells": {},
    "yolov1_decode": {"sizes": ["sqrt", "plain"]},
    "yolov3_decode": {"scoring": ["sigmoid", "softmax"], "coder": ["exp", "squared"]},
    "yolov8_decode": {},
    "nms_free_postprocess": {"multi_label": [True, False]},
}


@pytest.mark.parametrize("name", OPTIONS)
@given(data=st.data())
def test_each_option_gives_its_convention(device, name, data):
    dtype = data.draw(st.sampled_from(detspec.spec.operation(name).dtypes))
    call = data.draw(arguments(name, dtype=dtype))
    options = {key: data.draw(st.sampled_from(values)) for key, values in OPTIONS[name].items()}
    output = getattr(implementations, name)(*tensors(call, device), **options)
    detspec.assert_correct(name, call, output, like="detspec", conventions=options)


def test_independent_class_scores_need_not_sum_to_one(device):
    prediction = torch.tensor([0, 0, 0, 0, 30, 30, 30.0], device=device).view(1, 7, 1, 1)
    anchors = torch.tensor([[10, 14.0]], device=device)
    boxes, scores = implementations.yolov3_decode(prediction, anchors, 32)
    assert (boxes.tolist(), scores.tolist()) == ([[[11, 9, 21, 23]]], [[[1, 1]]])
    _, shared = implementations.yolov3_decode(prediction, anchors, 32, scoring="softmax")
    assert shared.tolist() == [[[0.5, 0.5]]]


def test_a_centre_that_is_in_no_cell_gets_the_nearest(device):
    boxes = torch.tensor([[-9, 0, -1, INF], [NAN, 30, 1, 32]], device=device)
    assert implementations.yolov1_cells(boxes, (32, 64), (4, 8)).tolist() == [[3, 0], [3, 0]]


@pytest.mark.parametrize(
    ("name", "shape", "rest", "spoilt"),
    [
        ("yolov1_decode", (1, 2, 2, 6), lambda device: (1, (8, 8)), 2),
        ("yolov3_decode", (1, 6, 2, 2), lambda device: (torch.ones(1, 2, device=device), 8), 2),
        (
            "yolov8_decode",
            (1, 8, 2, 2),
            lambda device: (torch.ones(1, 1, 2, 2, device=device), 8),
            1,
        ),
    ],
)
def test_a_nan_spoils_only_what_is_computed_from_it(device, name, shape, rest, spoilt):
    prediction = torch.ones(shape, device=device)
    prediction[0, 0, 0, 0] = NAN
    boxes, scores = getattr(implementations, name)(prediction, *rest(device))
    assert boxes[0, 0].isnan().sum() == boxes.isnan().sum() == spoilt
    assert scores.isfinite().all()


@pytest.mark.parametrize(
    ("name", "call", "argument"),
    [
        ("yolov1_cells", (torch.ones(1, 4), (8, 8), (0, 7)), "grid_size"),
        ("yolov1_decode", (torch.ones(1, 7, 7, 10), 2, (8, 8)), "boxes_per_cell"),
        ("yolov3_decode", (torch.ones(1, 20, 2, 2), torch.ones(3, 2), 8), "prediction"),
        ("yolov3_decode", (torch.ones(1, 18, 2, 2), torch.ones(3, 2), 0), "stride"),
        ("yolov8_decode", (torch.ones(1, 6, 2, 2), torch.ones(1, 3, 2, 2), 8), "box_logits"),
        ("yolov8_decode", (torch.ones(1, 8, 2, 2), torch.ones(1, 3, 2, 3), 8), "class_logits"),
        ("nms_free_postprocess", (torch.ones(1, 2, 4), torch.ones(1, 2, 1), 0.5, -1), "max_det"),
    ],
)
def test_a_bad_argument_is_named(name, call, argument):
    with pytest.raises(ValueError, match=argument):
        getattr(implementations, name)(*call)
