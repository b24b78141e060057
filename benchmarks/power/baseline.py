"""The baseline: plain Hypothesis strategies, derived from each record's fields, and our judge.

It is what a user would write in an afternoon: every number drawn by itself, within the domain.
It is given our identification of conventions, so only the cases differ.
"""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st
from hypothesis.errors import Unsatisfiable

from benchmarks.power.faults import Outcome, each_seed, report
from benchmarks.power.running import Plan, print_table
from detspec.calling import Caller
from detspec.faults import faults_of_conduct
from detspec.identification import Hypotheses
from detspec.search import DEFAULT_EXAMPLES, Budget
from detspec.spec.core.domain import Case, Space
from detspec.spec.core.fields import Field
from detspec.spec.core.operation import Operation
from detspec.spec.core.verdicts import Trial
from detspec.subjects import Subject, as_subject
from detspec.verification import verify_subject
from tests.planted import Planted, collect, suppression

_LONGEST, _LONGEST_OF_MANY = 8, 3
_IMAGE_SIDE, _LARGEST_VALUE, _CLASSES = 640, 10, 3
_NMS_EXAMPLES, _NMS_ROUNDS = 2000, 3


def _numbers(field: Field, space: Space) -> st.SearchStrategy[Any]:
    if field.type == "integer":
        most = _CLASSES - 1 if field.shape and not field.plain else _LARGEST_VALUE
        most = _IMAGE_SIDE if field.name.endswith(("_size", "_sizes")) and field.shape else most
        most = _LONGEST if field.name in ("output_size", "grid_size") else most
        return st.integers(int(max(field.least, 0)), int(min(field.most, max(most, field.least))))
    low, high = (0, 1) if field.role == "scores" else (-_LARGEST_VALUE, _LARGEST_VALUE)
    low, high = (0, _IMAGE_SIDE) if field.role in ("corners", "centres") else (low, high)
    low, high = max(low, field.least), min(high, field.most)
    # A target that must be 0 or 1 would hardly ever be, among all floats.
    hard = field.name in ("targets", "positive") and (low, high) == (0, 1)
    return st.integers(0, 1) if hard or space.dtype.name == "bool" else st.floats(low, high)


@st.composite
def plain_cases(draw: st.DrawFn, record: Operation, space: Space) -> Case:
    names = dict.fromkeys(n for f in record.fields for n in f.shape if isinstance(n, str))
    longest = _LONGEST if len(names) <= 2 else _LONGEST_OF_MANY
    sizes = {}
    for name in names:
        fewest = space.bounds.get(f"min_{name}", 1 if len(names) > 2 else 0)
        sizes[name] = draw(st.integers(fewest, max(fewest, longest)))
    case = {}
    for field in record.fields:
        if field.type == "choice":
            case[field.name] = draw(st.sampled_from(field.simplest))
            continue
        shape = [sizes.get(size, size) for size in field.shape]
        count = math.prod(shape)
        values = np.reshape(
            draw(st.lists(_numbers(field, space), min_size=count, max_size=count)), shape
        )
        if field.role == "corners":
            values = np.sort(values.reshape(*shape[:-1], 2, 2), axis=-2).reshape(shape)
        case[field.name] = values
    return record.settle(case, space.dtype)


class _Found(Exception):
    pass


def _search(subject: Subject, space: Space, number: int, examples: int) -> tuple[bool, int]:
    """Whether some answer fits none of the legal conventions that are left, and the calls made."""
    record, call, declared = subject.record, Caller(subject), subject.declared()
    left = Hypotheses.allowed(record, declared)

    def belongs(case: Case) -> bool:
        with suppress(ValueError, IndexError):  # an empty dimension that no limit is named after
            return record.belongs(case, space)
        return False

    @seed(number)
    @settings(
        max_examples=examples,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(plain_cases(record, space).filter(belongs))
    def check(case: Case) -> None:
        nonlocal left
        reply = call(case, space.dtype)
        if faults_of_conduct(case, reply):
            raise _Found
        fits = left.fitting(Trial(case, reply.output, space.dtype))[0]
        if not fits.any():
            raise _Found
        left = left.where(fits)

    try:
        with suppress(Unsatisfiable):
            check()
    except _Found:
        return True, call.calls
    return False, call.calls


def _detect(fault: Planted, number: int) -> Outcome:
    subject = fault.subject
    runs = [_search(subject, space, number, DEFAULT_EXAMPLES) for space in subject.spaces()]
    found, calls = any(run[0] for run in runs), sum(run[1] for run in runs)
    label = f"{fault}, seed {number}" + ("" if calls else " (no valid case was drawn)")
    return Outcome(fault.operation, label, found, calls)


def baseline(plan: Plan) -> None:
    """The share of planted faults that plain Hypothesis finds, with as many examples as ours."""
    outcomes = each_seed(plan, _detect, plan.chosen(collect("FAULTS")))
    report(outcomes, ["Found", "Median calls"], 0, "Missed")


def _rate(count_calls: Callable[[], int]) -> float:
    start = time.process_time()
    return count_calls() / (time.process_time() - start)


def throughput(plan: Plan) -> None:
    """Small NMS scenes judged in a second of CPU, by us and by plain Hypothesis, in turns."""
    subject = as_subject("nms", suppression.nms, like="torchvision", domain={"max_boxes": _LONGEST})
    searches = {
        "detspec": lambda number: verify_subject(subject, Budget(number, _NMS_EXAMPLES)).calls,
        "plain Hypothesis": lambda number: _search(
            subject, subject.spaces()[0], number, _NMS_EXAMPLES
        )[1],
    }
    rounds = [
        [_rate(partial(search, number)) for search in searches.values()]
        for number in range(_NMS_ROUNDS)
    ]
    best = np.max(rounds, axis=0)
    rows = [
        [name, f"{rate:,.0f}", f"{rate / best[-1]:.1f}"]
        for name, rate in zip(searches, best, strict=True)
    ]
    print_table([f"Scenes of up to {_LONGEST} boxes", "Cases a second", "Ratio"], rows)
