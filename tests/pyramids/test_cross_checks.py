"""The reference, the implementations and torchvision give legal answers to the same calls."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torchvision.models.detection.backbone_utils import resnet_fpn_backbone
from torchvision.ops.poolers import LevelMapper

import detspec
from detspec import implementations, reference, spec
from detspec.libraries.detspec.pyramids import CONVENTIONS
from detspec.libraries.torchvision import pyramids as torchvision
from detspec.strategies import arguments
from tests.support import tensors


@pytest.mark.parametrize("operation", CONVENTIONS)
@given(data=st.data())
def test_reference_and_implementation_in_every_dtype(operation, device, data):
    dtype = data.draw(st.sampled_from(spec.operation(operation).dtypes))
    call = data.draw(arguments(operation, dtype=dtype))
    ours = getattr(implementations, operation)(*tensors(call, device))
    for output in (ours, getattr(reference, operation)(**call)):
        detspec.assert_correct(operation, call, output, like="detspec")


@pytest.mark.parametrize("operation", torchvision.CONVENTIONS)
@given(data=st.data())
def test_torchvision(operation, device, data):
    call = data.draw(arguments(operation))
    output = getattr(torchvision, operation)(*tensors(call, device))
    detspec.assert_correct(operation, call, output, like="detspec")


@given(st.integers(0, 3), st.integers(0, 4), st.sampled_from([56, 128, 224]), st.integers(2, 5))
def test_other_ranges_of_levels(device, k_min, more, scale, level):
    sides = torch.arange(0, 2000.0, device=device)[:, None]
    boxes = torch.cat([0 * sides, 0 * sides, sides, sides], dim=1)
    settings = k_min, k_min + more, scale, level
    expected = k_min + LevelMapper(*settings)([boxes])
    assert torch.equal(implementations.fpn_level(boxes, *settings), expected)


def test_pyramid_sizes_are_those_of_a_real_backbone():
    with torch.device("meta"):
        backbone = resnet_fpn_backbone(backbone_name="resnet18", weights=None).eval()
        for size in ((800, 1333), (1, 33), (61, 129)):
            maps = backbone(torch.empty(1, 3, *size)).values()
            assert [one.shape[2:] for one in maps] == implementations.pyramid_sizes(size)
