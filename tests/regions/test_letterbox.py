import math
from fractions import Fraction

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import detspec
from detspec import implementations, reference, spec
from detspec.libraries import library
from detspec.strategies import arguments
from tests.planted.letterbox import FAULTS
from tests.support import run_script, tensors

DTYPES = st.sampled_from(spec.operation("unletterbox").dtypes)


@pytest.mark.parametrize("name", ["letterbox", "unletterbox"])
@given(data=st.data())
def test_implementation_and_reference_are_correct(name, device, data):
    call = data.draw(arguments(name, dtype=data.draw(DTYPES)))
    usual = library("detspec").conventions[name]
    fast = getattr(implementations, name)(*tensors(call, device))
    assert fast.device.type == torch.device(device).type
    detspec.assert_correct(name, call, fast, conventions=usual)
    detspec.assert_correct(name, call, getattr(reference, name)(**call), conventions=usual)


@given(call=arguments("letterbox"))
def test_the_reference_comes_back_exactly(call):
    boxes, *sizes = call.values()
    limits = sizes[1][::-1] * 2
    back = reference.unletterbox(reference.letterbox(boxes, *sizes), *sizes)
    assert back == np.clip(boxes, 0, limits).tolist()


def test_the_odd_pixel_of_padding_goes_to_the_bottom():
    assert reference.letterbox([[0, 0, 640, 427]], (640, 640), (427, 640)) == [[0, 106, 640, 533]]


@pytest.mark.parametrize(("rows", "legal"), [(226, False), (227, True), (228, True), (229, False)])
def test_a_side_of_exactly_227_and_a_half_may_round_either_way(rows, legal):
    call = np.float32([[13, 150, 26, 250]]), (416, 416), (210, 384)
    y1, y2 = ((y - (416 - rows) // 2) * Fraction(210, rows) for y in (150, 250))
    if legal:
        detspec.assert_correct("unletterbox", call, [[12, y1, 24, y2]], like="ultralytics")
    else:
        with pytest.raises(AssertionError, match="undoes-the-letterbox"):
            detspec.assert_correct("unletterbox", call, [[12, y1, 24, y2]], like="ultralytics")


def test_nan_stays_and_infinity_is_clipped_only_on_the_way_back(device):
    boxes = torch.tensor([[math.nan, -math.inf, math.inf, 4]], device=device)
    np.testing.assert_equal(
        implementations.letterbox(boxes, 8, 16).tolist(), [[math.nan, -math.inf, math.inf, 2]]
    )
    np.testing.assert_equal(
        implementations.unletterbox(boxes, 8, 16).tolist(), [[math.nan, 0, 16, 8]]
    )


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("boxes", (torch.zeros(2, 5), 8, 8)),
        ("input_size", (torch.zeros(2, 4), (8, 0), 8)),
        ("image_size", (torch.zeros(2, 4), 8, (8, 8, 3))),
        ("image_size", (torch.zeros(2, 4), 8, 7.5)),
    ],
)
def test_errors_name_the_argument(name, call):
    with pytest.raises(ValueError, match=f"^{name} must"):
        implementations.unletterbox(*call)


@pytest.mark.power
@pytest.mark.parametrize("planted", FAULTS[:4], ids=str)
def test_padding_and_clipping_faults_are_found_on_five_seeds(planted):
    for seed in range(5):
        result = planted.verify(seed=seed, examples=20, stop_at_first=True, shrink=False)
        assert result.status == "fail"


def round_trip(auto, **budget):
    subjects = library("ultralytics").subjects()
    subject = next(s for s in subjects if s.name.endswith(f"LetterBox(auto={auto})"))
    return detspec.verify("unletterbox", subject, **budget)


@pytest.mark.libraries
def test_scale_boxes_undoes_a_letterbox_of_fixed_size():
    result = round_trip(auto=False, examples=150)
    assert result.status == "pass", str(result)


@pytest.mark.libraries
@pytest.mark.parametrize("search_seed", range(5))
def test_scale_boxes_does_not_undo_a_letterbox_that_pads_to_the_stride(search_seed):
    result = round_trip(auto=True, seed=search_seed, examples=150)
    assert result.status == "fail", str(result)
    for finding in result.findings:
        assert finding.rule == "unletterbox.round-trip-returns-the-boxes"
        assert finding.kind == "violation"
        assert len(finding.input["boxes"]) <= 2
        with pytest.raises(AssertionError):
            run_script(finding.script)
