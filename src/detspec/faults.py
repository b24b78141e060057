"""What is wrong with a subject's reply to one case, and of which kind."""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from detspec.calling import Caller, Reply
from detspec.encoding import plain
from detspec.identification import Hypotheses
from detspec.spec.core.domain import Case
from detspec.spec.core.dtypes import FLOAT32, FLOAT64, INT64, Dtype
from detspec.spec.core.verdicts import (
    NO_CRASH,
    NO_HANG,
    NO_MUTATION,
    WELL_FORMED,
    Failure,
    Kind,
    Trial,
)


@dataclass(frozen=True)
class Fault:
    kind: Kind
    failure: Failure
    case: Case
    reply: Reply
    earlier: tuple[Case, ...] = ()
    """Calls that must come first, where the subject keeps state."""

    @property
    def symptom(self) -> tuple[str, str, str]:
        """What must stay the same while a case is shrunk."""
        if self.kind == "precision":
            return "", self.kind, ""  # rounding breaks many rules, but is one cause
        return self.failure.rule.name, self.kind, (self.reply.crash or "").partition(":")[0]


def ran_out(reply: Reply) -> bool:
    """Of time or of memory."""
    return bool(reply.hang or reply.memory)


def same_answer(a: Any, b: Any, share: float = 0) -> bool:
    """Whether two outputs hold the same numbers, or do within a `share` of their size."""
    first, second = (list(_leaves(plain(output, float))) for output in (a, b))
    return len(first) == len(second) and np.allclose(first, second, share, share**2, equal_nan=True)


def _leaves(value: Any) -> Iterator[float]:
    if isinstance(value, dict | list):
        yield len(value)
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item)
    elif isinstance(value, int | float):
        yield value
    elif value is not None:
        yield zlib.crc32(str(value).encode())


def faults_of_conduct(case: Case, reply: Reply) -> list[Fault]:
    """What is wrong whatever the operation and its conventions."""
    found: list[tuple[Kind, Failure]] = []
    if reply.crash:
        what = "The process ended:" if reply.died else "The function raised"
        found.append(("crash", Failure(NO_CRASH, f"{what} {reply.crash}")))
    if reply.hang:
        found.append(("hang", Failure(NO_HANG, f"No answer came in {reply.hang:.0f} seconds.")))
    if reply.malformed:
        message = f"The output cannot be read: {reply.malformed}."
        found.append(("violation", Failure(WELL_FORMED, message)))
    if reply.overwritten:
        message = f"The function overwrote {' and '.join(reply.overwritten)}. "
        message += "If that is intended, declare in_place=True (--in-place)."
        found.append(("mutation", Failure(NO_MUTATION, message)))
    return [Fault(kind, failure, case, reply) for kind, failure in found]


@dataclass(frozen=True)
class Examiner:
    """Finds an answer wrong if it fits none of `hypotheses`."""

    call: Caller
    dtype: Dtype
    hypotheses: Hypotheses
    runners_up: Hypotheses | None = None
    """If given, these must all object too, and by the same rule."""
    hurried: bool = False
    """The subject has run out of time or memory once, so calls get less of it."""
    strided: bool = False

    def reply(self, case: Case, dtype: Dtype | None = None) -> Reply:
        return self.call(case, dtype or self.dtype, hurried=self.hurried, strided=self.strided)

    def faults(self, case: Case) -> list[Fault]:
        reply = self.reply(case)
        return [*faults_of_conduct(case, reply), *self.wrong_answer(case, reply)]

    def faults_as_seen(self, case: Case) -> list[Fault]:
        """With one call, and so without asking whether precision is the cause."""
        return self.faults_in(case, self.reply(case))

    def faults_in(self, case: Case, reply: Reply) -> list[Fault]:
        failure = self.failure(case, reply) if reply.answered else None
        wrong = [Fault("violation", failure, case, reply)] if failure else []
        return [*faults_of_conduct(case, reply), *wrong]

    def confirmed(self, fault: Fault, seen: Sequence[Fault]) -> Fault:
        """Hurried calls have lower limits, so what they ran into must hold without hurry too."""
        if not ran_out(fault.reply) or any(fault is one for one in seen):
            return fault
        again = replace(self, hurried=False).faults_as_seen(fault.case)
        return next(one for one in (*again, *seen) if one.symptom == fault.symptom)

    def failure(self, case: Case, reply: Reply) -> Failure | None:
        return self.hypotheses.failure(Trial(case, reply.output, self.dtype))

    def wrong_answer(self, case: Case, reply: Reply) -> list[Fault]:
        """It is a loss of precision if more bits, or a coarser judge, put it right."""
        if not reply.answered or not (failure := self.failure(case, reply)):
            return []
        trial = Trial(case, reply.output, self.dtype)
        if self.runners_up and not self.runners_up.all_object(trial, failure.rule):
            return []
        widest = FLOAT64 if FLOAT64.name in self.call.record.dtypes else INT64
        if self.dtype.name == "bool" or widest.name not in self.call.record.dtypes:
            rounding = False
        elif self.dtype == widest:
            rounding = widest.is_float and not replace(self, dtype=FLOAT32).failure(case, reply)
        else:
            finer = self.reply(case, widest)
            rounding = finer.answered and not self.failure(case, finer)
        return [Fault("precision" if rounding else "violation", failure, case, reply)]
