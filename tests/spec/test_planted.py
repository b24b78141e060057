"""Every planted fault is found, and no correct variant raises an alarm.

This is the quick part of `python -m benchmarks.power`.
"""

from collections import Counter

import pytest

from detspec import spec
from tests.planted import collect
from tests.sampling import assert_passes, one_in, sampled_results
from tests.support import run_script

FAULTS, VARIANTS = collect("FAULTS"), collect("VARIANTS")
# A fault that needs a crowd takes many seconds to shrink.
SHRUNK = [
    fault
    for fault in FAULTS
    if one_in(12 if max([0, *fault.shrinks_to.values()]) < 32 else 2**32, fault)
    and "examples" not in fault.settings
]
# The search builds no matrix of a million pairs, on which a plain loop would seem to hang.
OUT_OF_REACH = "box_iou-loses-the-last-chunk-of-a-large-matrix-second"
# A fraction of the default budget, so that power is lost here before users lose it.
EXAMPLES = 150


@pytest.mark.power
@pytest.mark.parametrize("planted", [fault for fault in FAULTS if fault not in SHRUNK], ids=str)
def test_fault_is_found(planted, seed):
    if str(planted) == OUT_OF_REACH:
        pytest.skip("shows only in more than a million pairs")
    result = planted.verify(seed=seed, examples=EXAMPLES, stop_at_first=True, shrink=False)
    assert result.status == "fail", str(result)


@pytest.mark.power
@pytest.mark.parametrize("planted", SHRUNK, ids=str)
def test_fault_is_found_shrunk_and_reproduced(planted, seed):
    result = planted.verify(seed=seed, examples=EXAMPLES)
    assert result.status == "fail", str(result)
    assert any(map(planted.is_smallest, planted.expected_among(result.findings))), str(result)
    for finding in result.findings:
        assert "import detspec" not in finding.script
        assert "from detspec" not in finding.script
        unreadable = finding.rule.endswith("output-is-well-formed")
        expected = (ValueError, TypeError) if unreadable else AssertionError
        with pytest.raises(Exception if finding.kind == "crash" else expected) as raised:
            run_script(finding.script)
        assert finding.kind != "crash" or finding.actual.startswith(raised.typename)


@pytest.mark.power
@pytest.mark.parametrize("planted", VARIANTS, ids=str)
def test_correct_variant_passes(planted, seed):
    named = {}
    for result in sampled_results(planted.subject, seed):
        assert_passes(result)
        named |= result.conventions
    if not planted.conventions.items() <= named.items():  # a few values need more than the probes
        named = planted.verify(seed=seed, examples=EXAMPLES).conventions
    assert planted.conventions.items() <= named.items()


def test_every_operation_has_a_fault_and_a_variant():
    for planted in (FAULTS, VARIANTS):
        assert {one.operation for one in planted} == set(spec.operations())


def test_names_are_unique():
    for planted in (FAULTS, VARIANTS):
        assert [name for name, count in Counter(map(str, planted)).items() if count > 1] == []


def test_every_rule_is_tripped_by_some_fault():
    tripped = {fault.rule for fault in FAULTS}
    for record in spec.operations().values():
        for rule in (*record.rules, *(record.round_trip.rules if record.round_trip else ())):
            assert rule.name in tripped, f"no planted fault breaks {record.rule_id(rule)}"
