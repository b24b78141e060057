"""Which conventions a subject follows.

Every combination of axis values is a hypothesis, and one of them has to fit every case. Axes
interact (on thin boxes, the +1 pixel mimics `>=`), so they are never settled one at a time.
"""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from detspec.spec.core.axes import UNSPECIFIED, Axis, Conventions, Value
from detspec.spec.core.dtypes import Array
from detspec.spec.core.operation import Operation
from detspec.spec.core.verdicts import Trial, Verdict

# A faulty subject fails some probes under every hypothesis. Those that trail the best by more
# than this many are given up.
_MOST_BEHIND = 2


class _Watched(Mapping[str, Any]):
    """Conventions that remember which axes were read: no other can have affected the verdict."""

    def __init__(self, values: Conventions) -> None:
        self._values = values
        self.read: set[str] = set()

    def __getitem__(self, name: str) -> Any:
        self.read.add(name)
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)


@dataclass(frozen=True)
class Hypotheses:
    """Combinations of axis values, from the most usual and strict to the most lenient."""

    record: Operation
    values: Sequence[Sequence[Value]]
    allows: Sequence[Array]
    """Per axis, [a, b] says whether value a allows every answer that value b does."""
    rows: Array
    """One row a hypothesis, of indices into `values`."""

    @staticmethod
    def all_of(record: Operation, declared: Mapping[str, Value]) -> "Hypotheses":
        values, allows = [], []
        for axis in record.axes:
            options = list(dict.fromkeys([*axis.values, *filter(None, [declared.get(axis.name)])]))
            options = sorted(options) if axis.upper_bound else options
            values.append(options)
            allows.append(np.array([[axis.allows_all_of(a, b) for b in options] for a in options]))
        rows = list(itertools.product(*(range(len(options)) for options in values)))
        return Hypotheses(record, values, allows, np.array(rows, np.int64))

    def where(self, chosen: Any) -> "Hypotheses":
        return replace(self, rows=self.rows[chosen])

    def conventions(self, row: int = 0) -> dict[str, Value]:
        columns = zip(self.record.axes, self.values, self.rows[row].tolist(), strict=True)
        return {axis.name: options[index] for axis, options, index in columns}

    def having(self, axis: Axis, wanted: Sequence[Value]) -> Array:
        column = self.record.axes.index(axis)
        indices = [i for i, value in enumerate(self.values[column]) if value in wanted]
        return np.isin(self.rows[:, column], indices)

    def with_value(self, axis: Axis, value: Value) -> "Hypotheses":
        column, rows = self.record.axes.index(axis), self.rows.copy()
        rows[:, column] = self.values[column].index(value)
        return replace(self, rows=np.unique(rows, axis=0))

    def judge(self, trial: Trial, *, any_will_do: bool = False) -> tuple[Array, Verdict]:
        """Which hypotheses the answer fits, and the verdict under the first that it fits.

        If it fits none, the verdict is the most lenient one's.
        """
        fits, pending = np.zeros(len(self.rows), bool), np.ones(len(self.rows), bool)
        passed, failed, lenient_next = None, None, any_will_do
        while len(open_rows := np.flatnonzero(pending)) and not (passed and any_will_do):
            row = open_rows[-1 if lenient_next else 0]
            watched = _Watched(self.conventions(row))
            with np.errstate(all="ignore"):
                verdict = self.record.judge(trial, watched)
            # A pass carries over to more lenient values, and a failure to stricter ones.
            settled = pending.copy()
            for column, axis in enumerate(self.record.axes):
                if axis.name in watched.read:
                    allows = self.allows[column] if verdict.failure else self.allows[column].T
                    settled &= allows[self.rows[row, column]][self.rows[:, column]]
            pending &= ~settled
            if not verdict.failure:
                fits |= settled
                passed = passed or verdict
            elif failed is None or row == len(self.rows) - 1:
                failed = verdict
            lenient_next = any_will_do or (verdict.failure is not None and not lenient_next)
        outcome = passed or failed
        assert outcome is not None
        return fits, outcome

    def strictest(self, axes: Sequence[Axis]) -> "Hypotheses":
        """Leave out what fits only because it allows more than is needed on these axes."""
        kept = self
        for axis in axes:
            column = self.record.axes.index(axis)
            present = np.unique(kept.rows[:, column])
            needless = self.allows[column][:, present].sum(axis=1) > 1
            kept = kept.where(~needless[kept.rows[:, column]])
        return kept

    def summary(self) -> dict[str, list[Value]]:
        """The values that are still possible on each axis."""
        lenient = [a for a in self.record.axes if a.upper_bound or UNSPECIFIED in a.values]
        rows = self.strictest(lenient).rows
        return {
            axis.name: [self.values[column][index] for index in np.unique(rows[:, column])]
            for column, axis in enumerate(self.record.axes)
        }


@dataclass(frozen=True)
class Mismatch:
    """The subject follows `found` on an axis where `wanted` is required."""

    axis: Axis
    found: Value
    wanted: Value


def identify(
    record: Operation, declared: Mapping[str, Value], probes: Sequence[Trial]
) -> tuple[Hypotheses, list[Mismatch]]:
    """The hypotheses that best fit the probes, narrowed to what is declared wherever that fits.

    Where it does not, the search goes on under the subject's own value, so that one mismatch is
    one finding and does not bury the others.
    """
    best = Hypotheses.all_of(record, declared)
    misses = np.zeros(len(best.rows), np.int64)
    for trial in probes:
        misses += ~best.judge(trial)[0]
        hopeful = misses <= misses.min() + _MOST_BEHIND
        best, misses = best.where(hopeful), misses[hopeful]
    best = best.where(misses == misses.min())

    mismatches = []
    for axis in sorted(record.axes, key=lambda axis: not axis.upper_bound):
        options = best.values[record.axes.index(axis)]
        found = best.strictest([axis]).conventions()[axis.name]
        wanted = allowed_values(axis, options, declared)
        if not best.having(axis, wanted).any():
            mismatches.append(Mismatch(axis, found, declared.get(axis.name, wanted[0])))
            wanted = [value for value in options if axis.allows_all_of(value, found)]
        if axis.upper_bound and float(declared.get(axis.name, -1)) < float(found):
            # Probes are the most sensitive cases there are. A bound that they did not need
            # must not excuse a fault later; one that they did need may be a step too low.
            wanted = options[options.index(found) :][: 2 if found else 1]
        best = best.where(best.having(axis, wanted))
    return best, mismatches


def allowed_values(
    axis: Axis, options: Sequence[Value], declared: Mapping[str, Value]
) -> list[Value]:
    if axis.name in declared:
        return [value for value in options if axis.allows_all_of(declared[axis.name], value)]
    return [value for value in options if value not in axis.deviations]
