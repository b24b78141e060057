"""Bad arguments, NaN and infinity."""

from math import inf, nan

import pytest
import torch

from detspec import implementations as ours

ONE, FOUR, KERNEL = (torch.ones(1, 1, side, side) for side in (1, 4, 3))


@pytest.mark.parametrize(
    ("argument", "function", "arguments"),
    [
        ("boxes", "fpn_level", (torch.ones(4),)),
        ("k_max", "fpn_level", (torch.ones(1, 4), 5, 2)),
        ("canonical_scale", "fpn_level", (torch.ones(1, 4), 2, 5, 0)),
        ("image_size", "pyramid_sizes", ((0, 5),)),
        ("scales", "image_pyramid_cost", (ONE,)),
        ("features", "fpn_top_down", ([], [], [])),
        (r"features\[0\]", "fpn_top_down", ([ONE[0]], [ONE], [KERNEL])),
        (r"features\[1\]", "fpn_top_down", ([FOUR, ONE], [ONE] * 2, [KERNEL] * 2)),
        ("lateral_weights", "fpn_top_down", ([ONE], [ONE] * 2, [KERNEL])),
        (r"lateral_weights\[0\]", "fpn_top_down", ([ONE], [ONE.to("meta")], [KERNEL])),
        (r"output_weights\[0\]", "fpn_top_down", ([ONE], [ONE], [ONE])),
    ],
)
def test_an_error_names_the_argument(argument, function, arguments):
    with pytest.raises(ValueError, match=f"{argument} (must|is on)"):
        getattr(ours, function)(*arguments)


def test_nan_and_infinity_have_a_level_and_a_cost(device):
    boxes = torch.tensor([[0, 0, nan, 300], [0, 0, inf, 1]], device=device)
    assert ours.fpn_level(boxes).tolist() == [2, 5]
    assert ours.image_pyramid_cost(boxes[0]).isnan()
    assert ours.image_pyramid_cost(boxes[1]).isinf()


def test_nan_goes_down_the_pyramid_and_not_up(device):
    one, kernel = ONE.to(device), KERNEL.to(device)
    pyramid = ours.fpn_top_down([one, nan * one, one], [one] * 3, [kernel] * 3)
    assert [maps.isnan().item() for maps in pyramid] == [True, True, False, False]
