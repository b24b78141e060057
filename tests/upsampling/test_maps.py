from functools import partial
from itertools import product
from unittest import mock

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

import detspec
from detspec import implementations, reference
from detspec.implementations import _arrays
from detspec.libraries.torchvision import upsampling as by_torch
from detspec.spec.core.dtypes import FLOATS
from detspec.strategies import arguments
from tests.support import tensors

TORCH_MODES = {
    ("upsample_nearest", "origin"): {"mode": "nearest"},
    ("upsample_nearest", "centres"): {"mode": "nearest-exact"},
    ("upsample_bilinear", "centres"): {"mode": "bilinear"},
    ("upsample_bilinear", "corners"): {"mode": "bilinear", "align_corners": True},
}


def calls(name, **domain):
    return st.sampled_from(FLOATS).flatmap(lambda d: arguments(name, dtype=d, domain=domain))


@given(call=calls("conv_transpose2d", output_padding_past_stride=True))
def test_conv_transpose2d(call, device):
    input, weight, *options = tensors(call, device)
    ours = implementations.conv_transpose2d(input, weight, *options)
    assert (ours.dtype, ours.device) == (input.dtype, input.device)
    # In float64, since on a GPU torch may round float32 operands.
    theirs = by_torch.conv_transpose2d(input.double(), weight.double(), *options)
    exact = np.array(reference.conv_transpose2d(**call), np.float64)
    with mock.patch.object(_arrays, "on_cuda", return_value=True):
        as_on_cuda = implementations.conv_transpose2d(input, weight, *options)
    for output in (ours, as_on_cuda, theirs, exact):
        detspec.assert_correct("conv_transpose2d", call, output)


@pytest.mark.parametrize("name", ["upsample_nearest", "upsample_bilinear"])
@given(data=st.data(), sampling=st.sampled_from(["centres", "corners", "origin"]))
def test_upsampling(name, data, sampling, device):
    call = data.draw(calls(name))
    input, size = tensors(call, device)
    ours = getattr(implementations, name)(input, size, sampling=sampling)
    assert (ours.dtype, ours.device) == (input.dtype, input.device)
    outputs = [ours, np.array(getattr(reference, name)(**call, sampling=sampling), np.float64)]
    if name == "upsample_nearest":
        assert ours.tolist() == outputs[1].tolist()
    if mode := TORCH_MODES.get((name, sampling)):
        outputs.append(functional.interpolate(input, size, **mode))
    for output in outputs:
        detspec.assert_correct(name, call, output, conventions={"sampling": sampling})


@pytest.mark.parametrize("sampling", ["origin", "centres"])
@pytest.mark.parametrize(("before", "after"), [(3, 6), (5, 160), (2, 82), (14, 46), (26, 22)])
@pytest.mark.parametrize("dtype", [torch.float32, torch.int64], ids=str)
def test_nearest_copies_the_exact_cell_at_every_ratio(device, sampling, before, after, dtype):
    line = torch.arange(before, dtype=dtype, device=device).view(1, 1, 1, -1)
    cells = implementations.upsample_nearest(line, (1, after), sampling=sampling).flatten()
    half = sampling == "centres"
    assert cells.tolist() == [(2 * i + half) * before // (2 * after) for i in range(after)]


def test_gradients_are_right(device):
    input, weight = (
        torch.linspace(-1, 2, 8, dtype=torch.float64, device=device).view(shape).requires_grad_()
        for shape in ((1, 2, 2, 2), (2, 1, 2, 2))
    )
    assert torch.autograd.gradcheck(implementations.conv_transpose2d, (input, weight, 2, 1, 1))
    for function in (implementations.upsample_bilinear, implementations.upsample_nearest):
        for size, sampling in product((3, 4), ("centres", "origin")):
            assert torch.autograd.gradcheck(partial(function, sampling=sampling), (input, size))


def test_narrow_integers_do_not_wrap(device):
    input = torch.tensor([[[[255, 0]]]], dtype=torch.uint8, device=device)
    assert implementations.conv_transpose2d(input, input).tolist() == [[[[65025, 0, 0]]]]
    assert implementations.upsample_bilinear(input, (1, 3)).tolist() == [[[[255, 127.5, 0]]]]


@pytest.mark.parametrize("bad", [torch.nan, torch.inf])
def test_a_cell_that_is_not_finite_spoils_only_what_it_reaches(bad, device):
    input, ones = torch.tensor([[[[bad, 1]]]], device=device), torch.ones(1, 1, 1, 2, device=device)
    for output, spoilt in (
        (implementations.conv_transpose2d(input, ones, stride=2), 2),
        (implementations.upsample_nearest(input, (1, 4)), 2),
        (implementations.upsample_bilinear(input, (1, 4)), 3),
    ):
        assert output.isfinite().flatten().tolist() == [False] * spoilt + [True] * (4 - spoilt)


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("conv_transpose2d", {"weight": torch.ones(2, 1, 2, 2)}),
        ("conv_transpose2d", {"weight": torch.ones(1, 1, 2, 2, device="meta")}),
        ("conv_transpose2d", {"input": torch.ones(1, 1, 0, 2)}),
        ("conv_transpose2d", {"stride": (1, 2, 3)}),
        ("conv_transpose2d", {"output_padding": (0, 1)}),
        ("upsample_nearest", {"size": (4, 0)}),
        ("upsample_nearest", {"input": torch.ones(2, 2)}),
        ("upsample_bilinear", {"sampling": "middle"}),
    ],
)
def test_a_bad_argument_is_named(name, change):
    ones = torch.ones(1, 1, 2, 2)
    call = {"input": ones} | ({"weight": ones} if name == "conv_transpose2d" else {"size": 4})
    with pytest.raises(ValueError, match=f"^{next(iter(change))} "):
        getattr(implementations, name)(**call | change)
