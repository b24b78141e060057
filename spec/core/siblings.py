"""A built case with one thing changed.

Called right after its original, it shows a cache whose key leaves that thing out. By itself it has
what independent draws never give: repeated rows, near ties, a lone zero or a tiny threshold.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from detspec.spec.core.domain import Case
from detspec.spec.core.dtypes import Array, Dtype
from detspec.spec.core.fields import Field
from detspec.spec.core.operation import Operation
from detspec.spec.core.source import Source


def sibling(record: Operation, source: Source, dtype: Dtype, case: Case, other: Case) -> Case:
    """`other` lends settings. The result may be invalid, or no different."""
    changes = _Changes(record, source, dtype, case, other)
    possible: list[Callable[[], Case]] = []
    if changes.settings:
        possible += [changes.setting]
    if changes.arrays:
        possible += [changes.twin_row, changes.twin_row, changes.near_copy, changes.zero]
    return case | source.choice(possible)() if possible else case


@dataclass(frozen=True)
class _Changes:
    """Each method gives the fields that change."""

    record: Operation
    source: Source
    dtype: Dtype
    case: Case
    other: Case

    @property
    def settings(self) -> list[Field]:
        plain = (field for field in self.record.fields if field.plain)
        return [field for field in plain if not any(isinstance(n, str) for n in field.shape)]

    @property
    def arrays(self) -> list[Field]:
        return [f for f in self.record.fields if not f.plain and np.size(self.case[f.name])]

    def setting(self) -> Case:
        field = self.source.choice(self.settings)
        is_count = field.type == "integer" and field.least >= 1 and not field.simplest
        # Without a key in the domain, nobody could say that a threshold's ends are not meant.
        has_range = any(limit.key == f"min_{field.name}" for limit in self.record.limits)
        is_share = has_range and (field.least, field.most) == (0, 1)
        if is_count and self.source.chance(0.5):
            counts = np.array(self.case[field.name])
            counts.flat[self.source.below(counts.size)] += self.source.choice((1, -1))
            return {field.name: counts}
        if is_share and not self.dtype.is_coarse and self.source.chance(0.5):
            share = self.source.choice((0, 0, 1e-6, 1e-4, 1 - 1e-4))
            return {field.name: np.full(field.shape, float(share))}
        return {field.name: self.other[field.name]}

    def twin_row(self) -> Case:
        """A row repeats its neighbour, in all fields or in all but one, exactly or nearly."""
        long = [(name, n) for name, n in self.record.sizes(self.case).items() if n > 1]
        dimension, count = self.source.choice(long or [("", 1)])
        fields = [field for field in self.arrays if dimension in field.shape]
        if not fields:
            return self.near_copy()
        if len(fields) > 1 and self.source.chance(0.5):
            fields.remove(self.source.choice(fields))
        rows, twin = np.arange(count), self.source.below(count)
        rows[twin] = abs(twin - 1)
        changed = {f.name: self.case[f.name].take(rows, f.shape.index(dimension)) for f in fields}
        if self.source.chance(0.6):
            field = self.source.choice(fields)
            along = np.moveaxis(changed[field.name], field.shape.index(dimension), 0)
            self._nudge(field, along[twin : twin + 1])
        return changed

    def near_copy(self) -> Case:
        """A number or a box is nearly that of another place, in its own field or a like one."""
        field = self.source.choice(self.arrays)
        width = 4 if field.shape[-1:] == (4,) else 1
        kin = [f for f in self.arrays if (f.role, f.shape[-1:]) == (field.role, field.shape[-1:])]
        lent = self.case[self.source.choice(kin).name].reshape(-1, width)
        rows = self.case[field.name].reshape(-1, width).copy()
        row = rows[self.source.below(len(rows))]
        row[:] = lent[self.source.below(len(lent))]
        self._nudge(field, row)
        return {field.name: rows.reshape(self.case[field.name].shape)}

    def zero(self) -> Case:
        """Code takes 0 for "not given", for padding and for nothing to do."""
        field = self.source.choice(self.arrays)
        values = self.case[field.name].copy()
        depth = self.source.integer(0, values.ndim)
        values[*(self.source.below(size) for size in values.shape[:depth])] = 0
        return {field.name: values}

    def _nudge(self, field: Field, values: Array) -> None:
        """In place. A 16-bit format has too few bits to tell a near tie from a tie."""
        dtype = field.dtype(self.dtype)
        if dtype.is_float and not dtype.is_coarse:
            size = 2.0 ** -self.source.integer(5, min(dtype.bits - 6, 30))
            signs = [self.source.choice((1, -1, 0)) for _ in range(min(values.size, 4))]
            values *= 1 + size * np.resize(signs, values.shape)
