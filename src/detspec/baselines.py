"""Known findings, kept so that only new ones fail. A baseline is a JSON result with reasons."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from detspec.reports.files import write_text
from detspec.results import Finding, Result, document
from detspec.saved import read_results
from detspec.spec.core.errors import UsageError
from detspec.subjects import Subject

NO_REASON = "no reason given"


@dataclass(frozen=True)
class Baseline:
    results: Sequence[Result] = ()

    @staticmethod
    def read(path: str | Path) -> "Baseline":
        """Raises UsageError."""
        if not Path(path).exists():
            raise UsageError(f"There is no baseline {path}. Make it with --update-baseline.")
        return Baseline(read_results(path).results)

    def known(self, subject: Subject) -> list[Finding]:
        entries = (one for one in self.results if _key(one) == (subject.operation, subject.name))
        return [finding for one in entries for finding in excused(one, NO_REASON).findings]

    def updated(self, results: Sequence[Result], reason: str = NO_REASON) -> "Baseline":
        """With the findings of `results` in the place of the entries that they checked. Other
        subjects and dtypes keep theirs, and so does a check that ended in an error."""
        entries = {_key(one): one for one in self.results}
        for result in (result for result in results if not result.error):
            checked = {run.dtype for run in result.runs if not run.unsupported}
            before = entries.get(_key(result), Result(*_key(result))).findings
            findings = [finding for finding in before if finding.dtype not in checked]
            findings += map(_essentials, excused(result, reason).findings)
            entries[_key(result)] = Result(*_key(result), findings, settings=result.settings)
        return Baseline([entry for entry in entries.values() if entry.findings])

    def write(self, path: str | Path) -> None:
        """Atomically, and indented, since people edit the reasons and review the changes."""
        text = json.dumps(document(self.results, seed=0), allow_nan=False, indent=1)
        write_text(path, text + "\n")


def excused(result: Result, reason: str) -> Result:
    """With `reason` for each finding that has none."""
    return replace(result, findings=[replace(f, known=f.known or reason) for f in result.findings])


def _key(result: Result) -> tuple[str, str]:
    return result.operation, result.subject


def _essentials(finding: Finding) -> Finding:
    """Without what a replay makes anew."""
    return replace(finding, script="", parts=[], expected_value=None, curves={})
