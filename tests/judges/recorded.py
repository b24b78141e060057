"""python -m tests.judges.recorded

recorded.jsonl holds fixed cases, each with what its judge says of it, so that no tolerance moves
unnoticed. After a deliberate change to a judge, run this and read the difference. An operation
that has no line there gets its first cases from its builder.
"""

import inspect
import itertools
import json
import sys
from collections import UserDict
from contextlib import contextmanager
from pathlib import Path
from random import Random

import numpy as np
import pytest

from detspec.encoding import from_json, short, to_json
from detspec.encoding import plain as nested
from detspec.spec.core.bounded import Bounded, Interval
from detspec.spec.core.verdicts import judge_values
from detspec.supply import Supply
from tests.judges.hearings import corruptions, holds, plain, trial_of, usual_conventions, verdict_on
from tests.spec.test_records import EXTENDED, PLAIN

FILE = Path(__file__).with_suffix(".jsonl")
RECORDS = PLAIN | EXTENDED
_MODULES = [module for name, module in sys.modules.items() if name.startswith("detspec.spec.")]
_CACHES = [
    one for module in _MODULES for one in vars(module).values() if hasattr(one, "cache_clear")
]
_RESOLUTION = inspect.signature(judge_values).parameters["resolution"].default


class Hearing:
    """One line: a case, the reference's answer under `conventions`, and some corrupted answers.

    The right answer is also judged as if the subject had declared `instead`.
    """

    def __init__(self, line):
        self.line, self.record = line, RECORDS[line["record"]]
        record, dtype = self.record, self.record.space(line["dtype"]).dtype
        case = record.settle(from_json(line["case"]), dtype)
        self.conventions = usual_conventions(record) | line["conventions"]
        answer = plain(record.answer(case, self.conventions))
        self.right = trial_of(record, case, answer, dtype)
        wrong = corruptions(record, case, answer, dtype, Random(line["seed"]))
        self.corrupted = [*itertools.islice(wrong, len(line["corrupted"]))]

    def hear(self):
        """The line, as the judge now has it."""
        conventions = _Noting(self.conventions)
        with _measuring() as sizes:
            verdict = verdict_on(self.record, self.right, conventions)
        return self.line | {
            "right": _named(verdict),
            "hard_cases": len(verdict.reached),
            "reads": " ".join(sorted(conventions.read)),
            # The ends of a float64 interval are themselves rounded, and not alike on every machine.
            "digest": 0 if self.line["dtype"] == "float64" else round(sum(sizes), 6),
            "otherwise": self._said(self.right, self.conventions | self.line["instead"]),
            "corrupted": [self._said(trial, self.conventions) for trial in self.corrupted],
        }

    def _said(self, trial, conventions):
        verdict = verdict_on(self.record, trial, conventions)
        if (failure := verdict.failure) and failure.check:
            assert not holds(failure, trial.output), failure
            assert trial is self.right or holds(failure, self.right.output), failure
        return _named(verdict)


def _named(verdict):
    if verdict.failure:
        return verdict.failure.rule.name
    return "undecided" if verdict.undecided else "accepted"


class _Noting(UserDict):
    def __init__(self, conventions):
        super().__init__(conventions)
        self.read = set()

    def __getitem__(self, axis):
        self.read.add(axis)
        return self.data[axis]


def _bits(sizes):
    """The mean binary logarithm, in which a change to any one size shows, however small that is."""
    sizes = np.fmin(np.fmax(np.abs(np.asarray(sizes, np.float64)), 2.0**-200), 2.0**200)
    return float(np.log2(sizes).sum() / max(sizes.size, 1))


@contextmanager
def _measuring():
    """Gathers `_bits` of each interval, of each expected value and of each resolution."""
    sizes, interval, contains = [], Bounded.interval, Interval.holds

    def measured(legal):
        sizes.append(_bits(legal.high - legal.low))
        return legal

    def measured_judge(rule, actual, expected, name, **keywords):
        sizes.append(_bits(abs(expected.value - np.pi)))  # so that the sign counts, and 0 is tame
        sizes.append(_bits(keywords.get("resolution", _RESOLUTION)))
        return judge_values(rule, actual, expected, name, **keywords)

    for cache in _CACHES:
        cache.cache_clear()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            Bounded, "interval", lambda *call, **named: measured(interval(*call, **named))
        )
        patch.setattr(Interval, "holds", lambda legal, values: contains(measured(legal), values))
        for module in _MODULES:
            if "judge_values" in vars(module):
                patch.setattr(module, "judge_values", measured_judge)
        yield sizes


def on_record():
    return [*map(json.loads, FILE.read_text("utf-8").splitlines())]


def new_line(name, dtype, case, seed):
    # A list without numbers would lose its shape.
    fields = {
        key: nested(one, short) if np.size(one) else to_json(one) for key, one in case.items()
    }
    given = {"record": name, "dtype": dtype, "conventions": {}, "instead": {}, "seed": seed}
    return given | {"case": fields, "corrupted": [None] * 3}


def write(lines):
    lines = sorted(lines, key=lambda line: line["record"])
    texts = (json.dumps(line, separators=(",", ":")) + "\n" for line in lines)
    FILE.write_text("".join(texts), "utf-8")


def record_anew():
    lines = [line for line in on_record() if line["record"] in RECORDS]
    for name in PLAIN.keys() - {line["record"] for line in lines}:
        space = PLAIN[name].space()
        for seed, (case, _) in zip(range(6), Supply(PLAIN[name], space, 0).small(), strict=False):
            lines.append(new_line(name, space.dtype.name, case, seed))
    write(Hearing(line).hear() for line in lines)


if __name__ == "__main__":
    record_anew()
