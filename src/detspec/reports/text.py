"""A result as lines of text, each with a style that a terminal may use."""

import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from detspec.encoding import arrays_in, to_source
from detspec.results import Finding, Result, Run

type Line = tuple[str, str]

STYLES = {"pass": "bold green", "fail": "bold red", "error": "bold yellow"}
TOO_LARGE = "The input is too large to show. It and a test are in the JSON result."
NOT_STRIDED = "Arrays that are not contiguous: unsupported."
FIXED = "Its saved input no longer fails, so it can leave the baseline."
_MOST_NUMBERS_SHOWN = 600
_MOST_CHARACTERS_SHOWN = 2000


def printable(text: str) -> str:
    """A subject's names and messages must not be able to steer the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)


def one_line(text: str) -> str:
    return printable(text).replace("\n", "\\n")


def summary(results: Sequence[Result]) -> str:
    counts = Counter(result.status for result in results)
    findings = sum(len(result.new_findings) for result in results)
    known = sum(len(result.findings) for result in results) - findings
    fixed = sum(len(result.fixed) for result in results)
    baseline = f", {known} known, {fixed} fixed" if known or fixed else ""
    return (
        f"{counts['pass']} passed, {counts['fail']} failed, {counts['error']} could not be "
        f"checked; {findings} finding{'' if findings == 1 else 's'}{baseline} "
        f"in {sum(result.seconds for result in results):.1f} s"
    )


def result_lines(result: Result) -> Iterator[Line]:
    title = one_line(f"{result.status.upper()}  {result.operation}  {result.subject}")
    yield title, STYLES[result.status]
    if result.error:
        yield f"  {result.error}", ""
    for run in () if all(run.unsupported for run in result.runs) else result.runs:
        yield from _run_lines(run, run in with_own_conventions(result))
    for finding in result.findings:
        yield "", ""
        yield from finding_lines(finding)
    for finding in result.fixed:
        yield "", ""
        yield f"fixed: {finding.rule} in {finding.dtype}", "bold green"
        yield f"  {FIXED}", ""


def with_own_conventions(result: Result) -> list[Run]:
    """The first run that has conventions, and those that differ from it."""
    runs = [run for run in result.runs if run.conventions]
    return [run for run in runs if run is runs[0] or run.conventions != runs[0].conventions]


def _run_lines(run: Run, with_conventions: bool) -> Iterator[Line]:
    if run.unsupported:
        yield f"  {run.dtype}: unsupported. {run.unsupported}", "yellow"
        return
    if with_conventions:
        yield f"  Conventions in {run.dtype}", "bold"
        settings = [f"{c.axis} = {' or '.join(map(str, c.values))}" for c in run.conventions]
        for setting, convention in zip(settings, run.conventions, strict=True):
            yield f"    {setting:{max(map(len, settings))}}  {convention.meaning}", ""
    yield f"  {run.dtype}: {extent(run)}", "dim"
    if run.refuses_strided:
        yield f"    {NOT_STRIDED} {run.refuses_strided}", "yellow"
    if run.reached:
        yield f"    Reached: {', '.join(run.reached)}", "dim"
    if run.not_reached:
        yield f"    Not reached: {', '.join(run.not_reached)}", "yellow"


def extent(run: Run) -> str:
    sizes = ", ".join(f"{name} {size}" for name, size in run.largest.items())
    cases = f"{run.cases} cases, {run.undecided / max(run.cases, 1):.1%} undecided"
    return cases + (f"; the most: {sizes}" if sizes else "")


def is_small(finding: Finding) -> bool:
    calls = [*finding.earlier, finding.input]
    return sum(array.size for array in arrays_in(calls)) <= _MOST_NUMBERS_SHOWN


def explanation(finding: Finding) -> list[tuple[str, str]]:
    """What is wrong, as labelled sentences."""
    labelled = {
        "Rule": finding.statement,
        "Problem": finding.message,
        "Diagnosis": finding.diagnosis,
        "Fix": finding.fix,
    }
    return [(label, text) for label, text in labelled.items() if text]


def input_lines(finding: Finding) -> Iterator[str]:
    small = is_small(finding)
    for number, call in enumerate([*finding.earlier, finding.input]):
        if finding.earlier:
            yield "# an earlier call" if number < len(finding.earlier) else "# the failing call"
        for name, value in call.items():
            shapes = " ".join(f"{array.dtype}{list(array.shape)}" for array in arrays_in(value))
            yield f"{name} = {to_source(value) if small or not shapes else shortened(shapes)}"
    if finding.strided:
        yield "# passed as views that are not contiguous"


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


def joined(lines: Iterable[Line]) -> str:
    return printable("\n".join(text for text, _ in lines))


def result_text(result: Result) -> str:
    return joined(result_lines(result))


def finding_text(finding: Finding) -> str:
    return joined(finding_lines(finding))
