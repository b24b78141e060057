"""Subjects as pytest items: one for each rule."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from detspec.libraries import library
from detspec.reports.outcomes import outcome
from detspec.results import Result
from detspec.search import DEFAULT_EXAMPLES, Budget
from detspec.spec.core.errors import UsageError
from detspec.subjects import Subject
from detspec.verification import verify_subject

if TYPE_CHECKING:
    import pytest

    from detspec.pytest_plugin.searching import SharedSearch
    from detspec.pytest_plugin.session import Session


@dataclass
class _Verification:
    """One search serves all of a subject's rules. Without the plugin, each worker repeats it."""

    subject: Subject
    budget: Budget
    shared: "SharedSearch | None" = None

    @cached_property
    def result(self) -> Result:
        return self.shared.result() if self.shared else verify_subject(self.subject, self.budget)


@dataclass(frozen=True)
class Check:
    """Call it in a test. It fails the test if the subject breaks `rule` in `dtype`."""

    name: str
    rule: str
    dtype: str
    _verification: _Verification = field(repr=False)

    def __str__(self) -> str:
        return "-".join(filter(None, (self.name, self.dtype, self.rule)))

    def __call__(self) -> None:
        self._conclude(self._verification.result)

    def _conclude(self, result: Result) -> None:
        import pytest

        ended = outcome(result, self.dtype, self.rule)
        if ended.kind in ("failed", "error"):
            pytest.fail(ended.details, pytrace=False)
        if ended.kind == "known":
            pytest.xfail(ended.message)
        if ended.kind == "unsupported":
            pytest.skip(ended.message)


class _Shard(Check):
    """Gives xdist a share of a long search to hand out. It fails only if that cannot run."""

    def __call__(self) -> None:
        shared = self._verification.shared
        if shared and (result := shared.search_a_shard()):
            self._conclude(result)


class Checks(list[Check]):
    """The values of the parameter `check`, by which the plugin knows it."""

    def join(self, session: "Session", test: str) -> None:
        """Take the run's options, and put the shards first, so that workers seldom wait."""
        from detspec.pytest_plugin.searching import SharedSearch

        shards, count = [], session.plan["shards"]
        for position, check in enumerate(self):
            verification = check._verification
            if not verification.shared:
                place = f"{test} {position:06}"
                subject, budget = verification.subject, verification.budget
                verification.shared = SharedSearch(subject, budget, session, place)
                numbers = range(1, count + 1) if count > 1 else ()
                shards += [_Shard(check.name, f"shard{n}", "", verification) for n in numbers]
        self[:0] = shards


def parametrize_with_checks(
    subjects: Iterable[Subject | str], *, seed: int = 0, examples: int = DEFAULT_EXAMPLES
) -> "pytest.MarkDecorator":
    """Give a test the parameter `check`. A string stands for a library's built-in subjects."""
    import pytest

    checks = Checks()
    for entry in subjects:
        if not isinstance(entry, Subject | str):
            raise UsageError(f"{entry!r} is not a subject: declare it with @detspec.subject(...).")
        for subject in library(entry).subjects() if isinstance(entry, str) else [entry]:
            shared, record = _Verification(subject, Budget(seed, examples)), subject.record
            checks += [
                Check(subject.name, record.rule_id(rule), space.dtype.name, shared)
                for space in subject.spaces()
                for rule in record.all_rules
            ]
    if not checks:
        raise UsageError("No subject was given, so nothing would be checked.")
    return pytest.mark.parametrize("check", checks, ids=str)
