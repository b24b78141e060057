"""Subjects as pytest items: one for each rule."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from detspec.libraries import library
from detspec.reports.text import finding_text
from detspec.results import Result
from detspec.search import DEFAULT_EXAMPLES, Budget
from detspec.spec.core.errors import UsageError
from detspec.subjects import Subject
from detspec.verification import verify_subject

if TYPE_CHECKING:
    import pytest


@dataclass
class _Verification:
    """One search serves all of a subject's rules. Each worker that needs it repeats it alike."""

    subject: Subject
    budget: Budget

    @cached_property
    def result(self) -> Result:
        return verify_subject(self.subject, self.budget)


@dataclass(frozen=True)
class Check:
    """Call it in a test. It fails the test if the subject breaks `rule` in `dtype`."""

    name: str
    rule: str
    dtype: str
    _verification: _Verification = field(repr=False)

    def __call__(self) -> None:
        import pytest

        result = self._verification.result
        findings = [f for f in result.findings if (f.rule, f.dtype) == (self.rule, self.dtype)]
        if new := [finding for finding in findings if finding.known is None]:
            pytest.fail("\n\n".join(map(finding_text, new)), pytrace=False)
        if result.error:
            pytest.fail(f"{result.subject}: {result.error}", pytrace=False)
        for run in result.runs:
            if run.dtype == self.dtype and run.unsupported:
                pytest.skip(f"{result.subject} does not support {self.dtype}: {run.unsupported}")


def parametrize_with_checks(
    subjects: Iterable[Subject | str], *, seed: int = 0, examples: int = DEFAULT_EXAMPLES
) -> "pytest.MarkDecorator":
    """Give a test the parameter `check`. A string stands for a library's built-in subjects."""
    import pytest

    checks = []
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
    names = [f"{check.name}-{check.dtype}-{check.rule}" for check in checks]
    return pytest.mark.parametrize("check", checks, ids=names)
