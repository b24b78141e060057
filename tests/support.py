"""Helpers that several test files share."""

import numpy as np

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


def run_script(script):
    """Run a finding's standalone test in this process."""
    with np.errstate(all="ignore"):
        exec(script, {"__name__": "__main__"})
