"""The two gates: `launches` for Triton's interpreter, and `compiled` for its compiler."""

import os
from collections import defaultdict
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from detspec.encoding import arrays_in
from detspec.implementations import _arrays


@pytest.fixture(autouse=True)
def _tensors_take_the_cuda_path(monkeypatch):
    monkeypatch.setattr(_arrays, "on_cuda", lambda array: isinstance(array, torch.Tensor))


def check_launch(arguments, accesses):
    """`accesses` has lists of arrays: the addresses of each kind, and the stored values' bits."""
    read, written, atomic, values = (
        np.concatenate([np.empty(0, np.uint64), *accesses[kind]])
        for kind in ("load", "store", "atomic", "values")
    )
    stray = np.concatenate([read, written, atomic])
    for tensor in filter(torch.is_tensor, arrays_in(arguments)):
        stray = stray[(stray < tensor.data_ptr()) | (stray >= tensor.data_ptr() + tensor.nbytes)]
    assert len(stray) == 0, "an access is out of bounds"
    assert not np.isin(read, np.append(written, atomic)).any(), "a launch reads what it writes"
    order = written.argsort()
    rewritten = np.diff(written[order]) == 0
    assert not np.diff(values[order])[rewritten].any(), "one address is given two values"


@pytest.fixture
def launches(monkeypatch):
    """Checks each launch and lists its grid. Fresh memory holds NaN or the largest integer.

    The interpreter checks no bounds and runs programs one after another. So every access is
    recorded, and each launch is checked for stray addresses and for accesses that could race.
    """
    if os.environ.get("TRITON_INTERPRET") != "1":
        pytest.fail("Set TRITON_INTERPRET=1, and run this file in a process of its own.")
    from triton.runtime import interpreter
    from triton.runtime.interpreter import GridExecutor, InterpreterBuilder

    load, store = InterpreterBuilder.create_masked_load, InterpreterBuilder.create_masked_store
    atomic, launch = InterpreterBuilder.create_atomic_rmw, GridExecutor.__call__
    accesses, grids, patch, patched = defaultdict(list), [], interpreter._patch_lang, {}

    def patch_once(function):
        """Triton would patch its language anew on each call of a helper: a quarter of the time."""
        if function.__module__ not in patched:
            patched[function.__module__] = patch(function)
        return patched[function.__module__]

    def active(operand, mask):
        return operand.data[mask.data.astype(bool)]

    def recorded_load(self, pointers, mask, *rest, **options):
        accesses["load"].append(active(pointers, mask))
        return load(self, pointers, mask, *rest, **options)

    def recorded_store(self, pointers, values, mask, *rest, **options):
        accesses["store"].append(active(pointers, mask))
        accesses["values"].append(active(values, mask).view(f"u{values.data.itemsize}"))
        return store(self, pointers, values, mask, *rest, **options)

    def recorded_atomic(self, operator, pointers, values, mask, *rest, **options):
        accesses["atomic"].append(active(pointers, mask))
        return atomic(self, operator, pointers, values, mask, *rest, **options)

    def checked_launch(self, *arguments, **options):
        accesses.clear()
        patched.clear()
        launch(self, *arguments, **options)
        check_launch(arguments, accesses)
        assert len(self.grid) == 1, "the other axes of a grid end at 65,535"
        assert self.grid[0] > 0
        grids.append(self.grid)

    monkeypatch.setattr(InterpreterBuilder, "create_masked_load", recorded_load)
    monkeypatch.setattr(InterpreterBuilder, "create_masked_store", recorded_store)
    monkeypatch.setattr(InterpreterBuilder, "create_atomic_rmw", recorded_atomic)
    monkeypatch.setattr(interpreter, "_patch_lang", patch_once)
    monkeypatch.setattr(GridExecutor, "__call__", checked_launch)

    torch.use_deterministic_algorithms(True)
    yield grids
    torch.use_deterministic_algorithms(False)
    assert grids, "no kernel ran"


@pytest.fixture
def compiled(monkeypatch):
    """Turns each launch into a compilation for an H100, and collects the results by their hash."""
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
