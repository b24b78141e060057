"""How masks and label maps are read, from tensors and NumPy arrays alike."""

from functools import cache
from typing import Any

import numpy as np

from detspec.implementations import _arrays
from detspec.implementations._arrays import Array, working_type


def foreground(name: str, masks: Any) -> Any:
    """Whether each pixel is other than 0: on CUDA a tensor, and otherwise a NumPy array.

    A NumPy array keeps its memory order.
    """
    working_type(name, masks.dtype)
    if isinstance(masks, np.ndarray):
        return masks.astype(bool, copy=False)
    if _arrays.on_cuda(masks):
        return masks.detach().bool()
    return masks.detach().cpu().bool().numpy()


@cache
def type_name(dtype: Any) -> str:
    return getattr(dtype, "name", str(dtype).removeprefix("torch."))


def label_type(name: str, dtype: Any) -> str:
    """The name of an integer dtype, with bool read as uint8."""
    text = type_name(dtype)
    if not text.startswith(("int", "uint", "bool")):
        raise TypeError(f"{name} must hold integers, not {text}")
    return "uint8" if text == "bool" else text


def labels_on_host(name: str, labels: Any) -> Array:
    """A contiguous NumPy array of the labels' own integer type."""
    dtype = label_type(name, labels.dtype)
    on_host = labels if isinstance(labels, np.ndarray) else labels.cpu().numpy()
    return np.ascontiguousarray(on_host, dtype)
