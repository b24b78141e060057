"""What must hold for the record of every operation."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from detspec import spec
from detspec.identification import Hypotheses, identify
from detspec.shrinking.domain import size
from detspec.spec.core.source import RandomSource
from detspec.spec.core.verdicts import Trial
from detspec.strategies import arguments

every_operation = pytest.mark.parametrize(
    "record", spec.operations().values(), ids=lambda r: r.name
)


def reference_trial(record, case, conventions, dtype):
    answer = record.answer(case, conventions)
    return Trial(case, record.returns.read(answer, **record.returns.options(case)), dtype)


def in_domain(record, space, built):
    cases = (record.settle(case, space.dtype) for case in built)
    return [case for case in cases if record.belongs(case, space)]


def small_cases(record, space, count):
    return in_domain(
        record, space, (record.build(RandomSource(str(i)), space) for i in range(count))
    )


@every_operation
@given(data=st.data())
def test_judge_accepts_the_reference_under_any_conventions(record, data):
    dtype = record.space(data.draw(st.sampled_from(record.dtypes))).dtype
    call = data.draw(arguments(record.name, dtype=dtype.name))
    case = record.case_from(list(call.values()), dtype)
    # The reference does not build the wrong variants.
    conventions = {
        axis.name: data.draw(st.sampled_from([v for v in axis.values if v not in axis.deviations]))
        for axis in record.axes
    }
    trial = reference_trial(record, case, conventions, dtype)
    with np.errstate(all="ignore"):
        assert record.judge(trial, conventions).failure is None


@every_operation
def test_probes_tell_each_value_from_the_usual_one(record):
    space = record.space()
    usual = Hypotheses.all_of(record, {}).conventions()
    probes = in_domain(record, space, record.probes(space))
    assert len(probes) == len(list(record.probes(space))), "a probe lies outside the domain"
    trials = [reference_trial(record, case, usual, space.dtype) for case in probes]
    identified = identify(record, {}, trials)
    assert not identified.mismatches
    assert identified.likely.summary() == {axis: [value] for axis, value in usual.items()}


@every_operation
def test_builders_meet_the_hard_cases_and_are_mostly_decided(record):
    space = record.space()
    usual = Hypotheses.all_of(record, {}).conventions()
    cases = small_cases(record, space, 300)
    assert len(cases) > 240, "the builder strays from its own domain"
    with np.errstate(all="ignore"):
        verdicts = [
            record.judge(reference_trial(record, c, usual, space.dtype), usual) for c in cases
        ]
    assert set(record.hard_cases) <= {tag for verdict in verdicts for tag in verdict.reached}
    assert sum(verdict.undecided for verdict in verdicts) < 0.15 * len(cases)


@every_operation
def test_large_cases_reach_the_end_of_each_dimension(record):
    space = record.space()
    large = in_domain(record, space, record.build_large(RandomSource("large"), space))
    assert max(map(size, large)) >= max(map(size, small_cases(record, space, 20)))
    for dimension in record.sizes(large[0]):
        if most := space.bounds.get(f"max_{dimension}"):
            assert max(record.sizes(case)[dimension] for case in large) == most, dimension
