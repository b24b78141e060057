"""One subject in one dtype: identify its conventions, and search for faults."""

import contextlib
import itertools
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from detspec.calling import Caller
from detspec.evidence import Evidence, Exchange
from detspec.faults import Examiner, ran_out
from detspec.identification import Identification, identify
from detspec.inquest import Inquest
from detspec.results import Convention, Finding, Run
from detspec.shrinking.domain import Shrinker, size
from detspec.spec.core.domain import Case, Space
from detspec.spec.core.errors import UsageError
from detspec.spec.core.verdicts import Failure, Trial, Verdict
from detspec.supply import Supply

DEFAULT_EXAMPLES = 1000
# Large cases come early, so that a run with a time limit reaches them, but not first: a fault
# that small cases show is cheaper to shrink from those.
_SMALL_BEFORE_LARGE = 100
_MOST_DEAR_REPLIES = 16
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
        self.cases = self.undecided = 0
        self.reached: set[str] = set()
        self.largest: dict[str, int] = {}
        self._hurried, self._cut_cases = False, 0
        self._dear_sizes: list[int] = []
        self._cheap_sizes: set[int] = set()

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
        """Fill `evidence` and narrow `identified`. Gives the subject's refusal, if any."""
        start = time.monotonic()
        probes = list(self.supply.probes())
        if refusal := self._first_call(probes[0] if probes else next(self.supply.small())[0]):
            return refusal
        self.progress("identifying conventions", 0)
        self.identified = self._identify(probes)
        self.interrupted = True
        with contextlib.suppress(KeyboardInterrupt):
            for probe in self.evidence.probes:
                self._judge(probe)  # these sit on boundaries, and would skew the undecided share
            for exchange in self._called(self._cases(start)):
                self.undecided += bool(self._judge(exchange).undecided)
                self.cases += 1
            self.interrupted = False
        return None

    def examiner(self) -> Examiner:
        return Examiner(self.call, self.space.dtype, self.identified.likely, hurried=self._hurried)

    def _conclude(self, shrink: bool) -> tuple[Run, list[Finding]]:
        inquest = Inquest(self.examiner(), self.identified, self.evidence, shrink, diagnose=shrink)
        known = self.budget.known and [
            finding for finding in self.budget.known if finding.dtype == self.space.dtype.name
        ]
        findings, self.fixed = inquest.replay(known or [])
        if self.budget.only_known:
            return self.summary(), findings
        findings += inquest.new_findings(wary=known is not None)
        refusal = None
        if not self.interrupted and not (findings and self.budget.stop_at_first):
            refusal, strided = inquest.strided_findings()
            findings += strided
        return replace(self.summary(), refuses_strided=refusal), findings

    def _identify(self, probes: list[Case]) -> Identification:
        def fitted(exchanges: list[Exchange]) -> Identification:
            trials = [self._trial(one) for one in exchanges if one.reply.answered]
            return identify(self.record, self.call.subject.declared(), trials)

        asked = list(self._called((case, None) for case in probes))
        identified = fitted(asked)
        if identified.is_blurred and self.budget.shrink:
            # A slight fault breaks many probes, since they sit on boundaries, and can make a
            # wrong convention the best fit. Ordinary cases outvote them.
            voters = Supply(self.record, self.space, seed=-1).small()
            ordinary = list(self._called(itertools.islice(voters, _VOTERS)))
            asked, identified = asked + ordinary, fitted(ordinary + asked)
        self.evidence.probes = asked
        return identified

    def _first_call(self, case: Case) -> str | None:
        """One ordinary call, so that a wiring mistake gives one error and not a thousand."""
        reply = self.call(case, self.space.dtype)
        if ran_out(reply):
            self._hurried = True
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
        """Once time or memory has run out, calls are hurried, and then that proves nothing."""
        for case, tape in cases:
            numbers = size(case)
            if self._is_likely_dear(numbers):
                continue
            reply = self.call(case, self.space.dtype, hurried=self._hurried)
            if not (self._hurried and ran_out(reply)):
                yield Exchange(case, reply, tape)
            self._hurried |= ran_out(reply)
            if reply.dear:
                self._dear_sizes.append(numbers)
            else:
                self._cheap_sizes.add(numbers)
            if self._has_seen_enough():
                return

    def _is_likely_dear(self, numbers: int) -> bool:
        """Going by its size. Such cases are left out, so that the other checks still run."""
        if not self._dear_sizes or numbers in self._cheap_sizes or self.budget.known:
            return False
        beyond = [own for own in self._dear_sizes if own > max(self._cheap_sizes, default=own)]
        return numbers in self._dear_sizes or (len(beyond) > 1 and numbers >= min(beyond))

    def _has_seen_enough(self) -> bool:
        # A baseline may excuse what made them dear, and a run that passes must not be cut short.
        many_dear = len(self._dear_sizes) >= _MOST_DEAR_REPLIES
        if (many_dear or self._cut_cases >= _MOST_HUGE_FAILURES) and not self.budget.known:
            return True
        seen = self.evidence
        if self.budget.stop_at_first and seen.probes:
            return bool(seen.wrong or seen.misconduct or self.identified.mismatches)
        return False

    def _trial(self, exchange: Exchange) -> Trial:
        return Trial(exchange.case, exchange.reply.output, self.space.dtype)

    def _judge(self, exchange: Exchange) -> Verdict:
        verdict, likely = Verdict(), self.identified.likely
        if exchange.reply.answered:
            fits, verdict = likely.fitting(self._trial(exchange))
            if not verdict.failure and not fits.all():
                self.identified = replace(self.identified, likely=likely.where(fits))
        kept, failure = exchange, verdict.failure
        if failure and self.budget.cases and self.budget.shrink and size(kept.case) > _HUGE:
            kept, failure = self._cut_down(exchange, failure)
        self.evidence.add(kept, failure.rule.name if failure else None)
        self.reached |= verdict.reached
        for dimension, count in self.record.sizes(exchange.case).items():
            self.largest[dimension] = max(count, self.largest.get(dimension, 0))
        return verdict

    def _cut_down(self, exchange: Exchange, failure: Failure) -> tuple[Exchange, Failure]:
        """Examining real data whole would take minutes, so one hypothesis cuts it down first."""
        examiner = self.examiner()
        lenient = replace(examiner, hypotheses=examiner.hypotheses.where([-1]))

        def fails(case: Case) -> bool:
            return any(fault.failure.rule == failure.rule for fault in lenient.faults_as_seen(case))

        self._cut_cases += 1
        case = Shrinker(self.record, self.space, exchange.case, fails).drop()
        reply = examiner.reply(case)
        again = examiner.failure(case, reply) if reply.answered else None
        return (Exchange(case, reply), again) if again else (exchange, failure)

    def summary(self) -> Run:
        possible = self.identified.likely.summary()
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
