"""What is wrong with a subject's reply to one case, and of which kind."""

from dataclasses import dataclass, replace

from detspec.calling import Caller, Reply
from detspec.identification import Hypotheses
from detspec.spec.core.domain import Case
from detspec.spec.core.dtypes import FLOAT32, FLOAT64, Dtype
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


def faults_of_conduct(case: Case, reply: Reply) -> list[Fault]:
    """What is wrong whatever the operation and its conventions."""
    found: list[tuple[Kind, Failure]] = []
    if reply.crash:
        found.append(("crash", Failure(NO_CRASH, f"The function raised {reply.crash}")))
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

    def faults(self, case: Case) -> list[Fault]:
        reply = self.call(case, self.dtype)
        return [*faults_of_conduct(case, reply), *self.wrong_answer(case, reply)]

    def failure(self, case: Case, reply: Reply) -> Failure | None:
        return self.hypotheses.failure(Trial(case, reply.output, self.dtype))

    def wrong_answer(self, case: Case, reply: Reply) -> list[Fault]:
        """It is a loss of precision if more bits, or a coarser judge, put it right."""
        if not reply.answered or not (failure := self.failure(case, reply)):
            return []
        trial = Trial(case, reply.output, self.dtype)
        if self.runners_up and not self.runners_up.all_object(trial, failure.rule):
            return []
        if self.dtype.name == "bool" or FLOAT64.name not in self.call.record.dtypes:
            rounding = False
        elif self.dtype == FLOAT64:
            rounding = not replace(self, dtype=FLOAT32).failure(case, reply)
        else:
            finer = self.call(case, FLOAT64)
            rounding = finer.answered and not self.failure(case, finer)
        return [Fault("precision" if rounding else "violation", failure, case, reply)]
