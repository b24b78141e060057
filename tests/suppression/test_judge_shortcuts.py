"""The judge's shortcuts change no verdict."""

import itertools
import random

import numpy as np
import pytest

from detspec import spec
from detspec.identification import Hypotheses
from detspec.spec.core.verdicts import Trial
from detspec.spec.suppression import nms, overlaps
from detspec.supply import Supply
from tests.verifier.mine import suppress


def trials(record, space, cases):
    """Answers of right and wrong functions, each under some conventions."""
    hypotheses, choose = Hypotheses.all_of(record, {}), random.Random(0)
    for case in cases:
        faults = choose.choice([(), (), (), ["plus one"], ["at least"], ["no clamp"]])
        with np.errstate(all="ignore"):
            kept = suppress(*case.values(), faults)
        for row in (0, choose.randrange(len(hypotheses.rows))):
            yield Trial(case, list(map(int, kept)), space.dtype), hypotheses.conventions(row)


@pytest.mark.parametrize("dtype", ["float32", "float64", "int32"])
def test_what_is_clear_cut_passes_the_full_judge_alike(dtype, seed):
    record = spec.operation("batched_nms")
    space = record.space(dtype)
    cases = (case for case, _ in itertools.islice(Supply(record, space, seed).small(), 250))
    with np.errstate(all="ignore"):
        for trial, conventions in trials(record, space, cases):
            assert nms.judge(trial, conventions) == nms.judge(trial, conventions, shortcut=False)


def test_crowds_are_judged_as_if_pair_by_pair(seed, monkeypatch):
    record = spec.operation("batched_nms")
    space = record.space(domain={"max_boxes": 400})
    crowds = list(trials(record, space, Supply(record, space, seed).large()))
    with np.errstate(all="ignore"):
        quick = [nms.judge(*crowd) for crowd in crowds]
        monkeypatch.setattr(overlaps, "_ROWS_AT_ONCE", np.inf)
        monkeypatch.setattr(overlaps, "_MANY_PAIRS", np.inf)
        plain = [nms.judge(*crowd) for crowd in crowds]
    assert [verdict.failure for verdict in quick] == [verdict.failure for verdict in plain]
    assert {verdict.failure is None for verdict in plain} == {True, False}
