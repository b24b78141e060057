"""Optimal assignment, of tensors or NumPy arrays."""

from typing import Any, cast

from scipy.optimize import linear_sum_assignment

from detspec.implementations._arrays import ArrayOrTensor, for_kernel, like
from detspec.implementations._checks import check_shapes

__all__ = ["assignment"]


def assignment(cost: ArrayOrTensor) -> tuple[ArrayOrTensor, ArrayOrTensor]:
    """The rising rows, and their columns, of min(N, M) pairs of the least total cost.

    The solver is SciPy's and runs on the host; its answer goes back to the device. A cost of +inf
    forbids its pair. NaN, -inf, or so many forbidden pairs that no assignment is left raise
    ValueError.
    """
    check_shapes(cost=(cost, ("N", "M")))
    on_host = cast(Any, cost).cpu() if getattr(cost, "is_cuda", False) else cost
    try:
        rows, columns = linear_sum_assignment(for_kernel(on_host, "float64"))
    except ValueError as error:
        raise ValueError(f"cost has no optimal assignment: {error}") from None
    return like(rows, cost), like(columns, cost)
