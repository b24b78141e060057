"""False alarms: long searches over functions that are right.

Each operation is searched in each dtype, by the planted variants that declare it and by our
implementations. Every finished search is written to a journal, so a run can be taken up again.
"""

import itertools
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import msgspec

from benchmarks.power.running import Plan, by_family, print_list, print_table
from detspec.libraries import library
from detspec.search import Budget
from detspec.subjects import Subject
from detspec.verification import verify_subject
from tests.planted import collect

_FLOATS = ("float32", "float64", "float16")
_FEWEST_EXAMPLES, _MOST_EXAMPLES = 100, 20_000
_CHEAPEST = 20
_MOST_ROUNDS = 5

Cell = tuple[str, str]
"""An operation and a dtype."""


class Entry(msgspec.Struct):
    cell: Cell
    subject: str
    seed: int
    cases: int
    decided: int
    seconds: float
    complaints: list[str]


def _subjects(plan: Plan) -> dict[Cell, list[Subject]]:
    """An operation on integers or on no arrays has one cell, that of its own dtype."""
    cells: dict[Cell, list[Subject]] = defaultdict(list)
    ours = library("detspec").subjects()
    variants = [replace(one.subject, name=str(one)) for one in collect("VARIANTS")]
    for subject in plan.chosen([*variants, *ours], lambda one: one.operation):
        record = subject.record
        takes_floats = any(f.type == "main" and not f.plain for f in record.fields)
        usual = [d for d in _FLOATS if d in record.dtypes and takes_floats]
        wanted = list(dict.fromkeys([record.dtypes[0], *usual]))
        declared = [space.dtype.name for space in subject.spaces()]
        for dtype in wanted:
            if dtype in declared or any(subject is one for one in ours):
                cells[subject.operation, dtype].append(replace(subject, dtypes=[dtype]))
    return cells


def _search(subject: Subject, seed: int, examples: int) -> Entry:
    start = time.process_time()
    result = verify_subject(subject, Budget(seed, examples, shrink=False))
    cases = sum(run.cases for run in result.runs)
    return Entry(
        (subject.operation, subject.dtypes[0]),
        subject.name,
        seed,
        cases,
        cases - sum(run.undecided for run in result.runs),
        time.process_time() - start,
        [f"{one.kind} of {one.rule}" for one in result.findings] + [*filter(None, [result.error])],
    )


def _total(entries: Iterable[Entry], name: str) -> Counter[Cell]:
    totals: Counter[Cell] = Counter()
    for entry in entries:
        totals[entry.cell] += getattr(entry, name)
    return totals


def _still_wanted(
    cells: Sequence[Cell], entries: list[Entry], decided: int, total: int
) -> dict[Cell, float]:
    """Cases for each cell: first what it lacks, then the rest of the total on the cheapest."""
    done, cases, seconds = (_total(entries, name) for name in ("decided", "cases", "seconds"))
    lacking = {
        cell: (decided - done[cell]) * (1.02 * cases[cell] / done[cell] if done[cell] else 1)
        for cell in cells
        if done[cell] < decided
    }
    if lacking or cases.total() >= total:
        return lacking
    cheapest = sorted(cells, key=lambda cell: seconds[cell] / cases[cell])[:_CHEAPEST]
    return dict.fromkeys(cheapest, (total - cases.total()) / len(cheapest))


def _searches(
    subjects: list[Subject], done: list[Entry], wanted: float
) -> Iterator[partial[Entry]]:
    """Subjects that have not been searched yet go first, and share the cases. Seeds never recur."""
    fresh = [one for one in subjects if one.name not in {entry.subject for entry in done}]
    count = max(len(fresh), -int(-wanted // _MOST_EXAMPLES))
    examples = max(int(wanted / count) + 1, _FEWEST_EXAMPLES)
    seeds = itertools.count(max((entry.seed + 1 for entry in done), default=0))
    for subject in itertools.islice(itertools.cycle(fresh or subjects), count):
        yield partial(_search, subject, next(seeds), examples)


def alarms(plan: Plan, journal: Path, decided: int, total: int) -> None:
    """Findings on correct functions."""
    subjects = _subjects(plan)
    journal.touch()
    entries = msgspec.json.Decoder(Entry).decode_lines(journal.read_bytes())
    entries = [entry for entry in entries if entry.cell in subjects]
    for _ in range(_MOST_ROUNDS):
        tasks = [
            search
            for cell, wanted in _still_wanted([*subjects], entries, decided, total).items()
            for search in _searches(subjects[cell], [e for e in entries if e.cell == cell], wanted)
        ]
        for entry in plan.run(tasks):
            entries.append(entry)
            with journal.open("ab") as file:
                file.write(msgspec.json.encode(entry) + b"\n")

    rows = [
        [
            family,
            len({(entry.cell[0], entry.subject) for entry in own}),
            f"{sum(entry.cases for entry in own):,}",
            f"{min(_total(own, 'decided').values()):,}",
            sum(len(entry.complaints) for entry in own),
            round(sum(entry.seconds for entry in own)),
        ]
        for family, own in by_family(entries, lambda entry: entry.cell[0]).items()
    ]
    fewest = "Fewest decided in an operation and dtype"
    print_table(["Family", "Functions", "Cases", fewest, "Alarms and errors", "CPU seconds"], rows)
    print_list(
        "Alarms and errors",
        (f"{e.subject}, {e.cell[1]}, seed {e.seed}: {c}" for e in entries for c in e.complaints),
    )
