"""Helpers that several test files share."""

from random import Random

import numpy as np
import pytest
from hypothesis import find, settings

from detspec.encoding import map_arrays


def tensors(arguments, device):
    """The values of a drawn call, with its arrays as fresh tensors on `device`."""
    import torch

    def convert(array):
        dtype = getattr(torch, array.dtype.name)
        return torch.tensor(array.astype(np.float32) if dtype == torch.bfloat16 else array).to(
            device, dtype
        )

    return map_arrays(convert, list(arguments.values()))


def skip_without_its_own_extra(library):
    """A library of the `libraries` extra must be there, so its absence is no skip."""
    if library.extra != "libraries" and library.missing_modules:
        pytest.skip(f"needs the {library.extra!r} extra")


def run_script(script):
    """Run a finding's standalone test in this process."""
    with np.errstate(all="ignore"):
        exec(script, {"__name__": "__main__"})


def smallest(strategy, condition):
    """An example that meets `condition`, found and shrunk by Hypothesis from a fixed seed."""
    search = settings(max_examples=5000, database=None)
    return find(strategy, condition, settings=search, random=Random(0))
