"""What the tests of the judges share: conventions, trials, and corrupted copies of an answer."""

import math
from contextlib import suppress
from random import Random
from typing import Any

import numpy as np

from detspec import spec
from detspec.spec.core.dtypes import DTYPES
from detspec.spec.core.verdicts import Trial


def verdict_on(record, trial, conventions):
    with np.errstate(all="ignore"):
        return record.judge(trial, conventions)


def usual_conventions(record):
    return {axis.name: next(iter(axis.values)) for axis in record.axes}


def some_conventions(record, choose):
    """The reference does not build the values that are recognised as wrong."""
    return usual_conventions(record) | {
        axis.name: choose.choice([value for value in axis.values if value not in axis.deviations])
        for axis in record.axes
        if choose.random() < 0.5
    }


def trial_of(record, case, answer, dtype):
    return Trial(case, record.returns.read(answer, **record.returns.options(case)), dtype)


def judged(name, arguments, output, dtype="float32", **conventions):
    """`name` is an operation's, followed by any options: "coco_eval masks"."""
    operation, *options = name.split()
    record, dtype = spec.operation(operation).with_options(options), DTYPES[dtype]
    trial = trial_of(record, record.case_from(arguments, dtype), output, dtype)
    return verdict_on(record, trial, usual_conventions(record) | conventions)


def in_a_word(verdict):
    """It is "yes?" if the answer passes, but the case is undecided."""
    return "no" if verdict.failure else "yes" + "?" * verdict.undecided


def said(*call, **conventions):
    return in_a_word(judged(*call, **conventions))


def holds(failure, output):
    """What the standalone test of a failure says of an output."""
    helpers = {helper.__name__: helper for helper in failure.helpers}
    return eval(failure.check, {"np": np, "actual": output, **helpers})


def plain(answer: Any) -> Any:
    """With Python's floats for Fractions, and lists for arrays."""
    if hasattr(answer, "tolist"):
        return answer.tolist()
    if isinstance(answer, dict):
        return {key: plain(part) for key, part in answer.items()}
    if isinstance(answer, list | tuple):
        return (list if isinstance(answer, list) else tuple)(map(plain, answer))
    return answer if isinstance(answer, int | str | None) else float(answer)


def corrupt(answer: Any, choose: Random) -> Any:
    """One number is changed, or one entry is dropped, doubled, moved or added."""
    if isinstance(answer, dict):
        key = choose.choice(list(answer))
        return answer | {key: corrupt(answer[key], choose)}
    if isinstance(answer, float):
        return choose.choice([answer * 1.01, answer - 0.001, answer + 1, 0, 0.5, -1, math.nan])
    if not isinstance(answer, list | tuple):
        return choose.choice([answer + 1, answer - 1, 0, -1]) if isinstance(answer, int) else answer
    if answer and choose.random() < 0.6:
        place = choose.randrange(len(answer))
        return [*answer[:place], corrupt(answer[place], choose), *answer[place + 1 :]]
    if isinstance(answer, tuple) and all(isinstance(part, list) for part in answer):
        order = _rearranged(list(range(min(map(len, answer)))), choose)
        return [[part[index] for index in order] for part in answer]
    if choose.random() < 0.4 and all(isinstance(entry, int) for entry in answer):
        return [
            *answer,
            choose.choice([index for index in range(len(answer) + 2) if index not in answer]),
        ]
    return _rearranged(list(answer), choose)


def _rearranged(entries, choose):
    place = choose.randrange(len(entries) or 1)
    before, pair, after = entries[:place], entries[place : place + 2], entries[place + 2 :]
    return before + choose.choice([pair[1:], pair[1:], pair[::-1], pair[:1] + pair]) + after


def corruptions(record, case, answer, dtype, choose):
    for _ in range(40):
        if (changed := corrupt(answer, choose)) != answer:
            with suppress(ValueError, TypeError):  # a judge is given only what is well formed
                yield trial_of(record, case, changed, dtype)
