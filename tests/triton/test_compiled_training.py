"""Anchor matching and RoI pooling, compiled for an H100. Nothing is run.

pytest -m triton tests/triton/test_compiled_training.py
"""

import re

import pytest
import torch

from detspec.implementations import match_boxes, multiscale_roi_align, roi_align, roi_pool
from tests.triton.machine_code import assert_does_not_spill, assert_rounds_as_the_cpu_does

pytestmark = pytest.mark.triton


def sound_kernels(compiled, folder):
    for kernel in compiled.values():
        assert_rounds_as_the_cpu_does(kernel)
        assert_does_not_spill(kernel, folder)
    return [kernel.name for kernel in compiled.values()]


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
def test_matching_compiles_once_for_all_sizes(compiled, tmp_path, dtype):
    for count in (1, 16, 1001):
        match_boxes(torch.zeros(count, 4, dtype=dtype), torch.zeros(count, 4), 1, 0)
    assert sound_kernels(compiled, tmp_path) == ["_reach", "_label"]


def test_a_channels_last_pyramid_gets_vector_loads_and_atomics(compiled, tmp_path):
    for side in (1, 16, 17):
        level = torch.zeros(side, 32, side, side, requires_grad=True)
        maps = [level.to(memory_format=torch.channels_last)] * 4
        multiscale_roi_align(maps, torch.zeros(side, 5), side, side).sum().backward()
    assert sound_kernels(compiled, tmp_path) == ["_walk", "_walk"]
    forward, backward = (kernel.asm["ptx"] for kernel in compiled.values())
    assert re.search(r"ld\.global[\w.]*\.v4", forward)
    assert re.search(r"(atom|red)\.global[\w.]*\.relaxed[\w.]*\.v4", backward)


def test_one_channel_in_double_and_half_precision(compiled, tmp_path):
    maps = torch.zeros(1, 1, 1, 1, dtype=torch.float64, requires_grad=True)
    roi_align(maps, torch.zeros(1, 5), 1).sum().backward()
    roi_pool(maps.bfloat16(), torch.zeros(1, 5), 1)
    assert sound_kernels(compiled, tmp_path) == ["_walk", "_walk", "_maxima"]
