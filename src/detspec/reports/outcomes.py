"""A result as test outcomes, one for each dtype and rule. pytest and JUnit show the same."""

from dataclasses import dataclass
from typing import Literal

from detspec.reports.text import finding_text, one_line, printable
from detspec.results import Result


@dataclass(frozen=True)
class Outcome:
    kind: Literal["passed", "failed", "error", "known", "unsupported"]
    message: str = ""
    details: str = ""


def outcome(result: Result, dtype: str, rule: str) -> Outcome:
    findings = [f for f in result.findings if (f.rule, f.dtype) == (rule, dtype)]
    if new := [finding for finding in findings if finding.known is None]:
        return Outcome("failed", one_line(new[0].message), "\n\n".join(map(finding_text, new)))
    name = one_line(result.subject)
    if result.error:
        return Outcome("error", one_line(result.error), f"{name}: {printable(result.error)}")
    if findings:
        return Outcome("known", one_line(f"known: {findings[0].known or findings[0].message}"))
    if refusal := next((run.unsupported for run in result.runs if run.dtype == dtype), None):
        return Outcome("unsupported", one_line(f"{name} does not support {dtype}: {refusal}"))
    return Outcome("passed")
