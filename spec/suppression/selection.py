"""The judge of a selection: top-k, greedy suppression, a cap, and the order of what is left.

It checks the answer instead of recomputing it, so every order of tied scores is legal, and so is
either side of a decision that rounding leaves open.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from detspec.reference.boxes import iou
from detspec.reference.numbers import exact
from detspec.spec.core.axes import UNSPECIFIED, Conventions
from detspec.spec.core.bounded import Bounded, Interval
from detspec.spec.core.dtypes import Array, Dtype
from detspec.spec.core.verdicts import Rule, Verdict, tags
from detspec.spec.suppression.overlaps import Overlaps, find_overlaps

KEPT_APART = Rule(
    "kept-boxes-do-not-overlap", "No two kept boxes of one class overlap beyond the threshold."
)
DROPPED_FOR_A_REASON = Rule(
    "dropped-boxes-have-a-reason",
    "A candidate is dropped only if a kept box of its class, scored at least as high, overlaps "
    "it beyond the threshold, or if a cap is filled with better ones.",
)
WITHIN_CAP = Rule("caps-are-respected", "Nothing is returned from beyond a cap or a top-k.")
IN_ORDER = Rule("output-is-in-order", "The output follows the declared order.")


@dataclass(frozen=True)
class Candidates:
    """What may have passed the score filter."""

    boxes: Bounded
    scores: Interval
    labels: Array
    groups: Array
    """Numbered from 0. Tied best classes of one anchor form a group: only one of them is real."""
    sure: Array
    """Per group, whether it surely passed."""


@dataclass(frozen=True)
class Stages:
    """In this order. None leaves a stage out."""

    top_k: int | None = None
    iou_threshold: float | None = None
    across_classes: bool = False
    cap: int | None = None
    cap_per_class: bool = False


class Wording(Protocol):
    """How messages and standalone tests refer to candidates."""

    def name(self, index: int) -> str: ...

    def has(self, *indices: int) -> str:
        """An expression that is true if the output holds all of these."""

    def fail(self, rule: Rule, message: str, check: str | None = None) -> Verdict:
        """With no `check`, the test asserts only that this very output is not given."""


def passing(
    scores: Interval, threshold: float, dtype: Dtype, conventions: Conventions
) -> tuple[Array, Array, Array]:
    """Which scores surely pass, which may pass, and which equal the threshold exactly."""
    # A decimal threshold may be compared as it is, or after rounding to the dtype.
    lower, upper = sorted((threshold, float(dtype.round(threshold))))
    sure, possible = scores.low > upper, scores.high >= lower
    equal = (scores.low == upper) & (scores.high == lower)
    if equal.any():
        sure[equal] = possible[equal] = conventions["score_cmp"] == ">="
    return sure, possible, equal


def judge_selection(
    candidates: Candidates, kept: Array, stages: Stages, conventions: Conventions, words: Wording
) -> Verdict:
    """`kept` numbers distinct candidates of distinct groups."""
    scores, labels, groups = candidates.scores, candidates.labels, candidates.groups
    allowed, required = _top_k(candidates, stages.top_k)
    for index in kept[~allowed[groups[kept]]][:1]:
        message = f"{words.name(index)} is kept, but is not among the {stages.top_k} best."
        return words.fail(WITHIN_CAP, message, f"not {words.has(index)}")

    accounted = np.zeros(len(labels), bool)
    accounted[kept] = True
    capped = np.zeros(len(labels), bool)
    if stages.cap is not None:
        pools = labels if stages.cap_per_class else np.zeros_like(labels)
        for pool in np.unique(pools):
            members = kept[pools[kept] == pool]
            if len(members) > stages.cap:
                message = f"{len(members)} detections are returned, but the cap is {stages.cap}."
                return words.fail(WITHIN_CAP, message)
            if len(members) == stages.cap:
                worst = scores.high[members].min(initial=np.inf)
                capped |= (pools == pool) & (scores.low <= worst) & ~accounted

    undecided, reached = False, tags(a_cap_that_binds=capped.any() or not allowed.all())
    suppression = None
    if stages.iou_threshold is not None:
        suppression = _Suppression(candidates, stages, conventions, words)
        dropped = ~accounted & allowed[groups]
        fast = len(labels) > 2 and dropped.any() and conventions["variant"] == "fast"
        # What a per-class cap removes has already suppressed boxes of other classes.
        unseen = dropped if fast else capped & (stages.cap_per_class and stages.across_classes)
        pairs = suppression.overlaps(np.flatnonzero(accounted | unseen))
        clash = pairs.sure & accounted[pairs.first] & accounted[pairs.second]
        for a, b in zip(pairs.first[clash][:1], pairs.second[clash][:1], strict=True):
            message = f"{words.name(a)} and {words.name(b)} are both kept, but "
            return words.fail(
                KEPT_APART, message + suppression.compare(a, b), f"not {words.has(a, b)}"
            )
        ahead = scores.low[pairs.first] > scores.high[pairs.second]
        if fast:
            alone = np.bincount(groups)[groups] == 1
            clash = pairs.sure & ahead & accounted[pairs.second]
            clash &= (required[groups] & alone)[pairs.first]
            for a, b in zip(pairs.first[clash][:1], pairs.second[clash][:1], strict=True):
                message = f"{words.name(b)} is kept behind {words.name(a)}, but "
                return words.fail(
                    KEPT_APART, message + suppression.compare(a, b), f"not {words.has(b)}"
                )
        behind = scores.high[pairs.first] < scores.low[pairs.second]
        accounted[pairs.second[~behind]] = True
        undecided = pairs.undecided
        reached |= tags(
            IoU_on_the_threshold=pairs.on_threshold,
            a_chain_of_overlaps=(pairs.sure & behind).any(),
        )

    explained = np.zeros(len(required), bool)
    explained[groups[accounted | capped]] = True
    missing = np.flatnonzero((required & ~explained)[groups])
    if len(missing):
        index = int(missing[np.argmax(scores.low[missing])])
        if suppression and not capped.any() and len(np.flatnonzero(groups == groups[index])) == 1:
            return suppression.dropped_without_reason(index, kept)
        return words.fail(DROPPED_FOR_A_REASON, f"{words.name(index)} is missing.")
    if stages.top_k is not None:
        taken = required.copy()
        taken[groups[kept]] = True
        if np.count_nonzero(taken) > stages.top_k:
            message = f"The output needs more than the {stages.top_k} best candidates."
            return words.fail(WITHIN_CAP, message)
        if np.count_nonzero(explained & allowed) < min(stages.top_k, candidates.sure.sum()):
            message = f"Some of the {stages.top_k} best candidates, tied at the cut, are missing."
            return words.fail(DROPPED_FOR_A_REASON, message)
    return Verdict(undecided=undecided, reached=reached)


def _top_k(candidates: Candidates, k: int | None) -> tuple[Array, Array]:
    """Per group: whether it may be among the k best, and whether it must be."""
    count = len(candidates.sure)
    if k is None or k >= count:
        return np.ones(count, bool), candidates.sure
    low, high = np.full(count, -np.inf), np.full(count, -np.inf)
    np.maximum.at(low, candidates.groups, candidates.scores.low)
    np.maximum.at(high, candidates.groups, candidates.scores.high)
    surely_better = np.searchsorted(np.sort(-low[candidates.sure]), -high, "left")
    maybe_better = np.searchsorted(np.sort(-high), -low, "right") - 1
    return surely_better < k, candidates.sure & (maybe_better < k)


@dataclass(frozen=True)
class _Suppression:
    candidates: Candidates
    stages: Stages
    conventions: Conventions
    words: Wording

    def overlaps(self, rows: Array) -> Overlaps:
        assert self.stages.iou_threshold is not None
        labels = self.candidates.labels * (not self.stages.across_classes)
        boxes = self.candidates.boxes
        return find_overlaps(boxes, rows, labels, self.stages.iou_threshold, self.conventions)

    def compare(self, a: int, b: int) -> str:
        first, second = exact(self.candidates.boxes.value[[a, b]])
        value = iou(first, second, self.conventions["pixel_offset"], empty_pair=None)
        decimal = f" = {float(value):.10g}" if value and value.denominator > 1 else ""
        shown = "0/0" if value is None else f"{value}{decimal}"
        return f"their IoU is {shown} and the threshold is {self.stages.iou_threshold!r}."

    def dropped_without_reason(self, index: int, kept: Array) -> Verdict:
        """Say which box comes closest to being a reason."""
        boxes, scores, labels = (
            self.candidates.boxes,
            self.candidates.scores,
            self.candidates.labels,
        )
        message = f"{self.words.name(index)} is dropped, but "
        better = kept[scores.high[kept] >= scores.low[index]]
        if len(better):
            columns = boxes[better].columns()
            values = iou(columns, boxes[index].columns(), self.conventions["pixel_offset"]).value
            rival = int(better[np.argmax(values)])
            other = labels[rival] != labels[index] and not self.stages.across_classes
            message += f"no kept box suppresses it. The closest is {self.words.name(rival)}"
            message += f"{', of another class' if other else ''}: {self.compare(rival, index)}"
        else:
            message += "no kept box scores as high."
        if self.stages.cap is not None and self.stages.cap < len(labels):
            return self.words.fail(DROPPED_FOR_A_REASON, message)
        pairs = self.overlaps(np.array([index]))
        reasons = pairs.second[scores.high[pairs.second] >= scores.low[index]]
        if np.isin(kept, np.flatnonzero((boxes.value == boxes.value[index]).all(axis=1))).any():
            # An output without indices cannot say which of two equal boxes it holds.
            return self.words.fail(DROPPED_FOR_A_REASON, message)
        check = " or ".join(self.words.has(other) for other in (index, *reasons))
        return self.words.fail(DROPPED_FOR_A_REASON, message, check)


def judge_order(
    candidates: Candidates, kept: Array, places: Interval, conventions: Conventions, words: Wording
) -> Verdict | None:
    """A failure if neighbours are the wrong way round. `places` bounds each one's input index."""
    if len(kept) < 2 or (order := conventions["output_order"]) == UNSPECIFIED:
        return None
    scores, labels = candidates.scores[kept], candidates.labels[kept]
    rising = scores.high[:-1] < scores.low[1:]
    wrong = {
        "score": rising,
        "input": places.low[:-1] > places.high[1:],
        "class": (labels[:-1] > labels[1:]) | (rising & (labels[:-1] == labels[1:])),
    }[order]
    for position in np.flatnonzero(wrong)[:1]:
        first, second = map(words.name, kept[position : position + 2])
        return words.fail(IN_ORDER, f"{first} comes before {second}, which is not {order} order.")
    return None
