"""One subject in one dtype: identify its conventions, and search for faults."""

import contextlib
import itertools
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from detspec.calling import Caller
from detspec.evidence import Evidence, Exchange
from detspec.faults import Examiner, ran_out
from detspec.hearing import Hearing
from detspec.inquest import Inquest
from detspec.rationing import Rationing
from detspec.results import Finding, Run
from detspec.shrinking.domain import Shrinker, size
from detspec.spec.core.domain import Case, Space
from detspec.spec.core.errors import UsageError
from detspec.spec.core.verdicts import Failure
from detspec.supply import Supply

DEFAULT_EXAMPLES = 1000
# Large cases come early, so that a run with a time limit reaches them, but not first: a fault
# that small cases show is cheaper to shrink from those.
_SMALL_BEFORE_LARGE = 100
_VOTERS = 40
_HUGE, _MOST_HUGE_FAILURES = 5000, 3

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
    known: Sequence[Finding] | None = None
    """A baseline's findings. They are replayed, and what they explain is not shrunk again."""
    only_known: bool = False
    """Replay `known`, and search for nothing else."""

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
        self.evidence = Evidence(space)
        self.interrupted = False
        self.fixed: list[Finding] = []
        self._rationing, self._cut_cases = Rationing(), 0

    def run(self) -> tuple[Run, list[Finding]]:
        """A dtype that the subject refuses gives a run without cases. Raises UsageError."""
        if refusal := self.explore():
            return Run(self.space.dtype.name, unsupported=refusal), []
        self.progress("shrinking", 1)
        try:
            return self._conclude(self.budget.shrink)
        except KeyboardInterrupt:
            self.interrupted = True
            return self._conclude(shrink=False)

    def explore(self) -> str | None:
        """Fill `evidence` and open `hearing`. Gives the subject's refusal, if any."""
        start = time.monotonic()
        probes = list(self.supply.probes())
        if refusal := self._first_call(probes[0] if probes else next(self.supply.small())[0]):
            return refusal
        self.progress("identifying conventions", 0)
        self.hearing = self._hear(probes)
        self.interrupted = True
        with contextlib.suppress(KeyboardInterrupt):
            for probe in self.evidence.probes:
                self.hearing.judge_probe(probe)
            for exchange in self._called(self._cases(start)):
                self.hearing.judge(exchange, self._cut_down)
            self.interrupted = False
        return None

    def examiner(self) -> Examiner:
        likely = self.hearing.identified.likely
        return Examiner(self.call, self.space.dtype, likely, hurried=self._rationing.hurried)

    def _conclude(self, shrink: bool) -> tuple[Run, list[Finding]]:
        identified, run = self.hearing.identified, self.hearing.summary()
        inquest = Inquest(self.examiner(), identified, self.evidence, shrink, diagnose=shrink)
        known = self.budget.known and [
            finding for finding in self.budget.known if finding.dtype == self.space.dtype.name
        ]
        findings, self.fixed = inquest.replay(known or [])
        if self.budget.only_known:
            return run, findings
        findings += inquest.new_findings(wary=known is not None)
        refusal = None
        if not self.interrupted and not (findings and self.budget.stop_at_first):
            refusal, strided = inquest.strided_findings()
            findings += strided
        return replace(run, refuses_strided=refusal), findings

    def _hear(self, probes: list[Case]) -> Hearing:
        asked = list(self._called((case, None) for case in probes))
        hearing = Hearing(self.call.subject, self.evidence, asked)
        if hearing.identified.is_blurred and self.budget.shrink:
            # A slight fault breaks many probes, since they sit on boundaries, and can make a
            # wrong convention the best fit. Ordinary cases outvote them.
            voters = Supply(self.record, self.space, seed=-1).small()
            ordinary = list(self._called(itertools.islice(voters, _VOTERS)))
            hearing = Hearing(self.call.subject, self.evidence, ordinary + asked)
            asked += ordinary
        self.evidence.probes = asked
        return hearing

    def _first_call(self, case: Case) -> str | None:
        """One ordinary call, so that a wiring mistake gives one error and not a thousand."""
        reply = self.call(case, self.space.dtype)
        if ran_out(reply):
            self._rationing.hurried = True
            self.evidence.add(Exchange(case, reply), None)
        if reply.malformed and not reply.died:
            raise UsageError(
                f"{self.record.signature} must return {self.record.returns.description}. "
                f"The function's output cannot be read: {reply.malformed}."
            )
        self.evidence.history.append(case)
        return None if reply.died else reply.crash  # to die is not to refuse

    def _cases(self, start: float) -> Iterator[tuple[Case, Sequence[int] | None]]:
        if self.budget.only_known:
            return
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
                yield from zip(self.supply.large(), itertools.repeat(None))
            if done >= 1:
                return
            self.progress("searching", done)
            yield small

    def _called(self, cases: Iterator[tuple[Case, Sequence[int] | None]]) -> Iterator[Exchange]:
        # A baseline may excuse what made a reply dear, and a run that passes must not be cut short.
        rationing, thrifty = self._rationing, not self.budget.known
        for case, tape in cases:
            numbers = size(case)
            if thrifty and rationing.is_likely_dear(numbers):
                continue
            reply = self.call(case, self.space.dtype, hurried=rationing.hurried)
            if not (rationing.hurried and ran_out(reply)):  # which proves nothing
                yield Exchange(case, reply, tape)
            rationing.note(numbers, reply)
            spent = rationing.is_spent or self._cut_cases >= _MOST_HUGE_FAILURES
            if (thrifty and spent) or (self.budget.stop_at_first and self._is_sure_to_fail()):
                return

    def _is_sure_to_fail(self) -> bool:
        seen = self.evidence
        if not seen.probes:
            return False
        return bool(seen.wrong or seen.misconduct or self.hearing.identified.mismatches)

    def _cut_down(self, exchange: Exchange, failure: Failure) -> tuple[Exchange, Failure]:
        """Examining real data whole would take minutes, so one hypothesis cuts it down first."""
        if not (self.budget.cases and self.budget.shrink and size(exchange.case) > _HUGE):
            return exchange, failure
        examiner = self.examiner()
        lenient = replace(examiner, hypotheses=examiner.hypotheses.where([-1]))

        def fails(case: Case) -> bool:
            return any(fault.failure.rule == failure.rule for fault in lenient.faults_as_seen(case))

        self._cut_cases += 1
        case = Shrinker(self.record, self.space, exchange.case, fails).drop()
        reply = examiner.reply(case)
        again = examiner.failure(case, reply) if reply.answered else None
        return (Exchange(case, reply), again) if again else (exchange, failure)
