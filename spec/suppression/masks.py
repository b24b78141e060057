"""Greedy NMS by the IoU of binary masks.

The judge checks the answer instead of recomputing it, so either side of a decision that rounding
leaves open is legal.
"""

from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from detspec.reference.mask_suppression import mask_nms
from detspec.reference.masks import Ratio, dice_ratio, iou_ratio
from detspec.reference.numbers import minimum
from detspec.spec.core import fields
from detspec.spec.core.axes import UNSPECIFIED, Axis, Conventions
from detspec.spec.core.bounded import Interval
from detspec.spec.core.domain import Case
from detspec.spec.core.dtypes import NUMBERS, Array
from detspec.spec.core.fields import Field
from detspec.spec.core.operation import Mistake, Operation
from detspec.spec.core.options import keyword
from detspec.spec.core.outputs import INDICES
from detspec.spec.core.verdicts import Rule, Trial, Verdict, tags
from detspec.spec.masks.cases import is_binary
from detspec.spec.masks.overlap import SMOOTHING, legal_scores, pixel_counts
from detspec.spec.suppression import mask_cases
from detspec.spec.suppression.axes import ONE_CLASS_ORDER, OUTPUT_ORDER, OVERLAP_AXES, TIE
from detspec.spec.suppression.cases import has_ties
from detspec.spec.suppression.nms import ByIndex, in_output_order, labels_of, ranks_of
from detspec.spec.suppression.selection import IN_ORDER, judge_order

VALID_INDICES = Rule("indices-are-valid", "Each index names an input mask, and appears once.")
KEPT_APART = Rule(
    "kept-masks-do-not-overlap", "No two kept masks of one class overlap beyond the threshold."
)
DROPPED_FOR_A_REASON = Rule(
    "dropped-masks-have-a-reason",
    "A mask is dropped only if a kept mask of its class, scored at least as high, overlaps it "
    "beyond the threshold.",
)

# Indices cannot tell one small smoothing from another, so every decision leaves room for this.
_USUAL_SMOOTHING = 1e-5
_OF_BOXES = {axis.name: axis for axis in OVERLAP_AXES}
AXES = (
    _OF_BOXES["iou_cmp"],
    replace(
        SMOOTHING,
        values={value: SMOOTHING.values[value] for value in (0, _USUAL_SMOOTHING)},
        effect=lambda value, _: "an IoU equal to the threshold may go either way" * bool(value),
    ),
    Axis(
        "both_empty",
        {
            0: "empty masks never suppress each other",
            1: "empty masks suppress each other",
            UNSPECIFIED: "empty masks sometimes suppress each other",
        },
    ),
    replace(
        _OF_BOXES["variant"],
        values={
            "greedy": "only kept masks suppress",
            "fast": "masks that were dropped still suppress others",
        },
    ),
)


class _Ranked(NamedTuple):
    scores: Interval
    labels: Array


class _Pairs:
    """(N, N) matrices over the rivals: two different masks of one class."""

    def __init__(self, trial: Trial, conventions: Conventions, ratio: Ratio) -> None:
        masks, labels = trial.case["masks"], labels_of(trial.case)
        self.limit = limit = trial.case["iou_threshold"]
        self.shared, area1, area2 = counts = pixel_counts(masks, masks)
        self.union = area1 + area2 - self.shared
        self.rivals = (labels[:, None] == labels) & ~np.eye(len(masks), dtype=bool)
        smoothing = conventions["smoothing"]
        iou, legal = legal_scores(ratio, counts, trial.dtype, max(smoothing, _USUAL_SMOOTHING))
        self.empty = self.rivals & (self.union == 0)
        counted = self.rivals & ~self.empty
        self.sure, self.possible = counted & (legal.low > limit), counted & (legal.high >= limit)

        # Where the union is a power of two, even a formula that takes its reciprocal is exact.
        exact = (np.frexp(self.union)[0] == 0.5) & (area1 + area2 <= 2**trial.dtype.real.bits)
        self.level = counted & (iou.value == limit) & (exact | (self.shared == 0))
        if self.level.any() and not smoothing:
            self.sure[self.level] = self.possible[self.level] = conventions["iou_cmp"] == ">="
        self.undecided = self.possible & ~self.sure & ~self.level
        if self.empty.any():
            # At a threshold of 0 or 1, NaN does not act as the number that it otherwise mimics.
            self.sure[self.empty] = conventions["both_empty"] == 1 and limit < 1
            self.possible[self.empty] = conventions["both_empty"] != 0 or limit == 0

    def compare(self, a: int, b: int) -> str:
        shared, union = int(self.shared[a, b]), int(self.union[a, b])
        value = f" = {shared / union:.10g}" if Fraction(shared, union or 1).denominator > 1 else ""
        return f"their IoU is {shared}/{union}{value} and the threshold is {self.limit!r}."


