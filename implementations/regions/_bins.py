"""What the pooling kernels are told, on every device."""

import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

# Beyond this many cells, float32 cannot tell one from the next.
FURTHEST = 2**24


class Sampling(NamedTuple):
    """How RoIAlign reads a pyramid, which may have a single map."""

    rows: int
    columns: int
    scale: float
    """That of the first map. Each further one has half the scale of the one before."""
    step: float
    """The least area of a box on the second map. Each further one needs four times as much."""
    ratio: int
    """Samples a side in each bin, or 0 for about one a cell."""
    aligned: bool


def layout_of(maps: Sequence[Any]) -> Any:
    """The memory format that these tensors are read in, and that their gradients get."""
    torch = sys.modules["torch"]
    last = all(one.is_contiguous(memory_format=torch.channels_last) for one in maps)
    return torch.channels_last if last and maps[0].shape[1] > 1 else torch.contiguous_format
