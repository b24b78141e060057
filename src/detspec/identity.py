"""`detspec.identify`: a function's conventions, each with a tiny input that shows it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Unpack

from detspec.calling import Caller
from detspec.libraries import libraries
from detspec.results import Convention
from detspec.search import Budget, Search
from detspec.spec.core.axes import UNSPECIFIED, Axis, Value
from detspec.spec.core.domain import Space
from detspec.spec.core.errors import UsageError
from detspec.subjects import Function, Settings, Subject, as_subject
from detspec.witnesses import find_witness, rivals

EXAMPLES = 200


@dataclass(frozen=True)
class Trait:
    axis: str
    values: Sequence[Value]
    """One value, or all those that no case told apart."""
    meaning: str
    deviation: bool = False
    """The value is a recognised wrong variant."""
    input: dict[str, Any] | None = None
    output: Any = None
    rules_out: Sequence[Value] = ()
    """The values under which `output` would be a wrong answer to `input`."""


@dataclass(frozen=True)
class Identity:
    operation: str
    subject: str
    dtype: str
    traits: Sequence[Trait]
    libraries: Mapping[str, Mapping[str, Value]]
    """Each library with stored conventions, and its values where they are not the function's."""
    unexplained: int
    """How many answers fit no convention. With any, the traits are only the best fit."""

    @property
    def conventions(self) -> dict[str, Value]:
        return {trait.axis: trait.values[0] for trait in self.traits if len(trait.values) == 1}

    @property
    def alike(self) -> list[str]:
        return [name for name, differences in self.libraries.items() if not differences]

    @property
    def status(self) -> str:
        return "fail" if self.unexplained or any(t.deviation for t in self.traits) else "pass"

    def __str__(self) -> str:
        from detspec.reports.contrasts import identity_lines
        from detspec.reports.text import joined

        return joined(identity_lines(self))


def identify(
    operation: str, function: Function, *, seed: int = 0, **settings: Unpack[Settings]
) -> Identity:
    """The conventions that `function` follows in its first dtype. Raises UsageError."""
    return identify_subject(as_subject(operation, function, **settings), seed)


def identify_subject(subject: Subject, seed: int) -> Identity:
    with Caller(subject) as call:
        search = explored(call, subject.spaces()[0], Budget(seed, EXAMPLES))
        pairs = zip(subject.record.axes, search.hearing.summary().conventions, strict=True)
        traits = [_trait(search, axis, convention) for axis, convention in pairs]
    seen = search.evidence
    return Identity(
        subject.operation,
        subject.name,
        search.space.dtype.name,
        traits,
        dict(_libraries(subject, traits)),
        len(seen.wrong) + len(seen.misconduct),
    )


def explored(call: Caller, space: Space, budget: Budget) -> Search:
    search = Search(call, space, budget, lambda stage, share: None)
    if refusal := search.explore():
        hint = " If it takes tensors, pass --arrays torch." * (call.subject.arrays == "numpy")
        raise UsageError(
            f"{call.subject.name} fails on an ordinary call of {call.record.signature} "
            f"in {space.dtype.name}: {refusal}.{hint}"
        )
    if search.interrupted:
        raise KeyboardInterrupt
    return search


def _trait(search: Search, axis: Axis, convention: Convention) -> Trait:
    own, values = search.examiner(), convention.values
    known = axis.name, values, convention.meaning, all(v in axis.deviations for v in values)
    others = [
        other
        for other in axis.values
        if not any(axis.allows_all_of(other, value) for value in values)
    ]
    seen = search.evidence.right
    # One input that rules out every other value says most; failing that, the most usual one.
    for ruled_out in (others, *([other] for other in others)) if others else ():
        contenders = rivals(own.hypotheses, axis, ruled_out)[: 1 if ruled_out[1:] else 2]
        if found := find_witness(
            own, contenders, seen[: len(search.evidence.probes)], search.space
        ):
            arguments = search.record.arguments(found[0].case, search.space.dtype)
            return Trait(*known, arguments, found[0].reply.output, ruled_out)
    return Trait(*known)


def _libraries(subject: Subject, traits: Sequence[Trait]) -> Iterator[tuple[str, dict[str, Value]]]:
    record, own = subject.record, {trait.axis: trait.values for trait in traits}
    for library in libraries().values():
        if record.name in library.conventions and library.name != "detspec":
            stored = record.parse_conventions(library.conventions_of(record)).items()
            yield library.name, {a: v for a, v in stored if v not in (*own[a], UNSPECIFIED)}
