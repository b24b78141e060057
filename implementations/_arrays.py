"""Hands tensors and NumPy arrays to kernels. Importing this does not import torch.

A CUDA tensor stays where it is, for Triton. Everything else becomes a NumPy array, for Numba.
"""

import sys
from collections.abc import Callable
from functools import cache, wraps
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import torch

type Array = NDArray[Any]
ArrayOrTensor = TypeVar("ArrayOrTensor", Array, "torch.Tensor")


def on_cuda(array: Any) -> bool:
    return getattr(array, "is_cuda", False)


def needs_gradient(array: Any) -> bool:
    return getattr(array, "requires_grad", False) and sys.modules["torch"].is_grad_enabled()


def compiling() -> bool:
    """Whether `torch.compile` or `torch.export` is tracing. Neither can see into a kernel."""
    return "torch" in sys.modules and sys.modules["torch"].compiler.is_compiling()


def untraced[**Arguments, Result](
    function: Callable[Arguments, Result],
) -> Callable[Arguments, Result]:
    """Under `torch.compile`, it breaks the graph and runs as it is."""

    @wraps(function)
    def call(*arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
        own = sys.modules["torch"].compiler.disable(function) if compiling() else function
        return own(*arguments, **options)

    return call


@cache
def working_type(name: str, dtype: Any) -> str:
    """The float format that argument `name` is computed in: float32 if that holds its values."""
    text = getattr(dtype, "name", str(dtype).removeprefix("torch."))
    if not text.startswith(("float", "bfloat", "int", "uint", "bool")):
        raise TypeError(f"{name} must hold real numbers, not {text}")
    return "float64" if dtype.itemsize > (4 if "float" in text else 2) else "float32"


@cache
def is_double(dtype: Any) -> bool:
    return dtype.itemsize >= 8 and "float" in getattr(dtype, "name", str(dtype))


def for_kernel(array: Any, dtype: str) -> Any:
    """Contiguous, detached and of this type. It may share the input's memory."""
    if isinstance(array, np.ndarray):
        return np.ascontiguousarray(array, dtype)
    if on_cuda(array):
        return _converted(array, dtype)
    try:
        return np.ascontiguousarray(array.numpy(), dtype)
    except (TypeError, RuntimeError):  # another device, a gradient, or a type that NumPy lacks
        return _converted(array.cpu(), dtype).numpy()


def _converted(tensor: "torch.Tensor", dtype: str) -> "torch.Tensor":
    return tensor.detach().resolve_neg().to(getattr(sys.modules["torch"], dtype)).contiguous()


def like(result: Any, argument: ArrayOrTensor) -> ArrayOrTensor:  # noqa: UP047 (shared)
    """A kernel's result as the kind of array that `argument` is, and on its device."""
    if not isinstance(argument, np.ndarray) and isinstance(result, np.ndarray):
        result = sys.modules["torch"].from_numpy(result)
        result = result if argument.is_cpu else result.to(argument.device)
    return cast(ArrayOrTensor, result)
