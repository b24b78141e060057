"""Verify the built-in subjects of other libraries, and write the page of what was found.

Each subject's result is saved in FOLDER, and one that is there already is not run again. A finding
gets on the page only if its standalone test fails and conformance.toml gives its cause. A library
that is not installed is taken from FOLDER, or else left out.
"""

import argparse
import hashlib
import re
import subprocess
import sys
import textwrap
import tomllib
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import msgspec

import detspec
from detspec import spec
from detspec.encoding import arrays_in, to_text
from detspec.libraries import Library, libraries
from detspec.reports.files import write_report
from detspec.results import Finding, Result
from detspec.saved import read_results
from detspec.subjects import Subject
from docs.generate import DOCS, table

NOTICE = "<!-- Written by docs/conformance.py from docs/conformance.toml. Do not edit. -->"
_WIDTH = 100


class Cause(msgspec.Struct, eq=False, forbid_unknown_fields=True):
    """An entry of conformance.toml, whose head explains the keys."""

    title: str
    why: str
    libraries: list[str]
    operations: list[str]
    message: str
    subject: str = ""
    documented: bool = False
    domain: dict[str, bool | int | float] = {}

    def concerns(self, subject: Subject) -> bool:
        named = subject.library in self.libraries and subject.name.endswith(self.subject)
        return named and subject.operation in self.operations

    def fits(self, finding: Finding) -> bool:
        return bool(re.search(self.message, finding.message))


@dataclass(frozen=True)
class Entry:
    subject: Subject
    result: Result

    @property
    def library(self) -> str:
        return str(self.subject.library)

    @property
    def version(self) -> str:
        own = next(name for name in libraries()[self.library].modules if name != "torch")
        return self.result.versions[own]

    @property
    def python(self) -> str:
        return self.result.versions["python"].rpartition(".")[0]


class Sighting(NamedTuple):
    entry: Entry
    finding: Finding


type Seen = dict[Cause, list[Sighting]]


def third_parties() -> list[str]:
    return [name for name in libraries() if name != "detspec"]


def written() -> dict:
    return tomllib.loads((DOCS / "conformance.toml").read_text())


def read_causes() -> list[Cause]:
    return msgspec.convert(written()["causes"], list[Cause])


def saved_at(subject: Subject, folder: Path) -> Path:
    name = f"{subject.operation} {subject.name} {settings(subject.domain)}"
    return folder / str(subject.library) / f"{'-'.join(re.findall(r'[-.0-9A-Za-z_]+', name))}.json"


def subjects_of(library: Library, folder: Path) -> list[Subject]:
    if library.missing_modules and not (folder / library.name).exists():
        return []
    return replace(library, modules=()).subjects()  # without its check that they are installed


def examine(subject: Subject, folder: Path) -> Entry:
    path = saved_at(subject, folder)
    if not path.exists():
        print(f"{subject.operation} {subject.name}", file=sys.stderr)
        result = detspec.verify(subject.operation, subject)
        if result.error:
            sys.exit(f"{subject.name} cannot be checked: {result.error}")
        path.parent.mkdir(parents=True, exist_ok=True)
        write_report("json", path, [result], seed=0)
    return Entry(subject, read_results(path).results[0])


def confirm(sighting: Sighting, folder: Path) -> None:
    """Its standalone test must fail, and for its own reason. The failure's text is saved."""
    finding = sighting.finding
    script = folder / f"finding_{hashlib.sha256(finding.script.encode()).hexdigest()[:16]}.py"
    failure = script.with_suffix(".txt")
    if not failure.exists():
        script.write_text(finding.script)
        ran = subprocess.run([sys.executable, script], capture_output=True, text=True)
        raised = finding.actual.partition(":")[0] if finding.kind == "crash" else "AssertionError"
        if not re.search(rf"^[\w.]*{raised}\b", ran.stderr, re.MULTILINE):
            sys.exit(f"{script} does not raise {raised}.\n{ran.stderr}")
        failure.write_text(ran.stderr)


