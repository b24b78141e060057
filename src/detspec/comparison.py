"""`detspec.compare`: where two functions differ, and why, with the smallest witness of each."""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Unpack

from detspec.calling import Caller, Reply
from detspec.evidence import Exchange
from detspec.faults import Fault, same_answer
from detspec.identity import explored
from detspec.search import DEFAULT_EXAMPLES, Budget, Search
from detspec.shrinking.domain import Shrinker, size
from detspec.spec.core.axes import Axis, Value
from detspec.spec.core.domain import Case
from detspec.subjects import Function, Settings, Subject, as_subject
from detspec.witnesses import contrast, rivals

_MOST_TRIED, _MOST_DISPUTED = 300, 5
_CLEAR_SHARE = 1e-5


@dataclass(frozen=True)
class Difference:
    kind: Literal["convention", "fault", "unspecified"]
    """Both are right on an axis of their own; one is wrong; or a tie or rounding allows both."""
    topic: str
    """The axis, or the rule that is broken."""
    message: str
    input: dict[str, Any]
    outputs: tuple[Any, Any]


@dataclass(frozen=True)
class Comparison:
    operation: str
    subjects: tuple[str, str]
    dtype: str
    cases: int
    differences: Sequence[Difference]

    @property
    def status(self) -> str:
        return "fail" if self.differences else "pass"

    def __str__(self) -> str:
        from detspec.reports.contrasts import comparison_lines
        from detspec.reports.text import joined

        return joined(comparison_lines(self))


def compare(
    operation: str,
    first: Function,
    second: Function,
    *,
    seed: int = 0,
    examples: int = DEFAULT_EXAMPLES,
    cases: Sequence[Sequence[object]] | None = None,
    **settings: Unpack[Settings],
) -> Comparison:
    """`settings` apply to both. With `cases`, only what shows in those counts, but there every
    difference does, even one that a tie or rounding allows. Raises UsageError."""
    a, b = (as_subject(operation, function, **settings) for function in (first, second))
    return compare_subjects(a, b, Budget(seed, examples, cases=cases))


def compare_subjects(a: Subject, b: Subject, budget: Budget) -> Comparison:
    dtypes, domain = [*a.dtypes, *b.dtypes][:1], {**a.domain, **b.domain}
    options = [name for name in a.options if name in b.options]
    a, b = (
        replace(one, like=None, conventions={}, dtypes=dtypes, domain=domain, options=options)
        for one in (a, b)
    )
    with Caller(a) as first, Caller(b) as second:
        count = 0
        if budget.cases is not None:
            count, disputed = _disputed(first, second, budget.cases)
            budget = replace(budget, cases=disputed)
        pair = _Pair(*(explored(call, a.spaces()[0], budget) for call in (first, second)))
        differences = [*pair.by_convention(), *pair.by_fault()]
        if not differences and budget.cases is not None:
            differences += pair.by_chance()
    names = a.name, b.name
    count = count or pair.sides[0].hearing.cases
    return Comparison(a.operation, names, pair.space.dtype.name, count, differences)


def _disputed(
    first: Caller, second: Caller, cases: Sequence[Sequence[object]]
) -> tuple[int, list[Sequence[object]]]:
    """How many cases were tried, and the few that are worth judging: calling is far cheaper."""
    dtype, clear, slight = first.subject.spaces()[0].dtype, [], []
    for count, given in enumerate(cases, 1):
        case = first.record.case_from(given, dtype)
        a, b = first(case, dtype), second(case, dtype)
        if not same_answer(a.output, b.output, _CLEAR_SHARE) or a.overwritten != b.overwritten:
            clear.append(given)
        elif not same_answer(a.output, b.output):
            slight.append(given)
        if len(clear) == _MOST_DISPUTED:
            return count, clear
    return len(cases), clear or slight[:_MOST_DISPUTED] or [cases[0]]


