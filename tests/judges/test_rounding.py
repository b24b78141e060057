"""Worked rounding bounds, counted in roundings of 1, and how a verdict follows from them."""

import math

import numpy as np
import pytest

from detspec.reference.numbers import atan, exp, log, maximum, sqrt
from detspec.spec.core.bounded import Bounded, Interval
from detspec.spec.core.dtypes import DTYPES, FLOAT32, FLOAT64
from detspec.spec.core.verdicts import Rule, Trial, judge_values
from detspec.spec.heads.scores import softmax
from detspec.spec.masks.means import Terms
from detspec.spec.regions.weights import has_bits_to_spare

HALF, UNIT, INF, NAN = DTYPES["float16"], 2.0**-24, math.inf, math.nan


@pytest.mark.parametrize(
    ("formula", "value", "roundings"),
    [
        (lambda a, b: a + b, 1, 5 + 7 + 1),
        (lambda a, b: a - b, -7, 5 + 7 + 7),
        (lambda a, b: 1 - a, 4, 5 + 4),
        (lambda a, b: a + 0, -3, 5),
        (lambda a, b: a * b, -12, 3 * 7 + 4 * 5 + 12),
        (lambda a, b: b / a, -4 / 3, (7 + 4 / 3 * 5) / 3 + 2 * 4 / 3),
        (lambda a, b: 1 / b, 1 / 4, 7 / 16 + 2 / 4),
        (lambda a, b: a / 2, -1.5, 2.5),
        (lambda a, b: maximum(a, b), 4, 7),
        (lambda a, b: maximum(b, 9), 9, 0),
        (lambda a, b: exp(a), math.exp(-3), math.exp(-3) * (5 + 2)),
        (lambda a, b: log(b), math.log(4), 7 / 4 + 2 * math.log(4)),
        (lambda a, b: sqrt(b), 2, 7 / 4 + 2 * 2),
        (lambda a, b: atan(a), math.atan(-3), 5 / 10 + 2 * math.atan(3)),
        (lambda a, b: Bounded.stack([a, b, b]).total()[0], 5, 5 + 7 + 7 + 3 * (3 + 4 + 4) + 5),
    ],
)
def test_each_step_passes_on_the_errors_of_its_operands_and_adds_its_own(formula, value, roundings):
    result = formula(Bounded(-3, 5 * UNIT, FLOAT32), Bounded(4, 7 * UNIT, FLOAT32))
    assert result.value == pytest.approx(value, rel=1e-15)
    assert result.error / UNIT == pytest.approx(roundings, rel=1e-5)


@pytest.mark.parametrize(
    ("formula", "error"),
    [
        (lambda x: x * x, 2.5 * 2.5 - 4),
        (lambda x: 1 / (x + 2), 1 / 3.5 - 1 / 4),
        (lambda x: 1 / x, INF),  # four times its error would make it 0
        (lambda x: exp(x), math.exp(2.5) - math.exp(2)),
        (lambda x: log(x), math.log(2) - math.log(1.5)),
        (lambda x: log(x - 1.75), INF),
        (lambda x: maximum(x, 3), 0.5 - 1 / 4),
        (lambda x: maximum(Bounded.exactly(3, FLOAT64), x), 0.5 - 1 / 4),
        (lambda x: maximum(x - x + 3, x * 2 - 2), 1),
    ],
)
def test_a_large_error_is_followed_to_its_worse_end(formula, error):
    with np.errstate(all="ignore"):
        assert formula(Bounded(2, 0.5, FLOAT64)).error == pytest.approx(error)


def test_in_float64_the_judges_own_rounding_counts_too():
    assert (Bounded.exactly(1, FLOAT64) + 2).error == 2 * 3 * 2.0**-53


def test_a_16_bit_format_adds_no_error_to_what_it_holds_exactly():
    one, unit = Bounded.exactly(1, HALF), 2.0**-11
    assert ((one + 2047).error, (one * 3).error, (one * 0).error) == (0, 0, 0)
    assert (one + 2048).error == pytest.approx(2049 * unit)
    assert Bounded.exactly([1] * 8, HALF).total().error == pytest.approx((4 + 1) * 8 * unit)
    spare = Bounded.rows(np.array([[1, 511], [0.5, 511], [0, 0]]), HALF)
    assert spare.error.tolist() == [[0, 0], [511 * unit] * 2, [0, 0]]


