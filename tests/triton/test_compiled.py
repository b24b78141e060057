"""The kernels, compiled for an H100 with the arguments that the public functions launch them with.

    pytest -m triton tests/triton/test_compiled.py

No GPU is needed, and nothing is run.
"""

import re

import pytest
import torch

from detspec.implementations import batched_nms, box_iou, nms, padded_postprocess
from tests.triton.machine_code import assert_does_not_spill, assert_rounds_as_the_cpu_does

pytestmark = pytest.mark.triton

CALLS = {
    "box_iou": (lambda boxes, scores: box_iou(boxes, boxes), {"_fill"}),
    "nms": (lambda boxes, scores: nms(boxes, scores, 0.5), {"_compare", "_choose"}),
    "batched_nms": (lambda b, scores: batched_nms(b, scores, scores, 0.5), {"_compare", "_choose"}),
}


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
@pytest.mark.parametrize("name", CALLS)
def test_the_machine_code_rounds_as_the_cpu_does_and_does_not_spill(
    compiled, tmp_path, name, dtype
):
    call, names = CALLS[name]
    # Triton specialises on 1 and on multiples of 16, unless it is told not to.
    for count in (1, 16, 1001, 9000):
        call(torch.zeros(count, 4, dtype=dtype), torch.zeros(count))
    assert sorted(kernel.name for kernel in compiled.values()) == sorted(names)
    for kernel in compiled.values():
        assert_rounds_as_the_cpu_does(kernel)
        assert kernel.name == "_choose" or f"div.rn.f{8 * dtype.itemsize}" in kernel.asm["ptx"]
        assert_does_not_spill(kernel, tmp_path)


def test_boxes_that_are_not_aligned_compile_without_vector_loads(compiled):
    boxes = torch.zeros(41)[1:].view(10, 4)
    box_iou(boxes, boxes)
    (kernel,) = compiled.values()
    assert not re.findall(r"ld\.global[\w.]*\.v\d", kernel.asm["ptx"])


@pytest.mark.parametrize("multi_label", [False, True])
def test_padded_postprocessing_never_waits_for_the_device(compiled, multi_label):
    """A meta tensor has no values, so any operator that would make the host wait fails on it."""
    boxes, scores = torch.empty(8, 8400, 4, device="meta"), torch.empty(8, 8400, 80, device="meta")
    options = {"multi_label": multi_label, "max_candidates": 30_000}
    found = padded_postprocess(boxes, scores, 0.25, 0.7, 300, **options)
    assert [part.shape for part in found] == [(8, 300, 4), (8, 300), (8, 300), (8,)]
    assert sorted(kernel.name for kernel in compiled.values()) == ["_choose", "_compare"]
