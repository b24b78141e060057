"""Every planted fault is found and shrunk, and no correct variant raises an alarm."""

import pytest

from detspec import spec
from tests.planted import collect
from tests.support import run_script

FAULTS, VARIANTS = collect("FAULTS"), collect("VARIANTS")
# A fraction of the default budget, so that power is lost here before users lose it.
EXAMPLES = 150


@pytest.mark.power
@pytest.mark.parametrize("planted", FAULTS, ids=str)
def test_fault_is_found_shrunk_and_reproduced(planted, seed):
    result = planted.verify(seed=seed, examples=EXAMPLES)
    assert result.status == "fail", str(result)
    matching = [
        f for f in result.findings if f.rule.endswith(planted.rule) and f.kind == planted.kind
    ]
    assert matching, str(result)

    record = spec.operation(planted.operation)
    record = record.round_trip if "forward" in planted.settings else record
    dtype = record.space(matching[0].dtype).dtype
    sizes = [record.sizes(record.case_from([*f.input.values()], dtype)) for f in matching]
    for dimension, most in planted.shrinks_to.items():
        assert min(size[dimension] for size in sizes) <= most, str(result)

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
    result = planted.verify(seed=seed, examples=EXAMPLES)
    assert result.status == "pass", str(result)
    assert planted.conventions.items() <= result.conventions.items(), str(result)


def test_every_rule_is_tripped_by_some_fault():
    tripped = {fault.rule for fault in FAULTS}
    for record in spec.operations().values():
        for rule in (*record.rules, *(record.round_trip.rules if record.round_trip else ())):
            assert rule.name in tripped, f"no planted fault breaks {record.rule_id(rule)}"
