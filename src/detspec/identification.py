"""Which conventions a subject follows.

Every combination of axis values is a hypothesis, and one of them has to fit every case. Axes
interact (on thin boxes, the +1 pixel mimics `>=`), so they are never settled one at a time.
"""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from detspec.spec.core.axes import UNSPECIFIED, Axis, Conventions, Value
from detspec.spec.core.dtypes import Array
from detspec.spec.core.operation import Operation
from detspec.spec.core.verdicts import Failure, Rule, Trial, Verdict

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
    _settled: dict[tuple[int, frozenset[str], bool], Array] = field(
        default_factory=dict, init=False, repr=False
    )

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

    @staticmethod
    def allowed(record: Operation, declared: Mapping[str, Value]) -> "Hypotheses":
        """What is declared, and every legal value of the other axes."""
        left = Hypotheses.all_of(record, declared)
        for axis, options in zip(record.axes, left.values, strict=True):
            left = left.where(left.having(axis, allowed_values(axis, options, declared)))
        return left

    def where(self, chosen: Any) -> "Hypotheses":
        return replace(self, rows=self.rows[chosen])

    def conventions(self, row: int = 0) -> dict[str, Value]:
        columns = zip(self.record.axes, self.values, self.rows[row].tolist(), strict=True)
        return {axis.name: options[index] for axis, options, index in columns}

    def having(self, axis: Axis, wanted: Sequence[Value]) -> Array:
        column = self.record.axes.index(axis)
        indices = [i for i, value in enumerate(self.values[column]) if value in wanted]
        return np.isin(self.rows[:, column], indices)

    def with_values(self, axis: Axis, values: Sequence[Value]) -> "Hypotheses":
        """Each hypothesis with each of `values` in the place of its own."""
        column, rows = self.record.axes.index(axis), np.tile(self.rows, (len(values), 1))
        rows[:, column] = np.repeat([*map(self.values[column].index, values)], len(self.rows))
        return replace(self, rows=np.unique(rows, axis=0))

    def verdicts(self, trial: Trial, *, lenient_first: bool) -> Iterator[tuple[Array, Verdict]]:
        """Verdicts until every hypothesis has one, each with the hypotheses that it settles."""
        pending, lenient = np.ones(len(self.rows), bool), lenient_first
        while len(open_rows := pending.nonzero()[0]):
            row = int(open_rows[-1 if lenient else 0])
            watched = _Watched(self.conventions(row))
            with np.errstate(all="ignore"):
                verdict = self.record.judge(trial, watched)
            failed = verdict.failure is not None
            settled = pending & self._settled_by(row, frozenset(watched.read), failed)
            pending ^= settled
            lenient = lenient_first or failed
            yield settled, verdict

    def _settled_by(self, row: int, read: frozenset[str], failed: bool) -> Array:
        """A pass carries over to more lenient values, and a failure to stricter ones."""
        if (row, read, failed) not in self._settled:
            settled = np.ones(len(self.rows), bool)
            for column, axis in enumerate(self.record.axes):
                if axis.name in read:
                    allows = self.allows[column] if failed else self.allows[column].T
                    settled &= allows[self.rows[row, column]][self.rows[:, column]]
            self._settled[row, read, failed] = settled
        return self._settled[row, read, failed]

    def fitting(self, trial: Trial) -> tuple[Array, Verdict]:
        """Which hypotheses the answer fits, and a verdict that passes if any does."""
        fits, verdicts = np.zeros(len(self.rows), bool), []
        for settled, verdict in self.verdicts(trial, lenient_first=False):
            if verdict.failure is None:
                fits |= settled
            verdicts.append(verdict)
        return fits, min(verdicts, key=lambda verdict: verdict.failure is not None)

    def failure(self, trial: Trial) -> Failure | None:
        """None if the answer fits some hypothesis; otherwise what the most lenient one objects."""
        failures = []
        for _, verdict in self.verdicts(trial, lenient_first=True):
            if verdict.failure is None:
                return None
            failures.append(verdict.failure)
        return failures[0]

    def all_object(self, trial: Trial, rule: Rule) -> bool:
        """Whether the answer breaks this same rule under every hypothesis."""
        verdicts = self.verdicts(trial, lenient_first=True)
        return all(v.failure is not None and v.failure.rule == rule for _, v in verdicts)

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
    """The subject follows `found` on an axis where one of `wanted` is required."""

    axis: Axis
    found: Value
    wanted: Sequence[Value]


@dataclass(frozen=True)
class Identification:
    likely: Hypotheses
    """Those that fail the fewest probes."""
    plausible: Hypotheses
    """If every hypothesis fails some probe, a fault blurs the evidence: this has the runners-up
    too, so that a right answer is not held against the subject. Otherwise it equals `likely`."""
    mismatches: list[Mismatch]
    is_blurred: bool
    """Every hypothesis fails some probe."""

    def settled_mismatches(self) -> list[Mismatch]:
        """With the bounds that later cases needed, which may be above what the probes did."""
        return [
            replace(one, found=self.likely.summary()[one.axis.name][0])
            if one.axis.upper_bound
            else one
            for one in self.mismatches
        ]


def identify(
    record: Operation, declared: Mapping[str, Value], probes: Sequence[Trial]
) -> Identification:
    """What fits the probes, narrowed to what is declared wherever that fits.

    Where it does not, the search goes on under the subject's own value, so that one mismatch is
    one finding and does not bury the others.
    """
    left = Hypotheses.all_of(record, declared)
    misses = np.zeros(len(left.rows), np.int64)

    def keep(chosen: Array) -> None:
        nonlocal left, misses
        left, misses = left.where(chosen), misses[chosen]

    for trial in probes:
        misses += ~left.fitting(trial)[0]
        keep(misses <= misses.min() + _MOST_BEHIND)
    if misses.min() == 0:
        keep(misses == 0)

    mismatches = []
    for axis in sorted(record.axes, key=lambda axis: not axis.upper_bound):
        options = left.values[record.axes.index(axis)]
        found = left.where(misses == misses.min()).strictest([axis]).conventions()[axis.name]
        wanted = allowed_values(axis, options, declared)
        if mismatched := not left.having(axis, wanted).any():
            mismatches.append(
                Mismatch(axis, found, [declared[axis.name]] if axis.name in declared else wanted)
            )
            wanted = [value for value in options if axis.allows_all_of(value, found)]
        if axis.upper_bound and (mismatched or axis.name not in declared):
            # Probes are the most sensitive cases there are. A bound that they did not need
            # must not excuse a fault later; one that they did need may be a step too low.
            wanted = list(options[options.index(found) :][: 2 if found else 1])
        keep(left.having(axis, wanted))
    return Identification(left.where(misses == misses.min()), left, mismatches, bool(misses.min()))


def allowed_values(
    axis: Axis, options: Sequence[Value], declared: Mapping[str, Value]
) -> list[Value]:
    if axis.name in declared:
        return [value for value in options if axis.allows_all_of(declared[axis.name], value)]
    return [value for value in options if value not in axis.deviations]
