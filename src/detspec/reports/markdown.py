"""A summary for the page of a CI run. Whatever a subject could have written stands in code."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from detspec.reports import text
from detspec.results import Finding, Result, overall, worst_first

_MARKS = {"pass": "✅", "fail": "❌", "error": "⚠️"}
# GitHub drops a summary of more than 1 MiB.
_MOST_BYTES = 900_000


def markdown_summary(results: Sequence[Result], seed: int) -> str:
    results, status = worst_first(results), overall(results)
    header = "| Status | Operation | Subject | Findings | Cases |\n| --- | --- | --- | --: | --: |"
    blocks = [
        f"## {_MARKS[status]} detspec: {status}",
        f"{text.summary(results)}. Seed {seed}.",
        "\n".join([header, *map(_row, results)]),
    ]
    room = _MOST_BYTES - sum(len(block.encode()) for block in blocks)
    for block in (block for result in results for block in _details(result)):
        if (room := room - len(block.encode())) < 0:
            blocks.append("The rest is too long for this page. It is in the JSON result.")
            break
        blocks.append(block)
    return "\n\n".join(blocks) + "\n"


def _row(result: Result) -> str:
    cells = (
        f"{_MARKS[result.status]} {result.status}",
        _code(result.operation),
        _code(result.subject),
        str(len(result.new_findings)),
        str(sum(run.cases for run in result.runs)),
    )
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def _details(result: Result) -> Iterator[str]:
    if result.error or result.findings or result.fixed:
        yield f"### {_MARKS[result.status]} {_code(result.subject)}"
    if result.error:
        yield _fenced(result.error)
    for finding in result.findings:
        yield from _finding(finding)
    for finding in result.fixed:
        yield f"**fixed** {_title(finding)}. {text.FIXED}"
    if result.runs:
        searched = text.result_text(replace(result, findings=[], fixed=[], error=None))
        heading = f"Conventions of {_code(result.subject)}, and what the search reached"
        yield _folded("Conventions and reach", f"{heading}:", _fenced(searched.partition("\n")[2]))


def _finding(finding: Finding) -> Iterator[str]:
    if finding.known is not None:
        yield f"**known** {_title(finding)}: {_code(finding.known or finding.message)}"
        return
    yield f"**{finding.kind}** {_title(finding)}"
    yield _fenced(text.finding_text(replace(finding, script="")).partition("\n")[2])
    if finding.script and text.is_small(finding):
        yield _folded("A test that shows it", _fenced(finding.script, "python"))


def _title(finding: Finding) -> str:
    return f"{_code(finding.rule)} in {_code(finding.dtype)}"


def _folded(summary: str, *blocks: str) -> str:
    return "\n\n".join([f"<details><summary>{summary}</summary>", *blocks, "</details>"])


def _ticks(content: str, least: int) -> str:
    """More backticks than any run inside `content`."""
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", content))])


def _code(content: str) -> str:
    content = text.one_line(content) or "-"
    ticks, space = _ticks(content, 1), " " * ("`" in content)
    return f"{ticks}{space}{content}{space}{ticks}"


def _fenced(content: str, language: str = "text") -> str:
    ticks = _ticks(content, 3)
    return f"{ticks}{language}\n{text.printable(content).rstrip()}\n{ticks}"
