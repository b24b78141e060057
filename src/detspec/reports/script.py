"""The standalone test of a finding: it fails now, passes once fixed, and needs no detspec."""

import math
import textwrap
from typing import Any

import numpy as np

from detspec.encoding import to_source
from detspec.faults import Fault
from detspec.reports.embedding import Prelude, needs_detspec
from detspec.spec.core.dtypes import Dtype
from detspec.subjects import Subject


def values_of(value: Any) -> Any:
    if isinstance(value, dict | list | tuple):
        return [values_of(item) for item in (value.values() if isinstance(value, dict) else value)]
    return value.tolist() if hasattr(value, "tolist") else value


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
    if subject.origin and not needs_detspec(subject.origin[0]):
        prelude.bind_member("function", *subject.origin)
    else:
        prelude.bind("function", subject.function)

    arguments = record.arguments(fault.case, dtype)
    body = [
        f"{name} = {to_source(value, subject.arrays, subject.device)}"
        for name, value in arguments.items()
    ]
    passed = ", ".join(f"{name}={name}" if name in record.keywords else name for name in arguments)
    call = f"function({passed})"
    if record.driver:
        forward = prelude.bind("forward", subject.forward) if subject.forward else None
        driver = prelude.bind(record.driver.__name__, record.driver)
        call = f"{driver}(function, {forward}, {passed})"

    if fault.kind == "crash":
        body.append(call)
    elif fault.kind == "hang":
        prelude.imports["import faulthandler"] = None
        seconds = math.ceil(fault.reply.hang or 0)
        body += [f"faulthandler.dump_traceback_later({seconds}, exit=True)", call]
        body.append("faulthandler.cancel_dump_traceback_later()")
    elif fault.kind == "mutation":
        snapshot = f"{prelude.bind('values_of', values_of)}({fault.reply.overwritten[0]})"
        body += [f"before = {snapshot}", call, f"assert {snapshot} == before, {failure.message!r}"]
    else:
        options = "".join(f", {k}={v!r}" for k, v in record.returns.options(fault.case).items())
        body.append(f"actual = {record.returns.read.__name__}({call}{options})")
        if failure.check:
            body.append(f"assert {failure.check}, {failure.message!r}")

    name = f"test_{record.name}_{failure.rule.name}".replace("-", "_")
    lines = textwrap.indent("\n".join([f'"""{failure.rule.statement}"""', *body]), "    ")
    test = f"def {name}():\n{lines}"
    return "\n\n\n".join([prelude.text(), test, f'if __name__ == "__main__":\n    {name}()\n'])
