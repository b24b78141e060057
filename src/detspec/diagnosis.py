"""Naming the mistake behind wrong answers, where a recognised one explains them all."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from detspec.evidence import Exchange
from detspec.identification import Hypotheses
from detspec.shrinking.domain import LARGE, size
from detspec.spec.core.axes import Conventions
from detspec.spec.core.dtypes import Dtype
from detspec.spec.core.misreadings import misreadings
from detspec.spec.core.operation import Mistake, Operation
from detspec.spec.core.verdicts import WELL_FORMED, Failure, Trial, Verdict

_MOST_RIGHT_ANSWERS_TRIED = 60


@dataclass(frozen=True)
class Doctor:
    hypotheses: Hypotheses
    """The conventions that the subject may follow besides its mistake."""
    dtype: Dtype

    def mistakes(self) -> list[Mistake]:
        record = self.hypotheses.record
        return [*record.mistakes, *misreadings(record.fields)]

    def diagnose(self, wrong: Sequence[Exchange], right: Sequence[Exchange]) -> Mistake | None:
        """The one mistake that gives every wrong answer and the right ones too. Two that fit
        leave it open."""
        small = [one for one in right[:_MOST_RIGHT_ANSWERS_TRIED] if size(one.case) <= LARGE]
        wrong = sorted(wrong, key=lambda one: size(one.case))
        fitting = [one for one in self.mistakes() if self._explains(one, wrong, small)]
        return fitting[0] if len(fitting) == 1 else None

    def may_explain(self, mistake: Mistake, exchange: Exchange) -> bool:
        left = replace(self.hypotheses, record=_mistaken(self.hypotheses.record, mistake))
        return not left.failure(Trial(exchange.case, exchange.reply.output, self.dtype))

    def _explains(
        self, mistake: Mistake, wrong: Sequence[Exchange], right: Sequence[Exchange]
    ) -> bool:
        """Under one set of conventions, and not merely because rounding leaves much open."""
        left = replace(self.hypotheses, record=_mistaken(self.hypotheses.record, mistake))
        open_cases = 0
        for number, (case, reply, _) in enumerate((*wrong, *right)):
            fits, verdict = left.fitting(Trial(case, reply.output, self.dtype))
            open_cases += number < len(wrong) and verdict.undecided
            if verdict.failure or 2 * open_cases > len(wrong):
                return False
            left = left.where(fits)
        return True


def _mistaken(record: Operation, mistake: Mistake) -> Operation:
    """The operation for which the mistake is right."""
    options = record.returns.options

    def judge(trial: Trial, conventions: Conventions) -> Verdict:
        case = trial.case | mistake.misread(trial.case)
        if not record.is_valid(case) or options(case) != options(trial.case):
            return Verdict(undecided=True)
        return (mistake.judge or record.judge)(replace(trial, case=case), conventions)

    def guarded(trial: Trial, conventions: Conventions) -> Verdict:
        # No judge was built for a misread case, and a guess must not cost the run its findings.
        try:
            return judge(trial, conventions)
        except (ValueError, TypeError, LookupError, ArithmeticError) as error:
            return Verdict(Failure(WELL_FORMED, f"The misread case cannot be judged: {error}"))

    return replace(record, judge=guarded)
