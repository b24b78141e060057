import math
from functools import partial

import numpy as np
import pytest
import torch
import torchvision
from hypothesis import given
from hypothesis import strategies as st

import detspec
from detspec import implementations, reference
from detspec.libraries import library
from detspec.libraries.torchvision import regions as adapters
from detspec.spec.core.dtypes import FLOATS
from detspec.spec.regions.roi_align import gradient_of_bins, gradient_of_features
from detspec.strategies import arguments
from tests.support import run_script, tensors


def calls(operation, **domain):
    return st.sampled_from(FLOATS).flatmap(lambda d: arguments(operation, dtype=d, domain=domain))


def assert_all_correct(operation, call, outputs, **conventions):
    for output in outputs:
        detspec.assert_correct(operation, call, output, conventions=conventions)


def with_torchvision(call, own, theirs):
    """Its kernels refuse bfloat16, and add float16 in float16."""
    return [own, theirs] if call["rois"].itemsize > 2 else [own]


@given(call=calls("roi_align"), aligned=st.booleans())
def test_roi_align(device, call, aligned):
    functions = with_torchvision(call, implementations.roi_align, torchvision.ops.roi_align)
    outputs = [f(*tensors(call, device), aligned=aligned) for f in functions]
    assert outputs[0].device.type == torch.device(device).type
    assert str(outputs[0].dtype) == f"torch.{call['features'].dtype}"
    outputs.append(reference.roi_align(**call, aligned=aligned))
    assert_all_correct("roi_align", call, outputs, aligned=aligned)


@given(call=calls("roi_align_backward"), aligned=st.booleans())
def test_roi_align_backward(device, call, aligned):
    functions = with_torchvision(call, implementations.roi_align, torchvision.ops.roi_align)
    outputs = [
        gradient_of_features(partial(f, aligned=aligned), None, *tensors(call, device))
        for f in functions
    ]
    features, rois, size, *options = call.values()
    gradient = gradient_of_bins((len(rois), features.shape[1], *size))
    outputs.append(
        reference.roi_align_backward(gradient, features, rois, *options, aligned=aligned)
    )
    assert_all_correct("roi_align_backward", call, outputs, aligned=aligned)


@given(call=calls("multiscale_roi_align", padded=False))
def test_multiscale_roi_align(device, call):
    def without_image_size(function):
        return lambda features, rois, _, *options: function(features, rois, *options)

    own = without_image_size(implementations.multiscale_roi_align)
    functions = with_torchvision(call, own, adapters.multiscale_roi_align)
    outputs = [f(*tensors(call, device)) for f in functions]
    outputs.append(without_image_size(reference.multiscale_roi_align)(*call.values()))
    assert_all_correct("multiscale_roi_align", call, outputs, aligned=False)


@given(call=calls("roi_pool"))
def test_roi_pool(device, call):
    functions = with_torchvision(call, implementations.roi_pool, torchvision.ops.roi_pool)
    outputs = [*(f(*tensors(call, device)) for f in functions), reference.roi_pool(**call)]
    assert_all_correct("roi_pool", call, outputs, corner_rounding="half_away")


def test_roi_pool_sends_the_gradient_to_each_maximum(device):
    features = torch.tensor([[[[1.0, 5, 2, 0], [3, 4, 1, 7]]]], device=device, requires_grad=True)
    rois = torch.tensor([[0.0, 0, 0, 3, 1], [0, 1, 0, 1, 0]], device=device)
    implementations.roi_pool(features, rois, (1, 2)).sum().backward()
    assert features.grad.tolist() == [[[[0, 3, 0, 0], [0, 0, 0, 1]]]]


@pytest.mark.parametrize("name", ["roi_align", "roi_pool"])
def test_boxes_may_be_listed_by_image_and_integers_are_widened(name, device):
    features = (torch.arange(64, device=device).reshape(2, 2, 4, 4) * 4).to(torch.uint8)
    rois = torch.tensor([[0, 0, 1, 3, 3], [1, 1, 0, 2, 4], [1, 0, 0, 255, 255]], device=device)
    listed = [rois[:1, 1:].to(torch.uint8), rois[1:, 1:].to(torch.uint8)]
    expected = getattr(torchvision.ops, name)(features.float(), rois.float(), 2)
    torch.testing.assert_close(getattr(implementations, name)(features, listed, 2), expected)


