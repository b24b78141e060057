"""What the controller does once all tests are over."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from detspec.pytest_plugin.ledger import Ledger
from detspec.pytest_plugin.regressions import keep
from detspec.pytest_plugin.searching import result_of
from detspec.reports.files import write_report
from detspec.reports.text import FIXED, one_line
from detspec.results import Result
from detspec.spec.core.errors import UsageError


def close(
    ledger: Ledger, reports: Mapping[str, Path], regressions: Path | None
) -> Iterator[tuple[str, bool]]:
    """Merge the shards and write the files. Gives each note with whether it is a failure."""
    entries = sorted(ledger.entries.items())
    results = [result_of(key, entry.in_order()) for key, entry in entries]
    results = results or [Result("", "pytest", error="No check of detspec ran.")]
    seed = entries[0][1].seed if entries else 0
    for result in results:
        for finding in result.fixed:
            yield one_line(f"fixed: {finding.rule} of {result.subject}. {FIXED}"), False
    try:
        if regressions and (added := keep(results, regressions, seed)):
            yield f"kept {added} counterexample{'s' * (added > 1)} in {regressions}", False
    except UsageError as error:
        yield one_line(str(error)), True
    for form, path in reports.items():
        try:
            write_report(form, path, results, seed)
            yield f"wrote {path}", False
        except UsageError as error:
            yield one_line(str(error)), True
