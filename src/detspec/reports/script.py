"""The standalone test of a finding: it fails now, passes once fixed, and needs no detspec."""

import math
import textwrap

import numpy as np

from detspec.encoding import to_source
from detspec.faults import Fault
from detspec.reports.embedding import Prelude
from detspec.spec.core.dtypes import Dtype
from detspec.subjects import Subject


def standalone_test(subject: Subject, fault: Fault, dtype: Dtype) -> str:
    record, failure, prelude = subject.record, fault.failure, Prelude()
    prelude.bind("np", np)
    if subject.arrays == "torch" or dtype.name == "bfloat16":
        prelude.imports["import torch" if subject.arrays == "torch" else "import ml_dtypes"] = None
    prelude.bind("function", subject.function)

    arguments = record.arguments(fault.case, dtype)
    body = [
        f"{name} = {to_source(value, subject.arrays, subject.device)}"
        for name, value in arguments.items()
    ]
    call = f"function({', '.join(arguments)})"
    if record.driver:
        prelude.bind("forward", subject.forward)
        prelude.bind(record.driver.__name__, record.driver)
        call = f"{record.driver.__name__}(function, forward, {', '.join(arguments)})"

    if fault.kind == "crash":
        body.append(call)
    elif fault.kind == "hang":
        prelude.imports["import faulthandler"] = None
        seconds = math.ceil(fault.reply.hang or 0)
        body += [f"faulthandler.dump_traceback_later({seconds}, exit=True)", call]
        body.append("faulthandler.cancel_dump_traceback_later()")
    elif fault.kind == "mutation":
        prelude.imports["import pickle"] = None
        changed = fault.reply.overwritten[0]
        snapshot = f"pickle.dumps({changed})"
        body += [f"before = {snapshot}", call, f"assert {snapshot} == before, {failure.message!r}"]
    else:
        for helper in (record.returns.read, *failure.helpers):
            prelude.bind(helper.__name__, helper)
        options = "".join(f", {k}={v!r}" for k, v in record.returns.options(fault.case).items())
        body.append(f"actual = {record.returns.read.__name__}({call}{options})")
        if failure.check:
            body.append(f"assert {failure.check}, {failure.message!r}")

    name = f"test_{record.name}_{failure.rule.name}".replace("-", "_")
    lines = textwrap.indent("\n".join([f'"""{failure.rule.statement}"""', *body]), "    ")
    test = f"def {name}():\n{lines}"
    return "\n\n\n".join([prelude.text(), test, f'if __name__ == "__main__":\n    {name}()\n'])