def test_a_cell_that_is_not_finite_reaches_only_the_bins_that_read_it(device):
    features = torch.tensor([[[[math.nan, 1, 2, 3, 4, math.inf]]]], device=device)
    rois = torch.tensor([[0.0, x, 0, x + 1, 0] for x in (0, 2, 4, 9)], device=device)
    aligned = implementations.roi_align(features, rois, 1).flatten().tolist()
    np.testing.assert_equal(aligned[:2] + aligned[3:], [math.nan, 2.5, 0])
    assert not math.isfinite(aligned[2])
    assert implementations.roi_pool(features, rois, 1).flatten().tolist() == [1, 3, math.inf, 0]


MAP, ROI = torch.zeros(2, 1, 4, 4), torch.tensor([[0.0, 0, 0, 1, 1]])


@pytest.mark.parametrize("function", ["roi_align", "roi_pool"])
@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("input", (MAP[0], ROI, 2)),
        ("input", (MAP[:, :, :0], ROI, 2)),
        ("boxes", (MAP, ROI[:, 1:], 2)),
        ("boxes", (MAP, [ROI], 2)),
        ("boxes", (MAP, ROI.to("meta"), 2)),
        ("boxes", (MAP, ROI + 2, 2)),
        ("boxes", (MAP, ROI - 1, 2)),
        ("boxes", (MAP, torch.tensor([[0, 0, 0, math.nan, 1]]), 2)),
        ("boxes", (MAP, torch.tensor([[0, 0, 0, math.inf, 1]]), 2)),
        ("output_size", (MAP, ROI, 0)),
        ("spatial_scale", (MAP, ROI, 2, 0.0)),
    ],
)
def test_errors_name_the_argument(function, name, call):
    with pytest.raises(ValueError, match=f"^{name}"):
        getattr(implementations, function)(*call)


def test_levels_must_agree_in_their_channels():
    with pytest.raises(ValueError, match=r"^features\[1\]"):
        implementations.multiscale_roi_align([MAP, torch.zeros(2, 3, 2, 2)], ROI, 2)


def test_a_given_roi_must_name_an_image():
    with pytest.raises(ValueError, match="index of an image"):
        detspec.assert_correct("roi_align", (MAP, ROI + 2, (1, 1), 1.0, 2), [[[[0]]]])


def violations(name):
    subject = next(s for s in library("torchvision").subjects() if s.name == name)
    findings = detspec.verify(subject.operation, subject, examples=60).findings
    assert findings
    for finding in findings:
        assert finding.kind == "violation"
        assert len(finding.input["rois"]) == 1
        with pytest.raises(AssertionError):
            run_script(finding.script)
    return findings


@pytest.mark.libraries
def test_torchvisions_python_roi_align_reads_the_edge_for_samples_off_the_map():
    findings = violations("torchvision.ops.roi_align._roi_align")

    def reads_the_edge(features, *rest):
        """On a map of ones, only a sample off the map makes a bin less than 1."""
        call = torch.ones_like(features), *rest
        lowered = torchvision.ops.roi_align(*call) < 0.99
        return (lowered & (adapters.python_roi_align(*call) == 1)).any()

    assert any(reads_the_edge(*tensors(finding.input, "cpu")) for finding in findings)
    for finding in findings:
        kernel = torchvision.ops.roi_align(*tensors(finding.input, "cpu"))
        detspec.assert_correct("roi_align", finding.input, kernel, like="torchvision")


@pytest.mark.libraries
def test_torchvisions_python_roi_align_takes_no_more_samples_than_the_map_has_cells():
    call = torch.ones(1, 1, 1, 1), torch.tensor([[0, 0, 0, 1, 1.25]]), (1, 1), 1.0, 0
    assert torchvision.ops.roi_align(*call).item() == 1
    with pytest.raises(AssertionError, match=r"is 1, but the function returned 0\.5"):
        detspec.assert_correct(
            "roi_align", call, adapters.python_roi_align(*call, False), like="torchvision"
        )


@pytest.mark.libraries
def test_torchvision_guesses_wrong_strides_for_a_thin_padded_image():
    for finding in violations("torchvision.ops.MultiScaleRoIAlign"):
        assert finding.avoided_by["padded"] is False
