"""What must hold for the record of every operation, of its round trip, and under each option."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from detspec import spec
from detspec.identification import Hypotheses, identify
from detspec.shrinking.domain import size
from detspec.spec.core.drawing import strategy
from detspec.spec.core.source import RandomSource
from detspec.spec.core.verdicts import Trial
from detspec.supply import Supply

PLAIN = {
    **spec.operations(),
    **{f"{r.name}-round-trip": r.round_trip for r in spec.operations().values() if r.round_trip},
}
EXTENDED = {
    f"{name}-{option.name}": record.with_options([option.name])
    for name, record in PLAIN.items()
    for option in record.options
}
WITH_MORE_AXES = {
    f"{axis.name}-by-option": record
    for record in reversed(EXTENDED.values())
    for axis in record.axes
    if axis not in PLAIN[record.name].axes
}
FEWEST_CASES, MOST_CASES = 60, 450  # of which a third are siblings


def each_of(records):
    return pytest.mark.parametrize("record", records.values(), ids=records)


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


@each_of(PLAIN | EXTENDED)
@settings(max_examples=settings().max_examples // 4)
@given(data=st.data())
def test_judge_accepts_the_reference_under_any_conventions(record, data):
    space = record.space(data.draw(st.sampled_from(record.dtypes)))
    built = strategy(lambda source: in_domain(record, space, [record.build(source, space)]))
    (drawn,) = data.draw(built.filter(len))
    case = record.case_from([*record.arguments(drawn, space.dtype).values()], space.dtype)
    # The reference does not build the wrong variants.
    conventions = {
        axis.name: data.draw(st.sampled_from([v for v in axis.values if v not in axis.deviations]))
        for axis in record.axes
    }
    trial = reference_trial(record, case, conventions, space.dtype)
    with np.errstate(all="ignore"):
        assert record.judge(trial, conventions).failure is None


@each_of(PLAIN | WITH_MORE_AXES)
def test_probes_tell_each_value_from_the_usual_one(record):
    space = record.space()
    usual = Hypotheses.all_of(record, {}).conventions()
    probes = in_domain(record, space, record.probes(space))
    strays = len(list(record.probes(space))) - len(probes)
    assert not strays or record in WITH_MORE_AXES.values(), "a probe strays"
    trials = [reference_trial(record, case, usual, space.dtype) for case in probes]
    identified = identify(record, {}, trials)
    assert not identified.mismatches
    assert identified.likely.summary() == {axis: [value] for axis, value in usual.items()}


@each_of(PLAIN)
def test_builders_meet_the_hard_cases_and_are_mostly_decided(record):
    space = record.space()
    usual = Hypotheses.all_of(record, {}).conventions()
    assert len(small_cases(record, space, 100)) > 80, "the builder strays from its own domain"
    unmet, undecided = set(record.hard_cases), 0
    cases = itertools.islice(Supply(record, space, seed=0).small(), MOST_CASES)
    for count, (case, _) in enumerate(cases, start=1):
        with np.errstate(all="ignore"):
            verdict = record.judge(reference_trial(record, case, usual, space.dtype), usual)
        unmet, undecided = unmet - verdict.reached, undecided + verdict.undecided
        if count >= FEWEST_CASES and not unmet and undecided < 0.1 * count:
            break
    assert not unmet
    assert undecided < 0.15 * count


@each_of(PLAIN)
def test_large_cases_reach_the_end_of_each_dimension(record):
    space = record.space()
    large = in_domain(record, space, record.build_large(RandomSource("large"), space))
    assert max(map(size, large)) >= max(map(size, small_cases(record, space, 20)))
    for dimension in record.sizes(large[0]):
        if most := space.bounds.get(f"max_{dimension}"):
            assert max(record.sizes(case)[dimension] for case in large) == most, dimension


@pytest.mark.parametrize(
    ("name", "dimension"),
    [("box_iou", "columns"), ("cross_entropy", "classes"), ("yolo_postprocess", "boxes")],
)
def test_large_cases_lie_on_both_sides_of_each_block_size(name, dimension):
    record = spec.operation(name)
    met = {record.sizes(case)[dimension] for case in Supply(record, record.space(), 0).large()}
    assert met >= {block + past for block in (32, 64, 128, 256, 1000, 1024) for past in (0, 1)}
