"""JUnit XML: a suite for each subject, and a test for each dtype and rule."""

from collections import Counter
from collections.abc import Iterator, Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from detspec.reports.outcomes import Outcome, outcome
from detspec.reports.text import FIXED, one_line
from detspec.results import Result

_TAGS = {"failed": "failure", "error": "error", "known": "skipped", "unsupported": "skipped"}


def junit_xml(results: Sequence[Result], seed: int) -> str:
    root = Element("testsuites", name="detspec")
    root.extend(_suite(result, seed) for result in results)
    _count(root, sum(result.seconds for result in results))
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, "unicode")}\n'


def _suite(result: Result, seed: int) -> Element:
    name = one_line(f"{result.operation} {result.subject}")
    suite = Element("testsuite", name=name)
    properties = SubElement(suite, "properties")
    for key, value in {"seed": seed, **result.conventions}.items():
        SubElement(properties, "property", name=one_line(key), value=one_line(str(value)))
    for title, ended in _tests(result):
        test = SubElement(suite, "testcase", classname=name, name=one_line(title))
        if tag := _TAGS.get(ended.kind):
            SubElement(test, tag, message=ended.message).text = ended.details
    if result.fixed:
        notes = (one_line(f"fixed: {f.rule} in {f.dtype}. {FIXED}") for f in result.fixed)
        SubElement(suite, "system-out").text = "\n".join(notes)
    _count(suite, result.seconds)
    return suite


def _tests(result: Result) -> Iterator[tuple[str, Outcome]]:
    """An error is told once, and no rule of such a result is listed as passed."""
    if result.error:
        yield result.operation, outcome(result, "", "")
    rules = result.rules or ([] if result.findings else [result.operation])
    checked = [(run.dtype, rule) for run in result.runs for rule in rules]
    broken = [(finding.dtype, finding.rule) for finding in result.findings]
    for dtype, rule in dict.fromkeys([*checked, *broken]):
        if (ended := outcome(result, dtype, rule)).kind != "error":
            yield f"{rule}[{dtype}]", ended


def _count(element: Element, seconds: float) -> None:
    tags = Counter(child.tag for child in element.iter())
    totals = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
    element.attrib |= {total: str(tags[tag]) for total, tag in totals.items()}
    element.set("time", f"{seconds:.3f}")
