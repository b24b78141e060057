"""How masks and label maps are read, from tensors and NumPy arrays alike."""

from functools import cache
from typing import Any

import numpy as np

from detspec.implementations._arrays import Array, for_kernel, working_type


def as_bytes(name: str, masks: Any) -> Any:
    """As `for_kernel` gives them, in bool or uint8. Only background is 0."""
    return for_kernel(masks, _byte_type(name, masks.dtype))


@cache
def _byte_type(name: str, dtype: Any) -> str:
    working_type(name, dtype)
    return "uint8" if str(dtype).endswith("uint8") else "bool"


@cache
def label_type(name: str, dtype: Any) -> str:
    """The name of an integer dtype, with bool read as uint8."""
    text = getattr(dtype, "name", str(dtype).removeprefix("torch."))
    if not text.startswith(("int", "uint", "bool")):
        raise TypeError(f"{name} must hold integers, not {text}")
    return "uint8" if text == "bool" else text


def labels_on_host(name: str, labels: Any) -> Array:
    """A contiguous NumPy array of the labels' own integer type."""
    dtype = label_type(name, labels.dtype)
    labels = labels if isinstance(labels, np.ndarray) else labels.cpu().numpy()
    return np.ascontiguousarray(labels, dtype)
