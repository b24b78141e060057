"""What the default check of each operation costs."""

import time
from functools import partial

from benchmarks.power.running import Plan, print_table
from detspec.calling import Caller
from detspec.libraries import library
from detspec.search import Budget
from detspec.subjects import Subject
from detspec.supply import Supply
from detspec.verification import verify_subject


def _measure(subject: Subject) -> list[object]:
    space = subject.spaces()[0]
    supply = Supply(subject.record, space, seed=0)
    for case in (next(supply.probes()), *supply.large()):  # imports, and compiles each kernel
        Caller(subject)(case, space.dtype)
    start = time.process_time()
    result = verify_subject(subject, Budget())
    seconds = time.process_time() - start
    cases, undecided = (sum(getattr(run, n) for run in result.runs) for n in ("cases", "undecided"))
    return [subject.operation, round(seconds, 1), cases, undecided, result.status]


def cost(plan: Plan) -> None:
    """The CPU seconds of each operation's default check, with our implementation as its subject."""
    first = {subject.operation: subject for subject in reversed(library("detspec").subjects())}
    rows = plan.run([partial(_measure, first[name]) for name in plan.chosen(first)])
    header = ["Operation", "CPU seconds", "Cases", "Undecided", "Status"]
    print_table(header, sorted(rows, key=lambda row: row[1], reverse=True))
