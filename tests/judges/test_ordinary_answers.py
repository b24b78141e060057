"""On each operation's probes: what the reference gives by default, and how little may be wrong."""

from random import Random

import numpy as np
import pytest

from detspec import reference, spec
from detspec.supply import Supply
from tests.judges.hearings import plain, trial_of, usual_conventions, verdict_on

OPERATIONS = spec.operations()


def numbers_of(answer, path=()):
    if isinstance(answer, dict | list | tuple):
        for key in answer if isinstance(answer, dict) else range(len(answer)):
            yield from numbers_of(answer[key], (*path, key))
    elif answer is not None:
        yield path, answer


def having(answer, path, number):
    if not path:
        return number
    changed = dict(answer) if isinstance(answer, dict) else list(answer)
    changed[path[0]] = having(answer[path[0]], path[1:], number)
    return changed


def is_refused(record, case, answer, conventions):
    try:
        trial = trial_of(record, case, answer, record.space().dtype)
    except ValueError:
        return True
    return verdict_on(record, trial, conventions).failure is not None


def loose_numbers(record, choose, count):
    """Of `count` numbers in the answer to the first probe, those that may be a thousandth off."""
    case, conventions = next(Supply(record, record.space(), 0).probes()), usual_conventions(record)
    answer = plain(record.answer(case, conventions))
    numbers = list(numbers_of(answer))
    assert not is_refused(record, case, answer, conventions)
    for path, number in choose.sample(numbers, min(len(numbers), count)):
        step = max(abs(number), 1) / 1000
        outputs = (having(answer, path, wrong) for wrong in (number - step, number + step, np.nan))
        if not all(is_refused(record, case, output, conventions) for output in outputs):
            yield path


# A convolution spreads its rounding over the map, and rounding leaves a few of the bins open.
MOSTLY = ("fpn_top_down", "multiscale_roi_align")


@pytest.mark.parametrize("name", sorted(OPERATIONS.keys() - MOSTLY))
def test_no_number_of_an_ordinary_answer_may_be_off_by_a_thousandth(name, seed):
    assert not [*loose_numbers(OPERATIONS[name], Random(seed), 3)]


@pytest.mark.parametrize("name", MOSTLY)
def test_few_numbers_of_a_pyramids_answer_may_be(name):
    assert len([*loose_numbers(OPERATIONS[name], Random(0), 20)]) <= 4


WITH_DEFAULTS = {n: one for n, one in OPERATIONS.items() if one.axes and hasattr(reference, n)}
del WITH_DEFAULTS["multiscale_roi_align"], WITH_DEFAULTS["roi_align_backward"]  # other arguments
# Where the reference follows a paper, and most libraries do not.
UNUSUAL = {
    "match_anchors": {"rescue_floor": "overlap"},
    "average_precision": {"integration": "all_points"},
}


@pytest.mark.parametrize("record", WITH_DEFAULTS.values(), ids=WITH_DEFAULTS)
def test_by_default_the_reference_follows_the_usual_conventions(record):
    space, conventions = record.space(), usual_conventions(record) | UNUSUAL.get(record.name, {})
    for case in Supply(record, space, 0).probes():
        answer = getattr(reference, record.name)(*record.arguments(case, space.dtype).values())
        verdict = verdict_on(record, trial_of(record, case, answer, space.dtype), conventions)
        assert verdict.failure is None
