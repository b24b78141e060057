"""Judging a subject's answers as they come, whoever asked for them."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from detspec.evidence import Evidence, Exchange
from detspec.identification import identify
from detspec.results import Convention, Run
from detspec.spec.core.axes import Axis, Value
from detspec.spec.core.domain import Space
from detspec.spec.core.verdicts import Failure, Trial, Verdict
from detspec.subjects import Subject

Reduce = Callable[[Exchange, Failure], tuple[Exchange, Failure]]
"""Gives what to keep as evidence in the place of a wrong answer."""


class Hearing:
    """It starts from the conventions that fit `witnesses`, and each answer may narrow them."""

    def __init__(self, subject: Subject, evidence: Evidence, witnesses: Sequence[Exchange]) -> None:
        self.record, self.evidence = subject.record, evidence
        trials = [self._trial(one) for one in witnesses if one.reply.answered]
        self.identified = identify(self.record, subject.declared(), trials)
        self.cases = self._undecided = 0
        self._reached: set[str] = set()
        self._largest: dict[str, int] = {}

    def judge_probe(self, probe: Exchange) -> None:
        """Probes sit on boundaries and would skew the undecided share, so they are not counted."""
        self._judge(probe, None)

    def judge(self, exchange: Exchange, reduce: Reduce | None = None) -> None:
        self._undecided += bool(self._judge(exchange, reduce).undecided)
        self.cases += 1

    def summary(self) -> Run:
        possible, space = self.identified.likely.summary(), self.evidence.space
        return Run(
            space.dtype.name,
            cases=self.cases,
            undecided=self._undecided,
            conventions=[_convention(a, possible[a.name], space) for a in self.record.axes],
            largest=self._largest,
            reached=[tag for tag in self.record.hard_cases if tag in self._reached],
            not_reached=[tag for tag in self.record.hard_cases if tag not in self._reached],
        )

    def _trial(self, exchange: Exchange) -> Trial:
        return Trial(exchange.case, exchange.reply.output, self.evidence.space.dtype)

    def _judge(self, exchange: Exchange, reduce: Reduce | None) -> Verdict:
        verdict, likely = Verdict(), self.identified.likely
        if exchange.reply.answered:
            fits, verdict = likely.fitting(self._trial(exchange))
            if not verdict.failure and not fits.all():
                self.identified = replace(self.identified, likely=likely.where(fits))
        kept, failure = exchange, verdict.failure
        if failure and reduce:
            kept, failure = reduce(exchange, failure)
        self.evidence.add(kept, failure.rule.name if failure else None)
        self._reached |= verdict.reached
        for dimension, count in self.record.sizes(exchange.case).items():
            self._largest[dimension] = max(count, self._largest.get(dimension, 0))
        return verdict


def _convention(axis: Axis, values: list[Value], space: Space) -> Convention:
    value, *others = values
    meaning = "no case tells these apart" if others else axis.meaning(value)
    effect = axis.effect(value, space) if axis.effect and not others else ""
    return Convention(axis.name, values, "; ".join(filter(None, (meaning, effect))))
