"""The format that tensors are computed in."""

import torch


def widened(*tensors: torch.Tensor) -> list[torch.Tensor]:
    """In float64 if any is, and otherwise in float32: narrower formats overflow on areas."""
    dtype = torch.float64 if torch.float64 in [own.dtype for own in tensors] else torch.float32
    return [own if own.dtype is dtype else own.to(dtype) for own in tensors]
