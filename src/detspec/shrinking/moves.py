"""Simpler values to try in a case. Each move knows a field's role, and no operation."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from detspec.spec.core.domain import Case
from detspec.spec.core.dtypes import Array
from detspec.spec.core.fields import Field

_FEW_BITS = (1, 2, 3, 5, 8, 13)


def complexity(field: Field, held: Any) -> float:
    """Small for few, small, round and positive numbers."""
    if field.simplest and held in field.simplest:
        return field.simplest.index(held) - len(field.simplest)
    values = np.asarray(held, np.float64)
    values = values[values != 0]
    fraction, exponent = np.frexp(np.abs(values))
    significand = (fraction * 2**53).astype(np.int64)
    bits = 53 - np.log2(significand & -significand)
    after_point = np.maximum(bits - exponent, 0)
    return float(np.sum(np.log2(1 + np.abs(values)) + 1.5 * after_point + bits / 4 + (values < 0)))


def simpler_numbers(value: float) -> list[float]:
    fraction, exponent = math.frexp(value)
    rounded = [round(fraction * 2**bits) * 2.0 ** (exponent - bits) for bits in _FEW_BITS]
    whole = float(round(value))
    smaller = [whole - whole // part for part in (2, 4, 16)]
    return list(dict.fromkeys([0, 1, 0.5, 0.75, -1, *rounded, whole, *smaller, whole - 1]))


def _ranks(values: Array) -> Array:
    return np.unique(values, return_inverse=True)[1].reshape(values.shape)


def whole_array_moves(field: Field, values: Array) -> Iterator[Array]:
    """Moves that keep the order or the equality of a field's values."""
    ranks = _ranks(values)
    if field.role == "scores":
        for step in (2, 4, 8, 2 ** int(ranks.max() + 1).bit_length() * 2):
            yield np.where(values == 0, 0, 1 - (ranks.max() - ranks) / step)
    elif field.role == "labels":
        yield ranks
        yield values - values.min()
    elif field.role == "values":
        yield np.round(values)


def geometry_moves(fields: Sequence[Field], case: Case) -> Iterator[Case]:
    """Shift, scale and snap all of a case's boxes together."""
    boxes = [f for f in fields if f.role in ("corners", "centres") and case[f.name].size]
    if not boxes:
        return
    centred = np.array([[1, 0, -0.5, 0], [0, 1, 0, -0.5], [1, 0, 0.5, 0], [0, 1, 0, 0.5]]).T
    to_corners = [centred if f.role == "centres" else np.eye(4) for f in boxes]
    parts = [case[f.name].reshape(-1, 4) @ to for f, to in zip(boxes, to_corners, strict=True)]
    for corners in _simpler_corners(np.concatenate(parts)):
        pieces = np.split(corners, np.cumsum([len(part) for part in parts])[:-1])
        yield {
            f.name: (piece @ np.linalg.inv(to)).reshape(case[f.name].shape)
            for f, to, piece in zip(boxes, to_corners, pieces, strict=True)
        }


def _simpler_corners(corners: Array) -> Iterator[Array]:
    ranked = np.empty_like(corners)
    for axis in (0, 1):
        ranked[:, axis::2] = _ranks(corners[:, axis::2])
    yield ranked
    origin = np.tile(corners[:, :2].min(axis=0), 2)
    yield corners - origin
    for mask in ([1, 0, 1, 0], [0, 1, 0, 1]):
        yield corners - origin * mask
        yield np.where(mask, ranked, corners)
    yield ranked - ranked.max() - 1
    extent = np.frexp(np.abs(corners - origin).max())[1]
    # A grid with fewer points than boxes would only pile them up.
    for bits in (bits for bits in (0, 1, 2, 3, 4, 6, 9, 13) if 2 ** (bits + 3) >= len(corners)):
        step = 2.0 ** (extent - bits)
        yield np.round((corners - origin) / step)
        yield np.round(corners / step)
        yield np.round(corners / step) * step
    for factor in (2**8, 2**4, 2, 2**-4, 1 / 2, 1 / 3):
        yield corners * factor
    if len(corners) <= 6:
        for box in corners:
            yield np.broadcast_to(box, corners.shape)
            yield np.broadcast_to(box - np.tile(box[:2], 2), corners.shape)
