"""The kernels, compiled for an H100 with the arguments that the public functions launch them with.

    pytest -m triton tests/triton/test_compiled.py

No GPU is needed, and nothing is run.
"""

import os
import re
import subprocess
from types import SimpleNamespace

import pytest
import torch

from detspec.implementations import batched_nms, box_iou, nms

pytestmark = pytest.mark.triton

CALLS = {
    "box_iou": (lambda boxes, scores: box_iou(boxes, boxes), {"_fill"}),
    "nms": (lambda boxes, scores: nms(boxes, scores, 0.5), {"_compare", "_choose"}),
    "batched_nms": (lambda b, scores: batched_nms(b, scores, scores, 0.5), {"_compare", "_choose"}),
}


@pytest.fixture
def compiled(monkeypatch):
    """Turns each launch into a compilation, and collects the results by their hash."""
    if os.environ.get("TRITON_INTERPRET") == "1":
        pytest.fail("Unset TRITON_INTERPRET, and run this file in a process of its own.")
    import triton
    from triton.backends.compiler import GPUTarget

    h100 = SimpleNamespace(
        get_current_device=lambda: 0,
        get_current_stream=lambda device: 0,
        get_current_target=lambda: GPUTarget("cuda", 90, 32),
    )
    run, kernels = triton.JITFunction.run, {}

    def compile_only(self, *arguments, **options):
        kernel = run(self, *arguments, **options | {"warmup": True})
        kernels[kernel.hash] = kernel

    monkeypatch.setattr(triton.runtime.driver, "_active", h100)
    monkeypatch.setattr(triton.JITFunction, "run", compile_only)
    return kernels


def stack_bytes(kernel, folder):
    import triton

    path = folder / f"{kernel.name}.cubin"
    path.write_bytes(kernel.asm["cubin"])
    usage = subprocess.check_output([triton.knobs.nvidia.cuobjdump.path, "-res-usage", path])
    return int(re.search(rb"STACK:(\d+)", usage)[1])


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
        ptx = kernel.asm["ptx"]
        assert not re.findall(r"\b(?:fma\.|div\.full|\w+\.approx|[\w.]+\.ftz)[\w.]*", ptx)
        # Without .rn, the assembler may fuse a product with a sum.
        assert not re.findall(r"\bmul\.f\d+", ptx)
        assert kernel.name == "_choose" or f"div.rn.f{8 * dtype.itemsize}" in ptx
        assert stack_bytes(kernel, tmp_path) == 0
        assert kernel.metadata.shared <= 48 * 1024


def test_boxes_that_are_not_aligned_compile_without_vector_loads(compiled):
    boxes = torch.zeros(41)[1:].view(10, 4)
    box_iou(boxes, boxes)
    (kernel,) = compiled.values()
    assert not re.findall(r"ld\.global[\w.]*\.v\d", kernel.asm["ptx"])
