"""The rounding bound holds for real floats, and is not much wider than it must be."""

import operator

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from detspec.reference.numbers import exact, exp, maximum
from detspec.spec.core.bounded import Bounded
from detspec.spec.core.dtypes import DTYPES, FLOAT32, FLOATS

STEPS = [operator.add, operator.sub, operator.mul, operator.truediv, maximum]
numbers = st.integers(-8, 8) | st.floats(-100, 100)


@given(
    st.sampled_from(FLOATS),
    numbers,
    st.lists(st.tuples(st.sampled_from(STEPS), numbers), min_size=1, max_size=6),
)
def test_the_interval_holds_both_the_rounded_and_the_exact_result(name, start, steps):
    dtype = DTYPES[name]
    start = float(dtype.round(start))
    rounded, true, tracked = dtype.numpy.type(start), exact(start), Bounded.exactly(start, dtype)
    with np.errstate(all="ignore"):
        for step, operand in steps:
            operand = float(dtype.round(operand)) or 1.0
            rounded = (np.maximum if step is maximum else step)(rounded, dtype.numpy.type(operand))
            true, tracked = step(true, exact(operand)), step(tracked, operand)
            if not np.isfinite(float(rounded)):
                return  # overflow is the subject's to avoid
        legal = tracked.interval(floor=dtype.tiniest)
    assert legal.holds(np.float64(rounded))
    assert legal.low <= float(true) <= legal.high  # no answer is finer than float64


@pytest.mark.parametrize("x", [-80, -1, 0.3, 20])
def test_exp_is_bounded_to_a_few_roundings(x):
    x = np.float32(x)
    legal = exp(Bounded.exactly(x, FLOAT32)).interval(floor=0)
    assert legal.holds(np.exp(x))
    assert not legal.holds(float(exp(exact(x))) * (1 + 32 * FLOAT32.unit))


def test_a_divisor_that_may_be_zero_leaves_the_quotient_unknown():
    difference = Bounded.rounded(np.array(1 + 2**-23), FLOAT32) - 1
    assert (1 / difference).interval().holds(np.array([np.nan, -5, 1e30])).all()
