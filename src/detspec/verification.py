"""`detspec.verify`: every dtype of one subject, gathered into one result."""

import time
from collections.abc import Callable, Sequence
from typing import Any, Unpack

from detspec.calling import Caller
from detspec.results import Finding, Result, Run
from detspec.search import DEFAULT_EXAMPLES, Budget, Progress, Search
from detspec.spec.core.errors import UsageError
from detspec.subjects import Settings, Subject, as_subject

_MOST_UNDECIDED = 1 / 5


def verify(
    operation: str,
    function: Callable[..., Any],
    *,
    seed: int = 0,
    examples: int = DEFAULT_EXAMPLES,
    seconds: float | None = None,
    cases: Sequence[Sequence[object]] | None = None,
    **settings: Unpack[Settings],
) -> Result:
    """Identify the conventions that `function` follows, and search for inputs that it gets wrong.

    `settings` are those of `Subject`. With `cases`, a list of argument lists, those are judged
    instead of built ones. A misspelt name raises `UsageError`; a function that cannot be called
    as the operation gives a result whose status is "error".
    """
    budget = Budget(seed, examples, seconds, cases)
    return verify_subject(as_subject(operation, function, **settings), budget)


def verify_subject(
    subject: Subject, budget: Budget, progress: Progress = lambda stage, share: None
) -> Result:
    start = time.perf_counter()
    runs: list[Run] = []
    findings: list[Finding] = []
    call = None
    try:
        call = Caller(subject)
        for space in subject.spaces():
            run, found = Search(call, space, budget, progress).run()
            runs.append(run)
            findings += found
        error = _why_inconclusive(subject, runs, findings)
    except UsageError as problem:
        error = str(problem)
    calls, seconds = call.calls if call else 0, round(time.perf_counter() - start, 3)
    return Result(subject.operation, subject.name, findings, runs, error, calls, seconds)


def _why_inconclusive(subject: Subject, runs: list[Run], findings: list[Finding]) -> str | None:
    if all(run.unsupported for run in runs):
        hint = " If it takes tensors, pass --arrays torch." if subject.arrays == "numpy" else ""
        return (
            f"The function fails on an ordinary call of {subject.record.signature} with "
            f"{runs[0].dtype} {subject.arrays} arrays: {runs[0].unsupported}.{hint}"
        )
    for run in runs:
        failed = any(finding.dtype == run.dtype for finding in findings)
        if not failed and run.undecided > _MOST_UNDECIDED * run.cases:
            return (
                f"Rounding in {run.dtype} left {run.undecided} of {run.cases} cases undecided, "
                "too many for a pass. Narrow the domain or use a finer dtype."
            )
    return None
