"""What must hold of a kernel that the `compiled` fixture has collected."""

import re
import subprocess


def assert_rounds_as_the_cpu_does(kernel):
    ptx = kernel.asm["ptx"]
    assert not re.findall(r"\b(?:fma\.|div\.full|\w+\.approx|[\w.]+\.ftz)[\w.]*", ptx)
    # Without .rn, the assembler may fuse a product with a sum.
    assert not re.findall(r"\bmul\.f\d+", ptx)


def assert_does_not_spill(kernel, folder):
    import triton

    path = folder / f"{kernel.name}.cubin"
    path.write_bytes(kernel.asm["cubin"])
    usage = subprocess.check_output([triton.knobs.nvidia.cuobjdump.path, "-res-usage", path])
    assert re.search(rb"STACK:(\d+)", usage)[1] == b"0"
    assert kernel.metadata.shared <= 48 * 1024
