"""Pairwise IoU and Dice of binary masks."""

from typing import Any

import numpy as np

from detspec.reference import masks as reference
from detspec.spec.core.axes import UNSPECIFIED, Axis, Conventions
from detspec.spec.core.bounded import SAFETY, Bounded, Interval
from detspec.spec.core.domain import Case, Space
from detspec.spec.core.dtypes import NUMBERS, Array, Dtype
from detspec.spec.core.fields import Field
from detspec.spec.core.operation import Operation
from detspec.spec.core.outputs import array_of
from detspec.spec.core.verdicts import Failure, Rule, Trial, Verdict, judge_values, tags
from detspec.spec.masks import cases


def _effect_of_smoothing(smoothing: float, space: Space) -> str:
    shift = smoothing / (1 + smoothing)
    return f"the score of a one-pixel mask may be off by {shift:.2g}" if smoothing else ""


SMOOTHING = Axis(
    "smoothing",
    {
        0: "nothing is added to the counts",
        1e-6: "up to 1e-6 is added to the divisor, and perhaps to the numerator",
        1e-5: "up to 1e-5 is added to the divisor, and perhaps to the numerator",
    },
    upper_bound=True,
    number=(float, "up to this much is added to the divisor, and perhaps to the numerator"),
    effect=_effect_of_smoothing,
)
AXES = (
    SMOOTHING,
    Axis(
        "both_empty",
        {
            0: "two empty masks score 0",
            1: "two empty masks score 1",
            "nan": "two empty masks score NaN",
            UNSPECIFIED: "two empty masks have no one score",
        },
    ),
    Axis(
        "truth_empty",
        {
            0: "an empty mask scores 0 against one with pixels",
            "nan": "an empty mask of masks2, taken as the truth, scores NaN",
            "nan_rows": "an empty mask of masks1, taken as the truth, scores NaN",
        },
    ),
)

IS_RATIO = Rule("is-the-ratio-of-pixel-counts", "Each entry is the formula's ratio of counts.")
EMPTY_IS_CONSISTENT = Rule(
    "empty-masks-follow-the-convention", "Where a mask has no pixel, the declared value is given."
)


def pixel_counts(masks1: Array, masks2: Array) -> tuple[Array, Array, Array]:
    """|A n B|, |A| and |B|, each as an (N, M) matrix."""
    first, second = (m.reshape(len(m), m.shape[1] * m.shape[2]) for m in (masks1, masks2))
    shared, area1, area2 = np.broadcast_arrays(
        first @ second.T, first.sum(1)[:, None], second.sum(1)
    )
    return shared, area1, area2


def _counted(counts: Array, dtype: Dtype) -> Bounded:
    """A count that the dtype cannot hold is rounded once."""
    return Bounded(counts, dtype.unit * counts * (dtype.real.round(counts) != counts), dtype)


def legal_scores(
    ratio: reference.Ratio, counts: tuple[Array, ...], dtype: Dtype, smoothing: float
) -> tuple[Bounded, Interval]:
    """Each pair's score, and what rounding and smoothing can make of it."""
    numerator, divisor = ratio(*(_counted(count, dtype) for count in counts))
    expected = numerator / divisor
    legal = expected.interval()
    for smoothed in (numerator, numerator + smoothing) if smoothing else ():
        legal |= (smoothed / (divisor + smoothing)).interval()
    return expected, legal


def _by_convention(area1: Array, area2: Array, conventions: Conventions) -> list[tuple[Array, Any]]:
    """The entries that the formula does not decide, with the value that they get."""
    empty1, empty2 = area1 == 0, area2 == 0
    entries = []
    if (both := empty1 & empty2).any():
        entries.append((both, conventions["both_empty"]))
    if (empty1 != empty2).any() and (truth := conventions["truth_empty"]) != 0:
        entries.append(((empty2 if truth == "nan" else empty1) & ~both, "nan"))
    return entries


def _held_to(value: Any, actual: Array, slack: float) -> tuple[Array, str, str]:
    """Which entries have a convention's value, that value in words, and the check of an entry."""
    if value == UNSPECIFIED:  # 0/0 is open, but no score lies outside the range
        outside = abs(actual - 0.5) > 0.5 + slack
        return ~outside, "NaN or from 0 to 1", f"not abs({{}} - 0.5) > {0.5 + slack}"
    if value == "nan":
        return np.isnan(actual), "nan by convention", "np.isnan({})"
    return abs(actual - value) <= slack, f"{value} by convention", f"np.isclose({{}}, {value})"


