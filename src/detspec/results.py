"""What a verification gives. Every report is made from these records."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, TypeAlias

from detspec.encoding import to_json
from detspec.spec.core.axes import Value
from detspec.spec.core.verdicts import Kind

FORMAT = 1

Status: TypeAlias = Literal["pass", "fail", "error"]


@dataclass(frozen=True)
class Finding:
    rule: str
    kind: Kind
    statement: str
    """The rule in words."""
    message: str
    dtype: str
    input: dict[str, Any]
    """The arguments of the failing call, in order, as NumPy arrays."""
    expected: str
    actual: str
    script: str = field(repr=False)
    """A test that fails on this input and needs no detspec."""
    avoided_by: Mapping[str, float] = field(default_factory=dict)
    """Restrictions of the domain, each of which leaves out every such case that was seen."""


@dataclass(frozen=True)
class Convention:
    axis: str
    values: Sequence[Value]
    """One value, or all those that no case told apart."""
    meaning: str


@dataclass(frozen=True)
class Run:
    """What the search did in one dtype."""

    dtype: str
    unsupported: str | None = None
    """The exception with which the subject refused an ordinary case."""
    cases: int = 0
    undecided: int = 0
    conventions: Sequence[Convention] = ()
    largest: Mapping[str, int] = field(default_factory=dict)
    reached: Sequence[str] = ()
    not_reached: Sequence[str] = ()


@dataclass(frozen=True)
class Result:
    operation: str
    subject: str
    findings: list[Finding] = field(default_factory=list)
    runs: list[Run] = field(default_factory=list)
    error: str | None = None
    """Why some check could not run."""
    calls: int = 0
    seconds: float = 0

    @property
    def status(self) -> Status:
        return "error" if self.error else "fail" if self.findings else "pass"

    @property
    def conventions(self) -> dict[str, Value]:
        """The axes on which the subject has one value, in every dtype."""
        values: dict[str, set[Value]] = {}
        for convention in (convention for run in self.runs for convention in run.conventions):
            seen = values.setdefault(convention.axis, set(convention.values))
            seen.intersection_update(convention.values)
        return {axis: seen.pop() for axis, seen in values.items() if len(seen) == 1}

    def __str__(self) -> str:
        from detspec.reports.text import result_text

        return result_text(self)


def overall(results: Iterable[Result]) -> Status:
    order: tuple[Status, ...] = ("pass", "fail", "error")
    return max((result.status for result in results), key=order.index, default="pass")


def document(results: Sequence[Result], seed: int) -> dict[str, Any]:
    """The JSON result."""
    entries = [
        {"status": result.status, "conventions": result.conventions, **asdict(result)}
        for result in results
    ]
    return {"format": FORMAT, "status": overall(results), "seed": seed, "results": to_json(entries)}
