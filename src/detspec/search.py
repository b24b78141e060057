"""One subject in one dtype: identify its conventions, search for faults, and shrink them."""

import functools
import itertools
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from detspec.calling import Caller, Reply
from detspec.causes import Causes, Sighting, shrink
from detspec.faults import Examiner, Fault, faults_of_conduct
from detspec.findings import Describer
from detspec.identification import Hypotheses, Mismatch, identify
from detspec.results import Convention, Finding, Run
from detspec.shrinking.domain import LARGE, size
from detspec.spec.core.domain import Case, Restriction, Space
from detspec.spec.core.errors import UsageError
from detspec.spec.core.verdicts import Trial, Verdict
from detspec.supply import Supply

DEFAULT_EXAMPLES = 1000
# Large cases come early, so that a run with a time limit reaches them, but not first: a fault
# that small cases show is cheaper to shrink from those.
_SMALL_BEFORE_LARGE = 100
# Telling a wrong answer's kind takes further calls, so a flood of like ones is only sampled.
_MOST_EXAMINED_ALIKE = 6

Progress = Callable[[str, float], None]
"""Told what is going on, and which share of it is done."""


@dataclass(frozen=True)
class Budget:
    seed: int = 0
    examples: int = DEFAULT_EXAMPLES
    """How many small cases to build. Probes and large cases come on top."""
    seconds: float | None = None
    """If given, small cases are built until this time is up."""
    cases: Sequence[Sequence[object]] | None = None
    """A user's own argument lists, to be judged instead of built cases."""
    stop_at_first: bool = False
    """End the search as soon as it is sure to fail."""
    shrink: bool = True

    def __post_init__(self) -> None:
        if self.examples < 1 or (self.seconds is not None and not self.seconds > 0):
            raise UsageError("The number of examples and of seconds must be positive.")
        if self.cases is not None and len(self.cases) == 0:
            raise UsageError("The list of cases is empty, so nothing would be checked.")