def judge(trial: Trial, conventions: Conventions, ratio: Ratio = iou_ratio) -> Verdict:
    scores, words = trial.case["scores"], ByIndex(trial.output, "mask")
    if invalid := words.invalid(VALID_INDICES, len(scores)):
        return invalid
    pairs, ranks = _Pairs(trial, conventions, ratio), ranks_of(scores, conventions)
    kept = np.isin(np.arange(len(scores)), trial.output)
    fast = len(scores) > 2 and not kept.all() and conventions["variant"] == "fast"
    suppressing, ahead = (kept | fast)[:, None], ranks[:, None] > ranks

    for a, b in np.argwhere(pairs.sure & kept[:, None] & kept)[:1]:
        message = f"{words.name(a)} and {words.name(b)} are both kept, but {pairs.compare(a, b)}"
        return words.fail(KEPT_APART, message, f"not {words.has(a, b)}")
    for a, b in np.argwhere(pairs.sure & suppressing & ahead & kept)[:1]:
        message = f"{words.name(b)} is kept behind {words.name(a)}, but {pairs.compare(a, b)}"
        return words.fail(KEPT_APART, message, f"not {words.has(b)}")
    reasons = pairs.possible & ~ahead.T
    for index in np.flatnonzero(~kept & ~(reasons & suppressing).any(axis=0))[:1]:
        message = _why_not(index, kept & (ranks >= ranks[index]), pairs, words)
        check = " or ".join(map(words.has, (index, *np.flatnonzero(reasons[:, index]))))
        return words.fail(DROPPED_FOR_A_REASON, message, check)

    indices, ranked = (
        np.array(trial.output, np.int64),
        _Ranked(Interval(ranks, ranks), labels_of(trial.case)),
    )
    reached = tags(
        IoU_on_the_threshold=(pairs.level & suppressing).any(),
        a_chain_of_overlaps=(pairs.sure & ahead & kept).any(),
        tied_scores=has_ties(scores),
        two_empty_masks=pairs.empty.any(),
        an_overlap_past_256_pixels=(pairs.rivals & (pairs.shared > 256)).any(),
    )
    # An open decision matters only where no other is sure to drop the mask.
    settled = (pairs.sure & suppressing & ~ahead.T).any(axis=0)
    open_masks = (pairs.undecided & suppressing & ~ahead.T).any(axis=0) & ~settled
    disorder = judge_order(ranked, indices, Interval(indices, indices), conventions, words)
    return disorder or Verdict(undecided=bool(open_masks.any()), reached=reached)


def _why_not(index: int, better: Array, pairs: _Pairs, words: ByIndex) -> str:
    """Say which of the `better` masks comes closest to being a reason."""
    message = f"{words.name(index)} is dropped, but no kept mask"
    if not better.any():
        return f"{message} scores as high."
    ious = pairs.shared[index] / np.maximum(pairs.union[index], 1)
    closest = int(np.where(better, ious, -1).argmax())
    named = words.name(closest) + ", of another class" * (not pairs.rivals[closest, index])
    return f"{message} suppresses it. The closest is {named}: {pairs.compare(closest, index)}"


def answer(case: Case, conventions: Conventions) -> Any:
    labels = labels_of(case)
    kept = mask_nms(
        case["masks"].tolist(),
        ranks_of(case["scores"], conventions).tolist(),
        case["iou_threshold"],
        labels=labels.tolist(),
        iou_cmp=conventions["iou_cmp"],
        both_empty=int(conventions["both_empty"] == 1),
    )
    return in_output_order(kept, labels, conventions)


def _filled_to_their_boxes(case: Case) -> Case:
    def spanned(axis: int) -> Array:
        seen = case["masks"].any(axis=axis)
        return np.asarray((seen.cumsum(1) > 0) & (seen[:, ::-1].cumsum(1) > 0)[:, ::-1])

    return {"masks": (spanned(2)[:, :, None] & spanned(1)[:, None]).astype(np.float64)}


def _mistakes() -> Iterator[Mistake]:
    words = "The boxes around the masks are compared, and not their pixels."
    yield Mistake(words, "Count the pixels that the masks share.", _filled_to_their_boxes)
    ratios: dict[str, Ratio] = {
        "The intersection is divided by the area of the smaller mask.": (
            lambda shared, a, b: (shared, minimum(a, b))
        ),
        "The union counts the intersection twice.": lambda shared, a, b: (shared, a + b),
        "The Dice score is taken for the IoU.": dice_ratio,
    }
    for words, ratio in ratios.items():
        fix = "Divide the intersection by area1 + area2 - intersection."
        yield Mistake(words, fix, judge=partial(judge, ratio=ratio))


_LABELS = keyword(
    Field("labels", ("masks",), "labels", "integer", least=0),
    "Each mask's class. Classes never suppress each other.",
    mask_cases.labels,
)


def _by_class(record: Operation) -> Operation:
    return replace(_LABELS.extend(record), axes=(*AXES, OUTPUT_ORDER, TIE))


MASK_NMS = Operation(
    name="mask_nms",
    summary="Greedy non-maximum suppression of binary masks.",
    formula="From the best score down, keep each mask whose IoU with every kept mask is <= t.",
    fields=(
        Field("masks", ("masks", "height", "width"), least=0, most=1),
        Field("scores", ("masks",), "scores", "real"),
        fields.threshold("iou_threshold"),
    ),
    precondition=lambda case: is_binary({"masks": case["masks"]}),
    dtypes=("bool", *NUMBERS),
    returns=replace(INDICES, description="the indices of the kept masks"),
    axes=(*AXES, ONE_CLASS_ORDER, TIE),
    rules=(VALID_INDICES, KEPT_APART, DROPPED_FOR_A_REASON, IN_ORDER),
    limits=mask_cases.LIMITS,
    probes=mask_cases.probes,
    build=mask_cases.build,
    build_large=mask_cases.build_large,
    judge=judge,
    answer=answer,
    hard_cases=(
        "IoU on the threshold",
        "a chain of overlaps",
        "tied scores",
        "two empty masks",
        "an overlap past 256 pixels",
    ),
    mistakes=tuple(_mistakes()),
    options=(replace(_LABELS, extend=_by_class),),
)

OPERATIONS = (MASK_NMS,)
