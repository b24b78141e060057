import pytest
from hypothesis import given

import detspec
from detspec import implementations, reference
from detspec.libraries.torchvision import upsampling as by_torch
from detspec.strategies import arguments


@given(call=arguments("conv_size"))
def test_conv_size(call):
    size = reference.conv_size(**call)
    assert implementations.conv_size(**call) == by_torch.conv_size(**call) == size
    detspec.assert_correct("conv_size", call, size)


@given(call=arguments("conv_transpose_size", domain={"output_padding_past_stride": True}))
def test_conv_transpose_size(call):
    size = reference.conv_transpose_size(**call)
    assert implementations.conv_transpose_size(**call) == size
    assert by_torch.conv_transpose_size(**call) == size
    detspec.assert_correct("conv_transpose_size", call, size)


@given(call=arguments("restoring_output_padding"))
def test_the_restoring_output_padding_makes_torch_give_the_size_back(call):
    extra = reference.restoring_output_padding(**call)
    assert implementations.restoring_output_padding(**call) == extra
    back = call | {"size": by_torch.conv_size(**call), "output_padding": extra}
    assert by_torch.conv_transpose_size(**back) == call["size"]


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("conv_size", {"size": 2}),
        ("conv_size", {"stride": 0}),
        ("conv_size", {"kernel": 2.5}),
        ("restoring_output_padding", {"padding": -1}),
        ("conv_transpose_size", {"output_padding": 2}),
        ("conv_transpose_size", {"padding": 5}),
        ("conv_transpose_size", {"size": float("nan")}),
    ],
)
def test_an_impossible_argument_is_named(name, change):
    with pytest.raises((ValueError, TypeError), match=f"^{next(iter(change))} must"):
        getattr(implementations, name)(**{"size": 4, "kernel": 3, "stride": 2} | change)