class _Pair:
    def __init__(self, *sides: Search) -> None:
        self.sides, self.record, self.space = sides, sides[0].record, sides[0].space
        self.names = [side.call.subject.name for side in sides]
        given = sides[0].budget.cases or ()
        self.given = [self.record.case_from(one, self.space.dtype) for one in given]

    def by_convention(self) -> Iterator[Difference]:
        if not self.given and any(side.evidence.wrong for side in self.sides):
            return  # a fault leaves the conventions a guess
        summaries = [side.hearing.identified.likely.summary() for side in self.sides]
        for axis in self.record.axes:
            values = [summary[axis.name] for summary in summaries]
            if set(values[0]).isdisjoint(values[1]):
                message = " ".join(
                    f"{name} follows {axis.name}={own[0]} ({axis.meaning(own[0])})."
                    for name, own in zip(self.names, values, strict=True)
                )
                seen = self.given or self.sides[0].evidence.history[:_MOST_TRIED]
                shows = functools.partial(self._shows_axis, axis, values)
                for case in self._smallest(seen, shows):
                    yield self._difference("convention", axis.name, message, case)

    def by_fault(self) -> Iterator[Difference]:
        for number, side in enumerate(self.sides):
            failing = [*side.evidence.sampled, *side.evidence.misconduct]
            probes = {id(probe.case) for probe in side.evidence.probes if self.given}
            by_rule: dict[str, list[Case]] = {}
            for case, reply, _ in sorted(failing, key=lambda one: size(one.case)):
                for fault in (
                    side.examiner().faults_in(case, reply) if id(case) not in probes else ()
                ):
                    by_rule.setdefault(fault.failure.rule.name, []).append(case)
            for rule, cases in by_rule.items():
                breach = functools.partial(self._breach, number, rule)
                for case in self._smallest(cases[:_MOST_TRIED], breach):
                    for fault in breach(case, self._replies(case)):
                        message = f"{self.names[number]} is wrong. {fault.failure.message}"
                        topic = self.record.rule_id(fault.failure.rule)
                        yield self._difference("fault", topic, message, case)

    def by_chance(self) -> Iterator[Difference]:
        message = "Both answers are legal: a tie, or rounding near a boundary, leaves it open."

        def both_legal(case: Case, replies: Sequence[Reply]) -> bool:
            pairs = zip(self.sides, replies, strict=True)
            return not any(side.examiner().faults_in(case, reply) for side, reply in pairs)

        for case in self._smallest(self.given, both_legal):
            yield self._difference("unspecified", "", message, case)

    def _shows_axis(
        self, axis: Axis, values: Sequence[Sequence[Value]], case: Case, replies: Sequence[Reply]
    ) -> bool:
        return any(
            contrast(own, other, Exchange(case, reply))
            for side, reply, theirs in zip(self.sides, replies, values[::-1], strict=True)
            for own in [side.examiner()]
            for other in rivals(own.hypotheses, axis, theirs)[-1:]
        )

    def _breach(self, side: int, rule: str, case: Case, replies: Sequence[Reply]) -> list[Fault]:
        faults = self.sides[side].examiner().faults_in(case, replies[side])
        return [fault for fault in faults if fault.failure.rule.name == rule]

    def _replies(self, case: Case) -> list[Reply]:
        return [side.examiner().reply(case) for side in self.sides]

    def _smallest(
        self, cases: Sequence[Case], shows: Callable[[Case, Sequence[Reply]], object]
    ) -> Iterator[Case]:
        """At most one case, on which the two differ in the way that `shows` looks for."""

        def differs(case: Case) -> bool:
            a, b = replies = self._replies(case)
            alike = same_answer(a.output, b.output) and a.overwritten == b.overwritten
            return not alike and bool(shows(case, replies))

        for case in filter(differs, cases):
            yield Shrinker(self.record, self.space, case, differs).run()
            return

    def _difference(self, kind: Any, topic: str, message: str, case: Case) -> Difference:
        first, second = (
            reply.output if reply.answered else reply.crash or reply.malformed or "no answer"
            for reply in self._replies(case)
        )
        arguments = self.record.arguments(case, self.space.dtype)
        return Difference(kind, topic, message, arguments, (first, second))