def _judge(ratio: reference.Ratio, score: str, trial: Trial, conventions: Conventions) -> Verdict:
    actual, dtype = trial.output, trial.no_finer_than(trial.output)
    shared, area1, area2 = counts = pixel_counts(*trial.case.values())
    expected, legal = legal_scores(ratio, counts, dtype, conventions["smoothing"])
    rounded = expected.interval()
    # Only rounding leaves an entry undecided: neither 0/0 nor smoothing does.
    resolution = np.where((rounded.high - rounded.low <= 0.25) | (area1 + area2 == 0), np.inf, 0)

    by_convention = _by_convention(area1, area2, conventions)
    for where, _ in by_convention:
        excused = where & np.isnan(actual)
        legal.low[excused], legal.high[excused] = -np.inf, np.inf
    # If the convention gives the first wrong entry NaN, the standalone test must accept that.
    takes_nan = any(where[~legal.holds(actual)][:1].any() for where, _ in by_convention)

    def name(row: int, column: int) -> str:
        both, first, second = (int(count[row, column]) for count in counts)
        pixels = f"masks1[{row}] and masks2[{column}] have {first} and {second} pixels"
        return f"{pixels}, and share {both}. Their {score}"

    reached = tags(
        identical_masks=((shared > 0) & (2 * shared == area1 + area2)).any(),
        one_empty_mask=((area1 == 0) != (area2 == 0)).any(),
        two_empty_masks=(area1 + area2 == 0).any(),
        an_overlap_past_256_pixels=(shared > 256).any(),
        an_overlap_past_2048_pixels=(shared > 2048).any(),
    )
    verdict = judge_values(
        IS_RATIO,
        actual,
        expected,
        name,
        legal=legal,
        resolution=resolution,
        reached=reached,
        source="np.nan_to_num(actual)" if takes_nan else "actual",
    )
    for where, value in () if verdict.failure else by_convention:
        right, wanted, check = _held_to(value, actual, SAFETY * dtype.unit)
        for row, column in np.argwhere(where & ~right)[:1]:
            message = f"{name(row, column)} is {wanted}, "
            message += f"but the function returned {actual[row, column]}."
            check = check.format(f"float(actual[{row}, {column}])")
            return Verdict(Failure(EMPTY_IS_CONSISTENT, message, check), reached=reached)
    return verdict


def _answer(ratio: reference.Ratio, case: Case, conventions: Conventions) -> Any:
    scores = reference.pairwise(ratio, case["masks1"].tolist(), case["masks2"].tolist(), 0)
    shared, area1, area2 = pixel_counts(*case.values())
    result = np.array(scores, np.float64).reshape(shared.shape)
    for where, value in _by_convention(area1, area2, conventions):
        result[where] = 0 if value == UNSPECIFIED else float(value)
    return result


def _operation(name: str, score: str, formula: str, ratio: reference.Ratio) -> Operation:
    return Operation(
        name=name,
        summary=f"The {score} of every mask of one set with every mask of another.",
        formula=formula,
        fields=(
            Field("masks1", ("rows", "height", "width"), least=0, most=1),
            Field("masks2", ("columns", "height", "width"), least=0, most=1),
        ),
        precondition=cases.is_binary,
        dtypes=("bool", *NUMBERS),
        returns=array_of("an (N, M) matrix", lambda case: tuple(map(len, case.values()))),
        axes=AXES,
        rules=(IS_RATIO, EMPTY_IS_CONSISTENT),
        limits=cases.LIMITS,
        probes=cases.probes,
        build=cases.build,
        build_large=cases.build_large,
        judge=lambda trial, conventions: _judge(ratio, score, trial, conventions),
        answer=lambda case, conventions: _answer(ratio, case, conventions),
        hard_cases=(
            "identical masks",
            "one empty mask",
            "two empty masks",
            "an overlap past 256 pixels",
            "an overlap past 2048 pixels",
        ),
    )


MASK_IOU = _operation("mask_iou", "IoU", "IoU(A, B) = |A n B| / |A u B|", reference.iou_ratio)
DICE = _operation(
    "dice", "Dice score", "Dice(A, B) = 2 |A n B| / (|A| + |B|)", reference.dice_ratio
)

OPERATIONS = (MASK_IOU, DICE)
