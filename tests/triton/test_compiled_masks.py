"""Mask IoU's kernel, compiled for an H100. No GPU is needed, and nothing is run."""

import re

import pytest
import torch

from detspec.implementations import mask_iou
from tests.triton.machine_code import assert_does_not_spill

pytestmark = pytest.mark.triton


@pytest.mark.parametrize("side", [32, 33])
def test_the_product_is_on_tensor_cores_and_does_not_spill(compiled, tmp_path, side):
    masks = torch.zeros(3, side, side, dtype=torch.bool)
    mask_iou(masks[:1], masks)
    (kernel,) = compiled.values()
    assert re.search(r"mma[\w.]*\.s32\.s8\.s8", kernel.asm["ptx"])
    assert side != 32 or re.search(r"ld\.global[\w.]*\.v4|cp\.async", kernel.asm["ptx"])
    assert_does_not_spill(kernel, tmp_path)
