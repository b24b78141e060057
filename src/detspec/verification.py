"""`detspec.verify`: every dtype of one subject, gathered into one result."""

import functools
import platform
import time
from collections.abc import Sequence
from dataclasses import replace
from importlib import metadata
from pathlib import Path
from typing import Unpack

from detspec.baselines import Baseline
from detspec.calling import Caller
from detspec.libraries import library
from detspec.onnx_models import OnnxModel
from detspec.results import Result
from detspec.search import DEFAULT_EXAMPLES, Budget, Progress, Search
from detspec.spec.core.errors import UsageError
from detspec.spec.core.verdicts import WELL_FORMED
from detspec.subjects import Function, Settings, Subject, as_subject
from detspec.targets import settings_of

_MOST_UNDECIDED = 1 / 5


class Interrupted(KeyboardInterrupt):
    """Ctrl-C, with what had been found by then. Its `result` has the status "error"."""

    def __init__(self, result: Result) -> None:
        super().__init__(result)
        self.result = result


def verify(
    operation: str,
    function: Function,
    *,
    seed: int = 0,
    examples: int = DEFAULT_EXAMPLES,
    seconds: float | None = None,
    cases: Sequence[Sequence[object]] | None = None,
    baseline: str | Path | None = None,
    **settings: Unpack[Settings],
) -> Result:
    """Identify the conventions that `function` follows, and search for inputs that it gets wrong.

    `function` may also be a `Command`, or a target such as "model.onnx". `settings` are those of
    `Subject`. With `cases`, a list of argument lists, those are judged instead of built ones.
    Findings that the file `baseline` holds do not fail. A misspelt name raises `UsageError`; a
    function that cannot be called as the operation gives a result whose status is "error".
    """
    subject = as_subject(operation, function, **settings)
    known = Baseline.read(baseline).known(subject) if baseline else None
    return verify_subject(subject, Budget(seed, examples, seconds, cases, known=known))


def verify_subject(
    subject: Subject, budget: Budget, progress: Progress = lambda stage, share: None
) -> Result:
    """Raises `Interrupted` on Ctrl-C."""
    start, result, interrupted = time.perf_counter(), blank_result(subject), False
    call = error = None
    try:
        with Caller(subject) as call:
            for space in subject.spaces():
                search = Search(call, space, budget, progress)
                run, found = search.run()
                result.runs.append(run)
                result.findings.extend(found)
                result.fixed.extend(search.fixed)
                if search.interrupted:
                    raise KeyboardInterrupt
        error = why_inconclusive(subject, result) or _unblamed_output(call, result)
    except UsageError as problem:
        error = str(problem)
    except KeyboardInterrupt:
        interrupted, error = True, "Interrupted before every check had run."
    calls, seconds = call.calls if call else 0, round(time.perf_counter() - start, 3)
    result = replace(result, error=error, calls=calls, seconds=seconds)
    if interrupted:
        raise Interrupted(result)
    return result


def blank_result(subject: Subject) -> Result:
    """All that is known before the first call."""
    return Result(
        subject.operation,
        subject.name,
        settings=settings_of(subject),
        versions=_versions(subject),
        rules=[subject.record.rule_id(rule) for rule in subject.record.all_rules],
    )


def _versions(subject: Subject) -> dict[str, str]:
    names = ["detspec", "numpy", *["torch"] * (subject.arrays == "torch")]
    names += ["onnxruntime"] * isinstance(subject.function, OnnxModel)
    names += library(subject.library).modules if subject.library else ()
    found = {name: version for name in names if (version := _version(name))}
    return {"python": platform.python_version(), **found}


@functools.cache
def _version(module: str) -> str | None:
    try:
        return metadata.version(module)
    except metadata.PackageNotFoundError:
        providers = metadata.packages_distributions().get(module)
        return metadata.version(providers[0]) if providers else None


def _unblamed_output(call: Caller, result: Result) -> str | None:
    blamed = any(finding.rule == call.record.rule_id(WELL_FORMED) for finding in result.findings)
    if call.stray_output and not blamed:
        return f"Between two answers, {call.stray_output}. Print logs to standard error."
    return None


def why_inconclusive(subject: Subject, result: Result) -> str | None:
    runs = result.runs
    if all(run.unsupported for run in runs):
        tensors = subject.arrays == "numpy" and not subject.is_foreign
        return (
            f"The function fails on an ordinary call of {subject.record.signature} with "
            f"{runs[0].dtype} {subject.arrays} arrays: {runs[0].unsupported}."
            + " If it takes tensors, pass --arrays torch."
            * tensors
        )
    for run in runs:
        failed = any(finding.dtype == run.dtype for finding in result.new_findings)
        if not failed and run.undecided > _MOST_UNDECIDED * run.cases:
            return (
                f"Rounding in {run.dtype} left {run.undecided} of {run.cases} cases undecided, "
                "too many for a pass. Give it more examples, a narrower domain or a finer dtype."
            )
    return None