@pytest.mark.parametrize(
    ("dtype", "value", "lost"),
    [(HALF, 2.0**-14, 2.0**-24), (HALF, -(2.0**-13), 0), (FLOAT32, 2.0**-140, 2.0**-149)],
)
def test_a_subnormal_number_loses_its_last_bit_when_it_is_halved(dtype, value, lost):
    assert (Bounded.exactly([value, 0], dtype) / 2).error.tolist() == [lost, 0]


@pytest.mark.parametrize(
    "formula", [lambda x: x * x, lambda x: x / 2.0**90, lambda x: exp(x - 150)]
)
def test_a_result_that_underflows_may_be_the_smallest_number(formula):
    error = formula(Bounded.exactly(2.0**-90, FLOAT32)).error
    assert error / FLOAT32.tiniest == pytest.approx(1)


def test_the_interval_is_four_times_the_error_and_open_where_the_dtype_may_overflow():
    legal = Bounded([8, 8, 65500, -65500, 65500], [1, 0, 1, 1, 2], HALF).interval(floor=0.25)
    assert legal.low.tolist() == [4, 7, 65496, -65504, -INF]
    assert legal.high.tolist() == [12, 9, 65504, -65496, INF]
    assert Bounded(-65500, 2, HALF).interval().low == -INF
    assert Bounded.exactly(0, FLOAT32).interval().high == 4 * UNIT


def test_an_interval_holds_its_ends_and_nan_only_if_it_has_none():
    values = np.array([0.5, 1, 2, 2.5, NAN])
    assert Interval(1, 2).holds(values).tolist() == [False, True, True, False, False]
    assert Interval(1, INF).holds(values).tolist() == [False, True, True, True, False]
    assert Interval(-INF, 2).holds(values).tolist() == [True, True, True, False, False]
    assert Interval(-INF, INF).holds(values).all()


@pytest.mark.parametrize(
    ("widths", "undecided"),
    [
        ([0.25, 0.25], False),
        ([0.26, 0.25], False),
        ([0.26, 0.26, 0], True),
        ([0.3] * 2 + [0] * 3, False),
    ],
)
def test_a_case_is_undecided_if_most_intervals_are_wider_than_a_quarter(widths, undecided):
    zeros = np.zeros(len(widths))
    legal = Interval(zeros + 1, np.add(widths, 1))
    verdict = judge_values(
        Rule("", ""), zeros + 1, Bounded.exactly(zeros, FLOAT32), str, legal=legal
    )
    assert (verdict.failure, verdict.undecided) == (None, undecided)


@pytest.mark.parametrize(
    ("given", "returned", "judged"),
    [
        ("float64", ["float64"], "float64"),
        ("float64", ["float64", "float32"], "float32"),
        ("float16", ["float32"], "float16"),
        ("int32", ["float32"], "int32"),
    ],
)
def test_only_a_float32_answer_lowers_the_precision_that_is_asked(given, returned, judged):
    outputs = (np.zeros(1, dtype) for dtype in returned)
    assert Trial({}, None, DTYPES[given]).no_finer_than(*outputs).name == judged


def test_only_the_softmax_of_two_zeros_is_exact():
    pairs = softmax(np.array([[[0, 0], [1, 1], [0, 1]]], float), FLOAT32)
    assert (pairs.error == 0).tolist() == [[[True, True], [False, False], [False, False]]]
    assert softmax(np.zeros((1, 2, 3)), FLOAT32).error.all()


@pytest.mark.parametrize(
    ("values", "has"), [([511, 1], True), ([-511, 0.5], False), ([2**-8], True), ([2**-9], False)]
)
def test_bits_are_to_spare_two_places_above_the_last_of_the_largest_number_or_of_1(values, has):
    assert has_bits_to_spare(np.array(values), HALF) == has


def test_smoothing_may_be_added_to_the_divisor_or_to_both_sides_of_a_ratio():
    legal = Terms(np.array([1 / 2]), np.array([1]), divisors=np.array([2])).legal(smoothing=1)
    assert (legal.low, legal.high) == pytest.approx((1 / 3, 2 / 3), rel=1e-5)
