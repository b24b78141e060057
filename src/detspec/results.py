"""What a verification gives. Every report is made from these records."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from detspec.encoding import to_json
from detspec.spec.core.axes import Value
from detspec.spec.core.verdicts import Kind

FORMAT = 1

type Status = Literal["pass", "fail", "error"]


@dataclass(frozen=True)
class Part:
    """One field of a case, with what a picture must know about it."""

    name: str
    role: str
    dimensions: Sequence[str | int]
    value: Any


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
    avoided_by: Mapping[str, bool | int | float] = field(default_factory=dict)
    """Restrictions of the domain, each of which leaves out every such case that was seen."""
    diagnosis: str = ""
    """The recognised wrong variant that gives these answers, in words."""
    fix: str = ""
    known: str | None = None
    """The reason that a baseline gives. A known finding does not fail the result."""
    conventions: Mapping[str, Value] = field(default_factory=dict)
    """The axis values that it was judged under."""
    strided: bool = False
    """The arrays were passed as views that are not contiguous."""
    earlier: Sequence[dict[str, Any]] = field(default_factory=list)
    """The arguments of calls that must come first, where the function keeps state."""
    parts: Sequence[Part] = field(default_factory=list, repr=False)
    """The input again, field by field."""
    expected_value: Any = field(default=None, repr=False)
    actual_value: Any = field(default=None, repr=False)
    """The two answers as `Returns.read` gives them, where there are any."""
    output_role: str = "values"
    curves: Mapping[str, Sequence[tuple[float, float]]] = field(default_factory=dict, repr=False)
    """Curves that explain the right answer, by title."""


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
    refuses_strided: str | None = None
    """The exception with which the subject refused arrays that are not contiguous."""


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
    fixed: list[Finding] = field(default_factory=list)
    """Entries of a baseline that no longer fail."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    """What it takes to make the subject again, as JSON."""
    versions: Mapping[str, str] = field(default_factory=dict)
    rules: Sequence[str] = field(default_factory=list)
    """The ids of the rules that were checked."""

    @property
    def new_findings(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.known is None]

    @property
    def status(self) -> Status:
        return "error" if self.error else "fail" if self.new_findings else "pass"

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


def worst_first(results: Iterable[Result]) -> list[Result]:
    return sorted(results, key=lambda result: ("error", "fail", "pass").index(result.status))


def overall(results: Iterable[Result]) -> Status:
    return next((result.status for result in worst_first(results)), "pass")


def result_json(result: Result) -> Any:
    return to_json({"status": result.status, "conventions": result.conventions, **asdict(result)})


def document(results: Sequence[Result], seed: int) -> dict[str, Any]:
    """The JSON result."""
    entries = [result_json(result) for result in results]
    return {"format": FORMAT, "status": overall(results), "seed": seed, "results": entries}
