import math

import pytest
import torch
import torchvision
from hypothesis import given
from hypothesis import strategies as st

import detspec
from detspec import implementations, reference
from detspec.spec.core.dtypes import NUMBERS
from detspec.strategies import arguments
from tests.support import tensors


@pytest.mark.parametrize(
    ("operation", "name"), [("box_convert", "box_convert"), ("clip_boxes", "clip_boxes_to_image")]
)
@given(data=st.data())
def test_reference_implementation_and_torchvision_agree(operation, name, device, data):
    dtype = data.draw(st.sampled_from(("float32",) * 3 + NUMBERS))
    call = data.draw(arguments(operation, dtype=dtype))
    outputs = [getattr(reference, operation)(**call)]
    for library in (implementations, torchvision.ops) if dtype == "float32" else (implementations,):
        outputs.append(getattr(library, name)(*tensors(call, device)))
    for output in outputs:
        detspec.assert_correct(operation, call, output, like="torchvision")


def test_a_narrow_integer_neither_wraps_nor_rounds(device):
    boxes = torch.tensor([[128, 0, 131, 2]], dtype=torch.uint8, device=device)
    assert implementations.box_convert(boxes, "xyxy", "cxcywh").tolist() == [[129.5, 1, 3, 2]]
    assert implementations.clip_boxes_to_image(boxes, (1, 300)).tolist() == [[128, 0, 131, 1]]


def test_coordinates_that_are_not_finite(device):
    boxes = torch.tensor([[-math.inf, math.nan, math.inf, 1], [0, 0, 2, 2]], device=device)
    assert implementations.box_convert(boxes, "xyxy", "cxcywh")[1].tolist() == [1, 1, 2, 2]
    clipped = implementations.clip_boxes_to_image(boxes, (3, 4))[0]
    assert clipped.nan_to_num(nan=-1).tolist() == [0, -1, 4, 1]


@pytest.mark.parametrize(
    ("name", "given", "culprit"),
    [
        ("box_convert", (torch.zeros(4), "xyxy", "xywh"), "boxes"),
        ("box_convert", (torch.zeros(1, 4), "yxyx", "xywh"), "in_fmt"),
        ("box_convert", (torch.zeros(1, 4), "xyxy", "ltwh"), "out_fmt"),
        ("clip_boxes_to_image", (torch.zeros(1, 4), (3, -1)), "size"),
        ("clip_boxes_to_image", (torch.zeros(1, 4), (3, 8, 8)), "size"),
    ],
)
def test_a_bad_argument_is_named(name, given, culprit):
    with pytest.raises(ValueError, match=culprit):
        getattr(implementations, name)(*given)
