"""Quick, seeded parts of the long searches. The thorough profile runs them whole."""

import itertools
import random
import zlib
from dataclasses import replace

from hypothesis import settings

from detspec.search import Budget
from detspec.supply import Supply
from detspec.verification import verify_subject

_SMALL, _LARGE = 24, 3


def is_thorough():
    return settings.get_current_profile_name() == "thorough"


def one_in(count, name):
    """A fixed share of the names, which adding others does not change."""
    return is_thorough() or zlib.crc32(str(name).encode()) % count == 0


def sampled_results(subject, seed=0):
    """For each dtype: all the probes, the first small cases and a few of the large ones."""
    for space in subject.spaces():
        budget = Budget(seed, shrink=False)
        if not is_thorough():
            supply = Supply(subject.record, space, seed)
            large = list(supply.large())
            cases = [case for case, _ in itertools.islice(supply.small(), _SMALL)]
            cases += random.Random(subject.name).sample(large, min(_LARGE, len(large)))
            calls = [[*subject.record.arguments(case, space.dtype).values()] for case in cases]
            budget = replace(budget, cases=calls)
        yield verify_subject(replace(subject, dtypes=[space.dtype.name]), budget)


def assert_passes(result):
    """Of a sample this small, a fifth may be undecided by chance, but not half."""
    assert not result.findings, str(result)
    assert all(2 * run.undecided < run.cases for run in result.runs), str(result)
    assert result.status == "pass" or (result.runs and not is_thorough()), str(result)
