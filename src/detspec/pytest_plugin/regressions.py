"""The counterexamples of nightly searches, which every later run tries first.

Their file is a JSON result. They are replayed as a baseline's entries are, but mean the opposite:
one that still shows its fault fails the run, and one that does not stays in the file.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from detspec.encoding import to_json
from detspec.reports.files import write_report
from detspec.results import Finding, Result
from detspec.saved import read_results

_MASK = "a regression from a nightly search"


def as_known(regressions: Sequence[Finding], baseline: Sequence[Finding]) -> list[Finding]:
    """One that has since been accepted into the baseline is left to that."""
    return [replace(finding, known=_MASK) for finding in _beyond(baseline, regressions)]


def unmasked(result: Result) -> Result:
    findings = [replace(f, known=None) if f.known == _MASK else f for f in result.findings]
    return replace(result, findings=findings, fixed=[f for f in result.fixed if f.known != _MASK])


def keep(results: Sequence[Result], path: Path, seed: int) -> int:
    """Add the new findings to the file, and say how many it did not have. Raises UsageError."""
    earlier = read_results(path).results if path.exists() else []
    kept, added = {(entry.operation, entry.subject): entry for entry in earlier}, 0
    for result in results:
        name = result.operation, result.subject
        entry = kept.get(name, Result(*name, settings=result.settings))
        if new := _beyond(entry.findings, result.new_findings):
            kept[name], added = replace(entry, findings=[*entry.findings, *new]), added + len(new)
    if added:
        write_report("json", path, list(kept.values()), seed)
    return added


def _beyond(present: Sequence[Finding], findings: Sequence[Finding]) -> list[Finding]:
    def identity(finding: Finding) -> object:
        return finding.rule, finding.dtype, to_json([finding.earlier, finding.input])

    identities = [identity(finding) for finding in present]
    return [finding for finding in findings if identity(finding) not in identities]
