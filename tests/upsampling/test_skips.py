from functools import partial

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from detspec import reference
from detspec.implementations import check_skips, conv_size, conv_transpose_size, size_through
from detspec.strategies import arguments

POOL = partial(conv_size, kernel=2, stride=2)
HALVE = partial(conv_size, kernel=3, stride=2, padding=1)
DOUBLE = partial(conv_transpose_size, kernel=2, stride=2)


def test_a_u_net_of_four_levels_needs_multiples_of_16():
    report = check_skips([POOL] * 4, [DOUBLE] * 4)
    assert report.fitting == list(range(16, 1025, 16))
    assert report.problems[100] == "decoder[1] gives 24, but encoder[2] was given 25"
    assert report.problems[8].startswith("a stage has no output")
    assert report.at_least(100) == report.at_least(112) == 112
    assert str(report) == (
        "The skips line up at 64 of 1024 sizes checked: 16 to 1024 in steps of 16. "
        "At 1023, decoder[0] gives 126, but encoder[3] was given 127."
    )


def test_a_decoder_that_stops_early_fits_more_sizes():
    report = check_skips([HALVE] * 5, [DOUBLE] * 3, range(1, 70))
    assert "8 of 69 sizes checked: 29 to 32, 61 to 64." in str(report)


def test_a_summary_says_so_if_all_sizes_fit_or_none():
    assert str(check_skips([POOL], [DOUBLE], [2, 4])) == "The skips line up at all 2 sizes checked."
    assert str(check_skips([lambda side: side // 2], [DOUBLE], [1])) == (
        "The skips line up at 0 of 1 sizes checked. At 1, encoder[0] leaves no cell."
    )


def test_the_report_says_when_real_modules_fail_and_leaves_them_alone():
    norm = nn.BatchNorm2d(2)
    encoder = [
        nn.Sequential(nn.Conv2d(2, 2, 3, 2, 1), norm),
        nn.MaxPool2d(2),
        nn.MaxPool2d(2, ceil_mode=True),
    ]
    decoder = [nn.Upsample(scale_factor=2), nn.ConvTranspose2d(2, 2, 2, 2)]
    sizes = range(1, 18)
    stages = ([size_through(module, 2) for module in side] for side in (encoder, decoder))
    report = check_skips(*stages, sizes)
    assert norm.num_batches_tracked == 0

    def runs(size):
        maps, skips = torch.zeros(2, 2, size, size), []
        try:
            for module in encoder:
                skips.append(maps)
                maps = module(maps)
            for module in decoder:
                maps = torch.cat([module(maps), skips.pop()], dim=1)[:, :2]
        except RuntimeError:
            return False
        return True

    assert report.fitting == [*filter(runs, sizes)] == [7, 8, 15, 16]


def test_mistakes_are_errors_and_not_problems():
    with pytest.raises(RuntimeError, match="channel"):
        size_through(nn.Conv2d(3, 1, 1), channels=2)
    with pytest.raises(TypeError, match="encoder holds a module"):
        check_skips([nn.MaxPool2d(2)], [DOUBLE])
    with pytest.raises(ValueError, match="decoder"):
        check_skips([POOL], [DOUBLE] * 2)
    with pytest.raises(ValueError, match="sizes"):
        check_skips([POOL], [DOUBLE], [])
    with pytest.raises(ValueError, match="stride"):
        check_skips([partial(conv_size, kernel=2, stride=0)], [DOUBLE])
    with pytest.raises(ValueError, match="size must not exceed"):
        check_skips([POOL], [DOUBLE], [2]).at_least(3)


@given(call=arguments("upsample_nearest"), extra=st.integers(1, 3))
def test_skips_are_a_sum_and_a_concatenation_of_maps_that_line_up(call, extra):
    upsampled = torch.from_numpy(call["input"]).mul(8).round()
    skip = upsampled.flip(3) + extra
    assert reference.summed_skip(upsampled, skip) == (upsampled + skip).tolist()
    assert reference.concatenated_skip(upsampled, skip) == torch.cat([upsampled, skip], 1).tolist()
    for merge in (reference.summed_skip, reference.concatenated_skip):
        with pytest.raises(ValueError, match="but skip is"):
            merge(upsampled, nn.functional.pad(skip, (0, extra)))
