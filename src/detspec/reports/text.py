"""A result as lines of text, each with a style that a terminal may use."""

import textwrap
from collections.abc import Iterable, Iterator
from typing import TypeAlias

from detspec.encoding import arrays_in, to_source
from detspec.results import Finding, Result, Run

Line: TypeAlias = tuple[str, str]

STYLES = {"pass": "bold green", "fail": "bold red", "error": "bold yellow"}
TOO_LARGE = "The input is too large to show. It and a test are in the JSON result."
FIXED = "Its saved input no longer fails, so it can leave the baseline."
_MOST_NUMBERS_SHOWN = 600
_MOST_CHARACTERS_SHOWN = 2000


def printable(text: str) -> str:
    """A subject's names and messages must not be able to steer the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)


def result_lines(result: Result) -> Iterator[Line]:
    title = f"{result.status.upper()}  {result.operation}  {result.subject}"
    yield title, STYLES[result.status]
    if result.error:
        yield f"  {result.error}", ""
    checked = [run for run in result.runs if not run.unsupported]
    for run in result.runs if checked else ():
        yield from _run_lines(run, run is checked[0] or run.conventions != checked[0].conventions)
    for finding in result.findings:
        yield "", ""
        yield from finding_lines(finding)
    for finding in result.fixed:
        yield "", ""
        yield f"fixed: {finding.rule} in {finding.dtype}", "bold green"
        yield f"  {FIXED}", ""


def _run_lines(run: Run, with_conventions: bool) -> Iterator[Line]:
    if run.unsupported:
        yield f"  {run.dtype}: unsupported. {run.unsupported}", "yellow"
        return
    if with_conventions and run.conventions:
        yield f"  Conventions in {run.dtype}", "bold"
        settings = [f"{c.axis} = {' or '.join(map(str, c.values))}" for c in run.conventions]
        for setting, convention in zip(settings, run.conventions, strict=True):
            yield f"    {setting:{max(map(len, settings))}}  {convention.meaning}", ""
    sizes = ", ".join(f"{name} {size}" for name, size in run.largest.items())
    summary = f"{run.cases} cases, {run.undecided / max(run.cases, 1):.1%} undecided"
    yield f"  {run.dtype}: {summary}" + (f"; the most: {sizes}" if sizes else ""), "dim"
    if run.reached:
        yield f"    Reached: {', '.join(run.reached)}", "dim"
    if run.not_reached:
        yield f"    Not reached: {', '.join(run.not_reached)}", "yellow"


def is_small(finding: Finding) -> bool:
    return sum(array.size for array in arrays_in(finding.input)) <= _MOST_NUMBERS_SHOWN


def explanation(finding: Finding) -> list[tuple[str, str]]:
    """What is wrong, as labelled sentences."""
    labelled = {
        "Rule": finding.statement,
        "Problem": finding.message,
        "Diagnosis": finding.diagnosis,
        "Fix": finding.fix,
        "Also": finding.also_breaks and f"The same cause breaks {', '.join(finding.also_breaks)}.",
    }
    return [(label, str(text)) for label, text in labelled.items() if text]


def input_lines(finding: Finding) -> Iterator[str]:
    small = is_small(finding)
    for name, value in finding.input.items():
        shapes = " ".join(f"{array.dtype}{list(array.shape)}" for array in arrays_in(value))
        yield f"{name} = {to_source(value) if small or not shapes else shortened(shapes)}"
    if finding.strided:
        yield "(passed as views that are not contiguous)"


def shortened(text: str) -> str:
    return textwrap.shorten(text[: 2 * _MOST_CHARACTERS_SHOWN], _MOST_CHARACTERS_SHOWN)


def avoidance(finding: Finding) -> str:
    return " or ".join(f"--domain {k}={str(v).lower()}" for k, v in finding.avoided_by.items())


def finding_lines(finding: Finding) -> Iterator[Line]:
    if finding.known is not None:
        yield f"known {finding.kind}: {finding.rule} in {finding.dtype}", "yellow"
        yield f"  {finding.known or finding.message}", "dim"
        return
    yield f"{finding.kind}: {finding.rule}", "bold red"
    for label, text in explanation(finding):
        yield f"  {label:10}{text}", ""
    for position, line in enumerate(input_lines(finding)):
        yield f"  {'' if position else 'Input':10}{line}", "cyan"
    for label, text in (("Expected", finding.expected), ("Actual", finding.actual)):
        yield f"  {label:10}{shortened(text)}", ""
    if finding.avoided_by:
        yield f"  Not seen with {avoidance(finding)}", ""
    if not is_small(finding):
        yield f"  {TOO_LARGE}", ""
    elif finding.script:
        yield "  A test that shows it, and needs no detspec:\n", ""
        yield finding.script, "dim"


def _joined(lines: Iterable[Line]) -> str:
    return printable("\n".join(text for text, _ in lines))


def result_text(result: Result) -> str:
    return _joined(result_lines(result))


def finding_text(finding: Finding) -> str:
    return _joined(finding_lines(finding))
