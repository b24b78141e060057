"""The standalone test of a finding: it fails now, passes once fixed, and needs no detspec."""

import json
import math
import multiprocessing
import re
import subprocess
import textwrap
from collections.abc import Callable
from typing import Any

import numpy as np

from detspec.answering import spaced
from detspec.commands import Command
from detspec.encoding import to_source
from detspec.faults import Fault
from detspec.onnx_models import OnnxModel
from detspec.reports.embedding import Prelude, needs_detspec
from detspec.spec.core.domain import Case
from detspec.spec.core.dtypes import Dtype
from detspec.subjects import Subject


def values_of(value: Any) -> Any:
    if isinstance(value, dict | list | tuple):
        return [values_of(item) for item in (value.values() if isinstance(value, dict) else value)]
    return value.tolist() if hasattr(value, "tolist") else value


def program(words: list[str], folder: str, operation: str, names: Any, real: str) -> Any:
    """A function that runs the program on every request so far, and gives the last output."""
    requests: list[str] = []

    def encode(array: Any) -> Any:
        return {"dtype": array.dtype.name, "shape": array.shape, "data": array.tolist()}

    def decode(part: Any) -> Any:
        is_array = "data" in part and "dtype" in part
        return np.array(part["data"], part["dtype"]).reshape(part["shape"]) if is_array else part

    def function(*arguments: Any, **keywords: Any) -> Any:
        named = dict(zip(names, arguments, strict=False)) | keywords
        request = {"format": 1, "id": len(requests) + 1, "operation": operation, "input": named}
        requests.append(json.dumps(request, default=encode) + "\n")
        printed = subprocess.check_output(words, cwd=folder, input="".join(requests), text=True)
        lines = re.sub('"(-?)inf"', r"\1Infinity", printed.replace('"nan"', "NaN"))
        last = lines.strip().split("\n", len(requests) - 1)[-1]
        answer = json.loads(last, object_hook=decode, parse_float=np.dtype(real).type)
        assert (answer["id"], answer.get("error") or None) == (len(requests), None)
        return answer["output"]

    return function


def returns(call: Callable[[], object], seconds: float, gib: float | None = None) -> bool:
    """Whether `call` returns in time, in a process of its own that may take so much memory."""
    import os
    import resource
    import signal
    import sys
    from pathlib import Path

    def attempt() -> None:
        os.setpgid(0, 0)
        if gib and sys.platform == "linux":
            held = int(Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize()
            # With room to spare, since this limit also counts what is reserved and never used.
            resource.setrlimit(resource.RLIMIT_DATA, (held + int((gib + 1) * 2**30),) * 2)
        call()
        returned.set()

    context = multiprocessing.get_context("fork")
    returned, process = context.Event(), context.Process(target=attempt)
    process.start()
    process.join(seconds)
    if process.pid and process.is_alive():
        os.setpgid(process.pid, process.pid)  # in case it has not yet got that far
        os.killpg(process.pid, signal.SIGKILL)
        process.join()
    return returned.is_set()


def standalone_test(subject: Subject, fault: Fault, dtype: Dtype) -> str:
    record, failure, prelude = subject.record, fault.failure, Prelude()
    prelude.bind("np", np)
    if subject.arrays == "torch" or dtype.name == "bfloat16":
        prelude.imports["import torch" if subject.arrays == "torch" else "import ml_dtypes"] = None
    # These come first, since checks refer to them by their own names.
    for helper in (
        (record.returns.read, *failure.helpers) if fault.reply.malformed or failure.check else ()
    ):
        prelude.bind(helper.__name__, helper)
    _bind_function(prelude, subject, dtype)
    through = prelude.bind("spaced", spaced) if fault.reply.strided else ""

    def assignments(case: Case) -> list[str]:
        return [
            f"{name} = {to_source(value, subject.arrays, subject.device, through)}"
            for name, value in record.arguments(case, dtype).items()
        ]

    names = record.argument_names
    passed = ", ".join(f"{name}={name}" if name in record.keywords else name for name in names)
    call = f"function({passed})"
    if record.driver:
        forward = prelude.bind("forward", subject.forward) if subject.forward else None
        driver = prelude.bind(record.driver.__name__, record.driver)
        call = f"{driver}(function, {forward}, {passed})"

    body = [line for case in fault.earlier for line in (*assignments(case), call)]
    body += [*assignments(fault.case), *_checks(prelude, subject, fault, call)]
    name = f"test_{record.name}_{failure.rule.name}".replace("-", "_")
    lines = textwrap.indent("\n".join([f'"""{failure.rule.statement}"""', *body]), "    ")
    test = f"def {name}():\n{lines}"
    return "\n\n\n".join([prelude.text(), test, f'if __name__ == "__main__":\n    {name}()\n'])


def _bind_function(prelude: Prelude, subject: Subject, dtype: Dtype) -> None:
    function = subject.function
    if isinstance(function, Command):
        real = "float64" if dtype.name == "float64" else "float32"
        given = function.words, function.folder, subject.operation, subject.record.argument_names
        prelude.define("function", f"{prelude.bind('program', program)}{(*given, real)!r}")
    elif isinstance(function, OnnxModel):
        prelude.bind("function", function.standalone())
    elif subject.origin and not needs_detspec(subject.origin[0]):
        prelude.bind_member("function", *subject.origin)
    else:
        prelude.bind("function", function)


def _checks(prelude: Prelude, subject: Subject, fault: Fault, call: str) -> list[str]:
    reply, failure, reading = fault.reply, fault.failure, subject.record.returns
    seconds = math.ceil(min(reply.hang or 4 * subject.timeout, 86400))
    # A device cannot be used in a fork, so there the test's own process has to end.
    if (reply.died or reply.hang) and subject.device == "cpu":
        limits = f"{seconds}, gib={reply.memory}" if reply.memory else seconds
        guarded = f"{prelude.bind('returns', returns)}(lambda: {call}, {limits})"
        return [f"assert {guarded}, {failure.message!r}"]
    if fault.kind == "crash":
        return [call]
    if fault.kind == "hang":
        prelude.imports["import faulthandler"] = None
        alarm = f"faulthandler.dump_traceback_later({seconds}, exit=True)"
        return [alarm, call, "faulthandler.cancel_dump_traceback_later()"]
    if fault.kind == "mutation":
        snapshot = f"{prelude.bind('values_of', values_of)}({reply.overwritten[0]})"
        return [f"before = {snapshot}", call, f"assert {snapshot} == before, {failure.message!r}"]
    options = "".join(f", {key}={value!r}" for key, value in reading.options(fault.case).items())
    read = f"actual = {reading.read.__name__}({call}{options})"
    return [read, f"assert {failure.check}, {failure.message!r}"] if failure.check else [read]
