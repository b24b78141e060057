"""Each judge says what is on record, and each failure's check tells that answer from the right one.

This shows that a judge has changed. The other tests of this folder show that it is right.
"""

import pytest

from tests.judges.recorded import PLAIN, Hearing, on_record

LINES = on_record()
ADVICE = "If that is meant, run: python -m tests.judges.recorded"


@pytest.mark.parametrize("name", sorted({*PLAIN, *(line["record"] for line in LINES)}))
def test_verdicts_and_tolerances_are_those_on_record(name):
    own = [line for line in LINES if line["record"] == name]
    assert own, ADVICE
    for line in own:
        digest = pytest.approx(line["digest"], abs=1e-4)
        assert Hearing(line).hear() == line | {"digest": digest}, ADVICE