class Search:
    def __init__(self, call: Caller, space: Space, budget: Budget, progress: Progress) -> None:
        self.call, self.record, self.space = call, call.record, space
        self.budget, self.progress = budget, progress
        self.supply = Supply(self.record, space, budget.seed)
        self.interrupted = False
        self.fixed: list[Finding] = []
        self.describe = Describer(call.subject, space)
        self.causes = Causes(self.record, space)
        self.wrong_answers: list[tuple[Case, Reply, Sequence[int] | None]] = []
        self.wrong: Counter[tuple[str, frozenset[Restriction]]] = Counter()
        self.cases = self.undecided = 0
        self.reached: set[str] = set()
        self.largest: dict[str, int] = {}

    def run(self) -> tuple[Run, list[Finding]]:
        """A dtype that the subject refuses gives a run without cases. Raises UsageError."""
        start, dtype = time.monotonic(), self.space.dtype
        probes = list(self.supply.probes())
        if refusal := self._first_call(probes[0] if probes else next(self.supply.small())[0]):
            return Run(dtype.name, unsupported=refusal), []

        self.progress("identifying conventions", 0)
        replies = []
        for case in probes:
            replies.append((case, self.call(case, dtype)))
            if replies[-1][1].hang:
                break
        trials = [Trial(case, reply.output, dtype) for case, reply in replies if reply.answered]
        identified = identify(self.record, self.call.subject.declared(), trials)
        self.hypotheses, self.plausible = identified.likely, identified.plausible

        built = ((case, self.call(case, dtype), tape) for case, tape in self._cases(start))
        for number, (case, reply, tape) in enumerate(
            itertools.chain(((*pair, None) for pair in replies), built)
        ):
            verdict = self._judge(case, reply, tape)
            if number >= len(replies):  # probes sit on boundaries, and would skew the share
                self.cases += 1
                self.undecided += bool(verdict.undecided)
            if reply.hang:
                break  # each further hang would cost a whole timeout
            failed = self.wrong_answers or self.causes or identified.mismatches
            if failed and self.budget.stop_at_first:
                break

        self.progress("shrinking", 1)
        findings = self._findings()
        # A recognised variant is named only if it explains every wrong answer.
        explains_all = all(finding.kind != "violation" for finding in findings)
        for mismatch in identified.mismatches:
            fault, wanted = next(self._witnesses(mismatch, identified.likely, replies))
            findings.insert(0, self.describe.mismatch(fault, wanted, mismatch, explains_all))
        return self._summary(), findings

    def _examiner(self, hypotheses: Hypotheses) -> Examiner:
        return Examiner(self.call, self.space.dtype, hypotheses)

    def _findings(self) -> list[Finding]:
        """Wrong answers are examined only now, when the hypotheses are as few as they get."""
        plain = self._examiner(self.hypotheses)
        blurred = len(self.plausible.rows) > len(self.hypotheses.rows)
        cautious = replace(plain, runners_up=self.plausible) if blurred else plain
        findings = self._shrunk(self.causes, cautious)
        if blurred and all(finding.kind not in ("violation", "precision") for finding in findings):
            # Nothing is wrong under every plausible convention, but no one explains all answers.
            findings += self._shrunk(Causes(self.record, self.space), plain)
        return findings

    def _shrunk(self, causes: Causes, examiner: Examiner) -> list[Finding]:
        for case, reply, tape in self.wrong_answers:
            for fault in examiner.wrong_answer(case, reply):
                causes.add(Sighting(fault, tape))
        return [
            self.describe.fault(fault, self.hypotheses, avoided_by)
            for fault, avoided_by in causes.shrunk(
                examiner.faults if self.budget.shrink else lambda case: []
            )
        ]

    def _first_call(self, case: Case) -> str | None:
        """One ordinary call, so that a wiring mistake gives one error and not a thousand."""
        reply = self.call(case, self.space.dtype)
        if reply.hang:
            raise UsageError(f"The first call got no answer in {reply.hang:.0f} seconds.")
        if reply.malformed:
            raise UsageError(
                f"{self.record.signature} must return {self.record.returns.description}. "
                f"The function's output cannot be read: {reply.malformed}."
            )
        return reply.crash

    def _cases(self, start: float) -> Iterator[tuple[Case, Sequence[int] | None]]:
        if self.budget.cases is not None:
            dtype = self.space.dtype
            yield from ((self.record.case_from(given, dtype), None) for given in self.budget.cases)
            return
        for number, small in enumerate(self.supply.small()):
            seconds = self.budget.seconds
            done = (
                (time.monotonic() - start) / seconds if seconds else number / self.budget.examples
            )
            if number == _SMALL_BEFORE_LARGE or (done >= 1 and number < _SMALL_BEFORE_LARGE):
                self.progress("large cases", min(done, 1))
                yield from ((case, None) for case in self.supply.large())
            if done >= 1:
                return
            self.progress("searching", done)
            yield small

    def _judge(self, case: Case, reply: Reply, tape: Sequence[int] | None) -> Verdict:
        for fault in faults_of_conduct(case, reply):
            self.causes.add(Sighting(fault, tape))
        verdict = Verdict()
        if reply.answered:
            fits, verdict = self.hypotheses.fitting(Trial(case, reply.output, self.space.dtype))
            if verdict.failure:
                if self._is_worth_examining(case, verdict.failure.rule.name):
                    self.wrong_answers.append((case, reply, tape))
            elif not fits.all():
                self.hypotheses = self.hypotheses.where(fits)
        self.reached |= verdict.reached
        for dimension, count in self.record.sizes(case).items():
            self.largest[dimension] = max(count, self.largest.get(dimension, 0))
        return verdict

    def _is_worth_examining(self, case: Case, rule: str) -> bool:
        alike = rule, self.space.traits(case)
        self.wrong[alike] += 1
        return self.wrong[alike] <= (1 if size(case) > LARGE else _MOST_EXAMINED_ALIKE)

    def _witnesses(
        self, mismatch: Mismatch, own: Hypotheses, replies: Sequence[tuple[Case, Reply]]
    ) -> Iterator[tuple[Fault, Hypotheses]]:
        """Small cases that are right under the subject's value and wrong under the wanted ones.

        The most telling comes first: wrong under every wanted value, whatever else is open.
        """

        def faults(wanted: Hypotheses, case: Case, reply: Reply | None = None) -> list[Fault]:
            reply = reply or self.call(case, self.space.dtype)
            if not reply.answered or self._examiner(own).failure(case, reply):
                return []
            failure = self._examiner(wanted).failure(case, reply)
            return [Fault("violation", failure, case, reply)] if failure else []

        for wanted in (
            own.with_values(mismatch.axis, mismatch.wanted),
            own.where([0]).with_values(mismatch.axis, mismatch.wanted[:1]),
        ):
            for first in (fault for pair in replies for fault in faults(wanted, *pair)):
                again = functools.partial(faults, wanted)
                yield shrink(self.record, self.space, Sighting(first), again), wanted

    def _summary(self) -> Run:
        possible = self.hypotheses.summary()
        conventions = []
        for axis in self.record.axes:
            value, *others = values = possible[axis.name]
            meaning = "no case tells these apart" if others else axis.meaning(value)
            effect = axis.effect(value, self.space) if axis.effect and not others else ""
            conventions.append(
                Convention(axis.name, values, "; ".join(filter(None, (meaning, effect))))
            )
        return Run(
            self.space.dtype.name,
            cases=self.cases,
            undecided=self.undecided,
            conventions=conventions,
            largest=self.largest,
            reached=[tag for tag in self.record.hard_cases if tag in self.reached],
            not_reached=[tag for tag in self.record.hard_cases if tag not in self.reached],
        )