def explain(entries: Sequence[Entry], causes: Sequence[Cause], folder: Path) -> Seen:
    """The findings of each cause that is still seen. The first cause that fits takes a finding."""
    seen: Seen = {cause: [] for cause in causes}
    for entry in entries:
        own = [cause for cause in causes if cause.concerns(entry.subject)]
        for finding in entry.result.findings:
            fitting = [one for one in own if not one.domain and one.fits(finding)]
            if not fitting:
                where = saved_at(entry.subject, folder)
                sys.exit(f"conformance.toml has no cause for {where}: {finding.message}")
            seen[fitting[0]].append(Sighting(entry, finding))
        for cause in (cause for cause in own if cause.domain):
            wider = replace(entry.subject, domain={**entry.subject.domain, **cause.domain})
            found = examine(wider, folder).result.findings
            seen[cause] += [Sighting(entry, one) for one in found if cause.fits(one)]
    for sighting in (one for sightings in seen.values() for one in sightings):
        confirm(sighting, folder)
    return {cause: sightings for cause, sightings in seen.items() if sightings}


def grouped[T, Key: Hashable](items: Iterable[T], key: Callable[[T], Key]) -> dict[Key, list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


def listed(texts: Iterable[str]) -> str:
    return ", ".join(dict.fromkeys(texts))


def settings(values: dict) -> str:
    return listed(f"`{key}={value}`" for key, value in values.items())


def by_operation(entries: Sequence[Entry]) -> Iterator[tuple[str, list[Entry]]]:
    """In the order of the specification, with a link to it."""
    groups = grouped(entries, lambda entry: entry.subject.operation)
    for family, records in spec.families().items():
        for name in (record.name for record in records if record.name in groups):
            yield f"[`{name}`](specification/{family}.md#{name})", groups[name]


def links(entries: Sequence[Entry], faults: Seen) -> str:
    return listed(
        f"[{number}](#{number}-{anchor(cause.title)})"
        for number, (cause, sightings) in enumerate(faults.items(), start=1)
        if any(sighting.entry is entry for sighting in sightings for entry in entries)
    )


def by_library(entries: Iterable[Entry]) -> dict[str, list[Entry]]:
    return grouped(entries, lambda entry: entry.library)


def overview(entries: Sequence[Entry], faults: Seen) -> Iterator[str]:
    def row(name: str, own: Sequence[Entry]) -> list[object]:
        sound = sum(not links([one], faults) for one in own)
        return [name, own[0].version, own[0].python, len(own), sound, links(own, faults)]

    of = by_library(entries)
    header = ["Library", "Version", "Python", "Subjects", "Without a fault", "Faults"]
    yield table(header, (row(name, own) for name, own in of.items()))
    yield from (" ".join(note.split()) for name, note in written()["notes"].items() if name in of)
    if absent := [name for name in third_parties() if name not in of]:
        yield f"Not checked: {listed(absent)}."


def operations(entries: Sequence[Entry], faults: Seen) -> str:
    def cells(own: Sequence[Entry]) -> tuple[str, str]:
        found = {name: links(some, faults) for name, some in by_library(own).items()}
        faulty = (f"{name} ({numbers})" for name, numbers in found.items() if numbers)
        return listed(name for name in found if not found[name]), listed(faulty)

    rows = ([link, *cells(own)] for link, own in by_operation(entries))
    return table(["Operation", "No fault found", "Faults"], rows)


def anchor(title: str) -> str:
    """As GitHub makes it of a heading."""
    return re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")


def size(sighting: Sighting) -> tuple[int, float]:
    arrays = list(arrays_in(sighting.finding.input))
    return sum(one.size for one in arrays), sum(float(abs(one).sum()) for one in arrays)


def cause_blocks(cause: Cause, sightings: Sequence[Sighting]) -> Iterator[str]:
    yield " ".join(cause.why.split())
    of = by_library(sighting.entry for sighting in sightings)
    yield "\n".join(
        f"- {name} {own[0].version}: {listed(f'`{one.subject.name}`' for one in own)}"
        for name, own in of.items()
    )
    is_shared = len({sighting.entry.subject.name for sighting in sightings}) > 1
    yield "\n".join(["```text", *example(min(sightings, key=size), is_shared), "```"])


def example(sighting: Sighting, with_subject: bool) -> Iterator[str]:
    finding = sighting.finding
    rows = {
        "Subject": [sighting.entry.subject.name] * with_subject,
        "Input": [f"{name} = {to_text(value)}" for name, value in finding.input.items()],
        "Problem": [re.split(r" (Anything from|Every answer fits) ", finding.message)[0]],
    }
    for label, texts in rows.items():
        lines = (line for text in texts for line in textwrap.wrap(text, _WIDTH - 9))
        yield from (f"{label * (not row):9}{line}" for row, line in enumerate(lines))


def domains(entries: Sequence[Entry]) -> str:
    groups = grouped(entries, lambda entry: (entry.library, settings(entry.subject.domain)))
    rows = (
        [name, domain, listed(f"`{one.subject.operation}`" for one in own)]
        for (name, domain), own in groups.items()
        if domain
    )
    return table(["Library", "Checked with", "Operations"], rows)


def conventions(entries: Sequence[Entry]) -> str:
    def unusual(entry: Entry) -> str:
        usual = {axis.name: next(iter(axis.values)) for axis in entry.subject.record.axes}
        return settings({k: v for k, v in entry.result.conventions.items() if v != usual[k]})

    def name(entry: Entry, own: Sequence[Entry]) -> str:
        kin = [one for one in own if one.library == entry.library]
        alike = all(unusual(one) == unusual(entry) and not is_blurred(one) for one in kin)
        return entry.library if alike else f"`{entry.subject.name}`"

    rows = []
    for link, own in by_operation(entries):
        groups = sorted(grouped((one for one in own if not is_blurred(one)), unusual).items())
        if any(values for values, _ in groups):
            rows += [
                [link * (not row), listed(name(one, own) for one in alike), values or "the usual"]
                for row, (values, alike) in enumerate(groups)
            ]
    return table(["Operation", "Libraries", "Conventions"], rows)


def is_blurred(entry: Entry) -> bool:
    return any(finding.kind == "violation" for finding in entry.result.findings)


def page(entries: Sequence[Entry], seen: Seen) -> Iterator[str]:
    faults = {cause: own for cause, own in seen.items() if not (cause.documented or cause.domain)}
    yield "# Conformance of libraries"
    yield (
        "What `detspec verify LIBRARY` finds on the CPU with its default seed, budget and dtype, "
        f"which is float32 for boxes: [{len(faults)} faults](#faults) in {len(entries)} subjects, "
        "and some [documented limits](#documented-limits). The page also lists "
        "[each operation](#by-operation) and the [conventions](#conventions) that each library "
        "follows. A pass is evidence, not proof, and the 16-bit dtypes are not covered. "
        "[Contributing](contributing.md#the-conformance-page) says how the page is made."
    )
    yield from overview(entries, faults)
    yield "## Faults"
    yield (
        "Findings with one cause are listed once, with the smallest of their inputs, in the "
        "arguments of the [operation](specification/README.md). The standalone test of every "
        "finding was run, and fails."
    )
    for number, (cause, sightings) in enumerate(faults.items(), start=1):
        yield f"### {number}. {cause.title}"
        yield from cause_blocks(cause, sightings)
    yield "## Documented limits"
    yield (
        "These are not counted as faults: the library says that it behaves so, or that it does not "
        "take such inputs. `detspec verify LIBRARY` reports the first kind as a deviation, and "
        "leaves the second out of the domain."
    )
    for cause in (cause for cause in seen if cause not in faults):
        yield f"### {cause.title}"
        yield from cause_blocks(cause, seen[cause])
    yield "## By operation"
    yield operations(entries, faults)
    yield "## Conventions"
    yield (
        "Only values other than an axis' usual one are shown, and only operations that have some. "
        "The specification says what each means; an `eps` is an upper bound. Left out are axes "
        "that the domain or an argument leaves open, and subjects with a `violation`, whose "
        "conventions are only a best fit."
    )
    yield conventions(entries)
    yield "## Domains"
    yield (
        "Other subjects get the default domain. These follow the library's documentation, what its "
        "own callers pass, or what the adapter needs. `max_side` and `max_masks` only save time."
    )
    yield domains(entries)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m docs.conformance", description=__doc__)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("--library", action="append", choices=third_parties(), help="default: all")
    parser.add_argument("--page", type=Path, default=DOCS / "conformance.md")
    given = parser.parse_args(arguments)
    chosen = (libraries()[name] for name in given.library or third_parties())
    subjects = [one for library in chosen for one in subjects_of(library, given.folder)]
    entries = [examine(subject, given.folder) for subject in subjects]
    blocks = page(entries, explain(entries, read_causes(), given.folder))
    given.page.write_text("\n\n".join([NOTICE, *blocks]) + "\n")


if __name__ == "__main__":
    main()
