"""Resampling as two matrices of weights, so that whole maps are judged at once.

A position's rounding error becomes an error of the weights near it. So does a choice that rounding
leaves open, such as whether a sample is on the map.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from detspec.spec.core.bounded import SAFETY, Bounded
from detspec.spec.core.dtypes import Array, Dtype


def tents(position: Bounded, cells: int, reach: float = 1) -> Bounded:
    """`reference.regions.resampling.tent` of every cell, along a new last axis."""
    distance = np.abs(position.value[..., None] - np.arange(cells))
    # One more rounding of the whole side leaves room for normalised coordinates.
    error = position.error[..., None] + position.dtype.unit * cells
    error[np.isnan(error)] = np.inf  # a multiple of an unknown number is unknown
    near = distance < reach + SAFETY * error
    weight = np.maximum(1 - distance / reach, 0)
    return Bounded(weight, np.where(near, error / reach, 0), position.dtype)


def or_else(weights: Bounded, other: Bounded) -> Bounded:
    """`weights`, with an error that also allows for `other`."""
    error = np.maximum(weights.error, other.error + np.abs(other.value - weights.value) / SAFETY)
    return Bounded(weights.value, error, weights.dtype)


def resampled(rows: Bounded, planes: Array, columns: Bounded, terms: int) -> Bounded:
    """rows @ plane @ columns.T for each plane, where an entry is a sum of up to `terms`."""
    dtype, sizes = rows.dtype, np.abs(planes)
    # No weight is above 1, however little is known of it.
    most = [part.value + np.minimum(SAFETY * part.error, 1) for part in (rows, columns)]
    usual, largest = rows.value @ sizes @ columns.value.T, most[0] @ sizes @ most[1].T
    # Libraries add 16-bit numbers in a wider format, or at worst pairwise.
    roundings = 2 + (terms.bit_length() if dtype.is_coarse else terms)
    error = np.abs(largest - usual) / SAFETY + roundings * dtype.unit * largest
    return Bounded(rows.value @ planes @ columns.value.T, error, dtype)


def stacked(parts: Sequence[Bounded], shape: tuple[int, ...], dtype: Dtype) -> Bounded:
    """Joined along a new first axis. There may be none."""
    values, errors = ([getattr(part, name) for part in parts] for name in ("value", "error"))
    return Bounded(np.reshape(values, shape), np.reshape(errors, shape), dtype)


def is_power_of_two(number: Any) -> Array:
    return np.asarray(np.frexp(number)[0] == 0.5)


def has_bits_to_spare(values: Array, dtype: Dtype) -> Array:
    """Whether sums and halves of the numbers along the last axis are exact in `dtype`."""
    largest = np.abs(values).max(axis=-1, keepdims=True, initial=1)
    step = np.ldexp(4 * dtype.unit, np.frexp(largest)[1])
    return np.asarray((values % step == 0).all(axis=-1))
