"""Seeded cases of an operation, each with the reference's answer and corrupted copies of it."""

import itertools
import math
from contextlib import suppress
from dataclasses import replace
from random import Random
from typing import Any, NamedTuple

import numpy as np

from detspec.spec.core.dtypes import DTYPES
from detspec.spec.core.verdicts import Trial
from detspec.supply import Supply

_IN_TURN = ("float32", "float16", "bfloat16", "float64", "int32")


class Hearing(NamedTuple):
    conventions: dict
    right: Trial
    corrupted: list[Trial]
    other_conventions: dict
    coarse: Trial
    """The right answer, judged in 16 bits. That leaves many more decisions to rounding."""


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


def _corruptions(record, case, answer, dtype, choose):
    for _ in range(12):
        if (changed := corrupt(answer, choose)) != answer:
            with suppress(ValueError, TypeError):  # a judge is given only what is well formed
                yield trial_of(record, case, changed, dtype)


def hearings(record, small, corrupted, probes=True):
    """The probes, and `small` built cases that take the dtypes in turn."""
    supplies = [Supply(record, record.space(name), 0) for name in _IN_TURN if name in record.dtypes]
    supplies.insert(0, Supply(record, record.space(), 1))
    streams = itertools.cycle([(one.space.dtype, one.small()) for one in supplies])
    cases = [(supplies[0].space.dtype, case) for case in supplies[0].probes() if probes]
    cases += [(dtype, next(built)[0]) for dtype, built in itertools.islice(streams, small)]
    for number, (dtype, case) in enumerate(cases):
        choose = Random(f"{record.name} {number}")
        conventions = some_conventions(record, choose)
        answer = plain(record.answer(case, conventions))
        right = trial_of(record, case, answer, dtype)
        others = {axis.name: choose.choice(list(axis.values)) for axis in record.axes}
        yield Hearing(
            conventions,
            right,
            [*itertools.islice(_corruptions(record, case, answer, dtype, choose), corrupted)],
            conventions | dict(choose.sample(list(others.items()), (len(others) + 1) // 2)),
            replace(right, dtype=DTYPES[choose.choice(["float16", "bfloat16"])]),
        )
