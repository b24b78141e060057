import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import detspec
from detspec import implementations, reference
from detspec.libraries.torchvision import regions as adapters
from detspec.spec.core.dtypes import FLOATS
from detspec.strategies import arguments
from tests.support import tensors

DTYPES = st.sampled_from(FLOATS)


@given(data=st.data(), antialias=st.booleans())
def test_crop_and_resize(device, data, antialias):
    call = data.draw(arguments("crop_and_resize", dtype=data.draw(DTYPES)))
    conventions = {"resampling": "antialiased" if antialias else "half_pixel"}
    outputs = [
        implementations.crop_and_resize(*tensors(call, device), antialias=antialias),
        reference.crop_and_resize(**call, **conventions),
    ]
    assert outputs[0].device.type == torch.device(device).type
    if antialias and call["image"].itemsize > 2:
        outputs.append(adapters.resized_crop(*tensors(call, device)))
    for output in outputs:
        detspec.assert_correct("crop_and_resize", call, output, conventions=conventions)


@given(data=st.data(), method=st.sampled_from(["sample", "resize"]), outside=st.booleans())
def test_paste_masks(device, data, method, outside):
    domain = {"outside_image": outside}
    call = data.draw(arguments("paste_masks", dtype=data.draw(DTYPES), domain=domain))
    outputs = [
        implementations.paste_masks(*tensors(call, device), method=method),
        reference.paste_masks(**call, method=method),
    ]
    assert outputs[0].device.type == torch.device(device).type
    if method == "resize" and not outside:
        outputs.append(adapters.paste_masks_in_image(*tensors(call, device)))
    for output in outputs:
        conventions = {"method": method, "threshold": "none"}
        detspec.assert_correct("paste_masks", call, output, conventions=conventions)


def test_an_integer_image_keeps_its_fractions(device):
    image = torch.tensor([[[254, 255]]], dtype=torch.uint8, device=device)
    boxes = torch.tensor([[0, 0, 2, 1]], device=device)
    assert implementations.crop_and_resize(image, boxes, 1).item() == 254.5


def test_a_pixel_that_is_not_finite_stays_in_its_own_crop(device):
    image = torch.tensor([[[math.nan, 1, 3]]], device=device)
    boxes = torch.tensor([[0, 0, 2, 1], [1, 0, 3, 1]], device=device)
    crops = implementations.crop_and_resize(image, boxes, 1)
    np.testing.assert_equal(crops.flatten().tolist(), [math.nan, 2])


@pytest.mark.parametrize("method", ["sample", "resize"])
def test_a_box_that_is_not_finite_pastes_nothing_and_a_cell_spoils_only_its_mask(method, device):
    masks = torch.tensor([1, 1, math.nan, 1], device=device).reshape(4, 1, 1)
    corners = [[0, 0, math.nan, 1], [0, 0, math.inf, 1], [0, 0, 1, 1], [0, 0, 1, 1]]
    pasted = implementations.paste_masks(masks, torch.tensor(corners, device=device), 1, method)
    np.testing.assert_equal(pasted[:3].flatten().tolist(), [0, 0, math.nan])
    assert pasted[3] > 0


PLANES, BOX = torch.zeros(1, 4, 4), torch.tensor([[0.0, 0, 2, 2]])


@pytest.mark.parametrize(
    ("function", "name", "call"),
    [
        ("crop_and_resize", "image", (PLANES[0], BOX, 2)),
        ("crop_and_resize", "boxes", (PLANES, BOX + 3, 2)),
        ("crop_and_resize", "boxes", (PLANES, BOX + 0.5, 2)),
        ("crop_and_resize", "boxes", (PLANES, BOX * 0, 2)),
        ("crop_and_resize", "boxes", (PLANES, BOX * math.nan, 2)),
        ("crop_and_resize", "output_size", (PLANES, BOX, (2, -1))),
        ("paste_masks", "masks", (PLANES[:, 1:], BOX, 8)),
        ("paste_masks", "boxes", (PLANES, BOX.repeat(2, 1), 8)),
        ("paste_masks", "boxes", (PLANES, BOX.to("meta"), 8)),
        ("paste_masks", "image_size", (PLANES, BOX, 0)),
        ("paste_masks", "method", (PLANES, BOX, 8, "nearest")),
    ],
)
def test_errors_name_the_argument(function, name, call):
    with pytest.raises(ValueError, match=f"^{name} "):
        getattr(implementations, function)(*call)


@pytest.mark.parametrize("method", ["sample", "resize"])
def test_pasting_only_the_windows_of_a_large_image_changes_nothing(method):
    masks = torch.rand(6, 5, 5, generator=torch.Generator().manual_seed(0))
    corners = torch.tensor(
        [[-30, 20.5], [250, 290], [7.2, 7.2], [999, 0], [0, torch.nan], [-9, -9]]
    )
    boxes = torch.cat([corners, corners + torch.tensor([[90.3], [70], [0.4], [5], [5], [400]])], 1)
    windowed = implementations.paste_masks(masks, boxes, (300, 260), method)
    whole = implementations.paste_masks(masks.requires_grad_(), boxes, (300, 260), method)
    torch.testing.assert_close(windowed, whole)
