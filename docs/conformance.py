"""Verify every built-in subject, and write docs/conformance.md: python docs/conformance.py

It needs the `libraries` extra. A finding gets on the page only if its standalone test fails too.
"""

import multiprocessing
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from generate import DOCS, table

from detspec.encoding import arrays_in, to_source
from detspec.libraries import libraries
from detspec.results import Finding, Result
from detspec.search import Budget
from detspec.verification import verify_subject

NOTICE = "<!-- Written by docs/conformance.py. Do not edit. -->"
_MOST_NUMBERS_SHOWN = 120


class Entry(NamedTuple):
    library: str
    result: Result
    """In the domain that the library documents."""
    outside: Sequence[Finding]
    """What else the default domain shows."""


def examine(library: str, number: int) -> Entry:
    subject = replace(libraries()[library].subjects()[number], isolate=False)
    result, outside = verify_subject(subject, Budget()), []
    if subject.domain:
        inside = subject.spaces()[0]
        for finding in verify_subject(replace(subject, domain={}), Budget(examples=300)).findings:
            case = subject.record.case_from([*finding.input.values()], inside.dtype)
            seen = any(
                (one.rule, one.kind) == (finding.rule, finding.kind) for one in result.findings
            )
            outside += [finding] * (not seen and not inside.admits(case))
    for finding in (*result.findings, *outside):
        confirm(subject.name, finding)
    print(result.status, subject.operation, subject.name, file=sys.stderr, flush=True)
    return Entry(library, result, outside)


def confirm(name: str, finding: Finding) -> None:
    with tempfile.TemporaryDirectory() as folder:
        (script := Path(folder, "finding.py")).write_text(finding.script)
        ran = subprocess.run([sys.executable, script], capture_output=True, text=True, cwd=folder)
    raised = finding.actual.partition(":")[0] if finding.kind == "crash" else "AssertionError"
    unreadable = finding.rule.endswith("output-is-well-formed")
    if not ran.returncode or not (unreadable or raised in ran.stderr):
        raise RuntimeError(f"The test of {finding.rule} does not fail for {name}:\n{ran.stderr}")


def overview(entries: Sequence[Entry]) -> str:
    def cell(own: Sequence[Entry]) -> str:
        findings = sum(len(entry.result.findings) for entry in own)
        if not own or any(entry.result.error for entry in own):
            return "error" if own else ""
        return f"**{findings}**" if findings else "pass"

    names = list(dict.fromkeys(entry.library for entry in entries))
    rows = []
    for operation in sorted({entry.result.operation for entry in entries}):
        own = [entry for entry in entries if entry.result.operation == operation]
        rows.append([f"`{operation}`", *(cell([e for e in own if e.library == n]) for n in names)])
    return table(["Operation", *(f"[{name}](#{name})" for name in names)], rows)


def settings(values: dict) -> str:
    return ", ".join(f"`{key}={value}`" for key, value in values.items())


def finding_blocks(result: Result, finding: Finding) -> Iterator[str]:
    cause = f" {finding.diagnosis}" if finding.diagnosis not in finding.message else ""
    yield f"**`{result.subject}`**, {finding.kind} in {finding.dtype}: `{finding.rule}`"
    lines = [finding.message + cause]
    if sum(array.size for array in arrays_in(finding.input)) <= _MOST_NUMBERS_SHOWN:
        lines += [f"{name} = {to_source(value)}" for name, value in finding.input.items()]
        lines += [f"expected: {finding.expected}", f"actual: {finding.actual}"]
    else:
        shapes = (
            f"{part.name} {part.value.shape}"
            for part in finding.parts
            if hasattr(part.value, "shape")
        )
        lines.append(f"The smallest input found has the shapes {', '.join(shapes)}.")
    yield "\n".join(["```text", *lines, "```"])


def library_section(name: str, entries: Sequence[Entry]) -> Iterator[str]:
    results = [entry.result for entry in entries]
    versions = {m: v for one in results for m, v in one.versions.items() if m != "detspec"}
    yield f"## {name}"
    yield f"Checked with {', '.join(f'{module} {version}' for module, version in versions.items())}."
    rows = (
        [
            f"`{one.subject}`",
            f"`{one.operation}`",
            one.error or one.status,
            settings(one.conventions),
            settings(one.settings["domain"]),
        ]
        for one in results
    )
    yield table(["Subject", "Operation", "Result", "Conventions", "Documented domain"], rows)
    for title, pairs in (
        ("Findings", [(e.result, f) for e in entries for f in e.result.findings]),
        ("Outside its documented domain", [(e.result, f) for e in entries for f in e.outside]),
    ):
        yield from [f"### {name}: {title.lower()}"] * bool(pairs)
        yield from (block for pair in pairs for block in finding_blocks(*pair))


def page(entries: Sequence[Entry]) -> Iterator[str]:
    yield "# Conformance of libraries"
    yield (
        "What `detspec verify LIBRARY` finds at the default budget and seed. A number counts the "
        "findings inside the domain that the library documents. What only the wider default domain "
        "shows is listed apart, and is no fault of the library. The standalone test of every "
        "finding here was run, and fails. Where there are findings, conventions are a best fit. "
        "`python docs/conformance.py` writes this page."
    )
    yield overview(entries)
    for name in dict.fromkeys(entry.library for entry in entries):
        yield from library_section(name, [entry for entry in entries if entry.library == name])


if __name__ == "__main__":
    jobs = [(name, n) for name, one in libraries().items() for n in range(len(one.adapters))]
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        found = list(pool.map(examine, *zip(*jobs, strict=True)))
    (DOCS / "conformance.md").write_text("\n\n".join([NOTICE, *page(found)]) + "\n")
