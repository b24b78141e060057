"""The format that resampled pixels are returned in."""

import numpy as np

from detspec.implementations._arrays import ArrayOrTensor


def in_format_of(pixels: ArrayOrTensor, result: ArrayOrTensor) -> ArrayOrTensor:
    """Floats get their own format back. Integers keep the fractions."""
    if result.dtype == pixels.dtype or "float" not in str(pixels.dtype):
        return result
    if isinstance(result, np.ndarray):
        return result.astype(pixels.dtype)
    return result.to(pixels.dtype)
