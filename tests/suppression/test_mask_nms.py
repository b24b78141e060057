import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import detspec
from detspec import implementations, reference
from detspec.strategies import arguments
from tests.planted.mask_suppression import FAULTS
from tests.support import tensors

# Each overlaps the next by 3 pixels of 5, and the one after by 2 of 6.
CHAIN = np.array([[[0 <= x - start < 4 for x in range(6)]] for start in range(3)])
SCORES = np.float32([0.9, 0.8, 0.7])


@pytest.mark.parametrize("mask_nms", [reference.mask_nms, implementations.mask_nms])
def test_worked_examples(mask_nms):
    assert list(mask_nms(CHAIN, SCORES, 0.5)) == [0, 2]
    assert list(mask_nms(CHAIN, SCORES[::-1], 0.25)) == [2]
    assert list(mask_nms(CHAIN, SCORES, 0.5, labels=np.array([0, 1, 1]))) == [0, 1]
    assert list(mask_nms(CHAIN[:2, :, 1:], SCORES[:2], 0.75)) == [0, 1]
    assert list(mask_nms(CHAIN & False, SCORES, 0)) == [0, 1, 2]


def test_the_reference_follows_each_convention():
    assert reference.mask_nms(CHAIN[:2, :, 1:], SCORES[:2], 0.75, iou_cmp=">=") == [0]
    assert reference.mask_nms(CHAIN & False, SCORES, 0.5, both_empty=1) == [0]


@given(data=st.data(), dtype=st.sampled_from(["bool", "uint8", "float16", "float64"]))
def test_the_implementation_equals_the_reference(data, dtype, device):
    call = data.draw(arguments("mask_nms", dtype=dtype))
    count = len(call["scores"])
    labels = np.int64(data.draw(st.lists(st.integers(0, 1), min_size=count, max_size=count)))
    # No quotient of small counts rounds onto one of these.
    call["iou_threshold"] = round(call["iou_threshold"] * 64) / 64
    kept = implementations.mask_nms(*tensors(call, device))
    assert (kept.dtype, kept.device.type) == (torch.int64, torch.device(device).type)
    assert kept.tolist() == reference.mask_nms(**call)
    detspec.assert_correct("mask_nms", call, kept, like="detspec")
    right = reference.mask_nms(**call, labels=labels)
    assert implementations.mask_nms(**call, labels=labels).tolist() == right
    assert implementations.mask_nms(**call, labels=labels, max_detections=2).tolist() == right[:2]


def test_three_pixels_of_five_are_not_above_a_threshold_of_three_fifths():
    assert implementations.mask_nms(CHAIN, SCORES, 0.6).tolist() == [0, 1, 2]


def test_a_nan_score_ranks_first():
    assert implementations.mask_nms(CHAIN, np.float32([np.inf, np.nan, 0]), 1).tolist() == [1, 0, 2]


@pytest.mark.parametrize(
    "wrong", [{"iou_threshold": 1.5}, {"max_detections": -1}, {"labels": np.zeros(2)}], ids=str
)
def test_an_impossible_argument_is_refused_by_name(wrong):
    with pytest.raises(ValueError, match=f"^{next(iter(wrong))} must"):
        implementations.mask_nms(CHAIN, SCORES, **{"iou_threshold": 0.5} | wrong)


@pytest.mark.power
@pytest.mark.parametrize(
    ("name", "words"),
    [("boxes for masks", "boxes around the masks"), ("over the smaller", "the smaller mask")],
)
def test_a_mistake_is_named(name, words):
    (planted,) = (fault for fault in FAULTS if fault.name == name)
    small = {"max_masks": 8, "max_side": 32}
    findings = detspec.verify("mask_nms", planted.function, examples=20, domain=small).findings
    assert findings
    assert all(words in finding.diagnosis for finding in findings)
