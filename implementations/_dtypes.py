"""The format that tensors are computed in."""

import torch


def widened(*tensors: torch.Tensor) -> list[torch.Tensor]:
    """In float64 if any is, and otherwise in float32: narrower formats overflow on areas."""
    double = any(tensor.dtype == torch.float64 for tensor in tensors)
    return [tensor.to(torch.float64 if double else torch.float32) for tensor in tensors]
