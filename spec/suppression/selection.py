"""The judge of a selection: top-k, greedy suppression, a cap, and the order of what is left.

It checks the answer instead of recomputing it, so every order of tied scores is legal, and so is
either side of a decision that rounding leaves open.
"""

from dataclasses import dataclass
from typing import Literal, Protocol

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
LARGE_ENOUGH = Rule("boxes-are-large-enough", "No kept box has a side below the minimum.")
IN_ORDER = Rule("output-is-in-order", "The output follows the declared order.")


type Pool = Literal["image", "level", "class"]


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
    levels: Array | None = None
    """The pyramid level of each, numbered from 0."""
    inexact: Array | None = None
    """Which boxes came out of a decoder that rounds."""

    def pools(self, per: Pool) -> Array:
        """Equal numbers for candidates that compete in a stage that works on each `per`."""
        chosen = {"image": None, "level": self.levels, "class": self.labels}[per]
        return np.zeros_like(self.labels) if chosen is None else chosen


@dataclass(frozen=True)
class Stages:
    """In this order. None leaves a stage out."""

    top_k: int | None = None
    top_k_per: Pool = "image"
    min_size: float | None = None
    """Both sides must exceed it."""
    iou_threshold: float | None = None
    nms_per: Pool = "class"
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
    top_k = _TopK(candidates, stages)
    allowed, required = top_k.allowed, top_k.required
    for index in kept[~allowed[groups[kept]]][:1]:
        message = f"{words.name(index)} is kept, but is not among {top_k}."
        return words.fail(WITHIN_CAP, message, f"not {words.has(index)}")
    too_small, maybe_small = _small(candidates.boxes, stages.min_size)
    for index in kept[too_small[kept]][:1]:
        message = f"{words.name(index)} is kept, but a side does not exceed {stages.min_size}."
        return words.fail(LARGE_ENOUGH, message, f"not {words.has(index)}")

    accounted = np.zeros(len(labels), bool)
    accounted[kept] = True
    capped = np.zeros(len(labels), bool)
    if stages.cap is not None:
        pools = candidates.pools("class" if stages.cap_per_class else "image")
        for pool in np.unique(pools):
            members = kept[pools[kept] == pool]
            if len(members) > stages.cap:
                message = f"{len(members)} detections are returned, but the cap is {stages.cap}."
                return words.fail(WITHIN_CAP, message)
            if len(members) == stages.cap:
                worst = scores.high[members].min(initial=np.inf)
                capped |= (pools == pool) & (scores.low <= worst) & ~accounted

    undecided = bool((maybe_small & ~too_small & allowed[groups]).any())
    reached = tags(
        a_cap_that_binds=capped.any() or not allowed.all(), a_box_too_small=too_small.any()
    )
    suppression = None
    if stages.iou_threshold is not None:
        suppression = _Suppression(candidates, stages, conventions, words)
        dropped = ~accounted & allowed[groups] & ~too_small
        fast = len(labels) > 2 and dropped.any() and conventions["variant"] == "fast"
        # What a per-class cap removes has already suppressed boxes of other classes.
        unseen = dropped if fast else capped & (stages.cap_per_class and stages.nms_per != "class")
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
            clash &= (required[groups] & alone & ~maybe_small)[pairs.first]
            for a, b in zip(pairs.first[clash][:1], pairs.second[clash][:1], strict=True):
                message = f"{words.name(b)} is kept behind {words.name(a)}, but "
                return words.fail(
                    KEPT_APART, message + suppression.compare(a, b), f"not {words.has(b)}"
                )
        behind = scores.high[pairs.first] < scores.low[pairs.second]
        accounted[pairs.second[~behind]] = True
        undecided |= pairs.undecided
        reached |= tags(
            IoU_on_the_threshold=pairs.on_threshold,
            a_chain_of_overlaps=(pairs.sure & behind).any(),
        )

    explained = np.zeros(len(required), bool)
    explained[groups[accounted | capped | maybe_small]] = True
    missing = np.flatnonzero((required & ~explained)[groups])
    if len(missing):
        index = int(missing[np.argmax(scores.low[missing])])
        if suppression and not capped.any() and len(np.flatnonzero(groups == groups[index])) == 1:
            return suppression.dropped_without_reason(index, kept)
        return words.fail(DROPPED_FOR_A_REASON, f"{words.name(index)} is missing.")
    if stages.top_k is not None:
        taken = required.copy()
        taken[groups[kept]] = True
        if (top_k.count(taken) > stages.top_k).any():
            return words.fail(WITHIN_CAP, f"The output needs more than {top_k}.")
        slots = np.minimum(stages.top_k, top_k.count(candidates.sure))
        if (top_k.count(explained & allowed) < slots).any():
            message = f"Some of {top_k}, tied at the cut, are missing."
            return words.fail(DROPPED_FOR_A_REASON, message)
    return Verdict(undecided=undecided, reached=reached)


class _TopK:
    """Per group: whether it is `allowed` among the k best of its pool, and whether `required`."""

    def __init__(self, candidates: Candidates, stages: Stages) -> None:
        sure, groups, k = candidates.sure, candidates.groups, stages.top_k
        self.stages, self.pools = stages, np.zeros(len(sure), np.int64)
        self.pools[groups] = candidates.pools(stages.top_k_per)
        self.allowed, self.required = np.ones(len(sure), bool), sure.copy()
        if k is None or k >= len(sure):
            return
        low, high = np.full(len(sure), -np.inf), np.full(len(sure), -np.inf)
        np.maximum.at(low, groups, candidates.scores.low)
        np.maximum.at(high, groups, candidates.scores.high)
        for pool in np.flatnonzero(self.count(self.allowed) > k):
            own = self.pools == pool
            surely_better = np.searchsorted(np.sort(-low[own & sure]), -high[own], "left")
            maybe_better = np.searchsorted(np.sort(-high[own]), -low[own], "right") - 1
            self.allowed[own] = surely_better < k
            self.required[own] &= maybe_better < k

    def count(self, chosen: Array) -> Array:
        """How many of the chosen groups each pool has."""
        return np.bincount(self.pools, chosen)

    def __str__(self) -> str:
        per = self.stages.top_k_per
        pool = "" if per == "image" else f" of each {per}"
        return f"the {self.stages.top_k} best candidates{pool}"


def _small(boxes: Bounded, min_size: float | None) -> tuple[Array, Array]:
    """Which boxes are surely too small, and which may be."""
    if min_size is None:
        return (np.zeros(len(boxes.value), bool),) * 2
    sides = (boxes[:, 2:] - boxes[:, :2]).interval(floor=0)
    lower, upper = sorted((min_size, float(boxes.dtype.round(min_size))))
    surely = (sides.high < lower) | (sides.high <= 0)
    return np.asarray(surely.any(axis=1)), np.asarray((sides.low <= upper).any(axis=1))


@dataclass(frozen=True)
class _Suppression:
    candidates: Candidates
    stages: Stages
    conventions: Conventions
    words: Wording

    def overlaps(self, rows: Array) -> Overlaps:
        assert self.stages.iou_threshold is not None
        boxes, inexact = self.candidates.boxes, self.candidates.inexact
        pools, threshold = self.candidates.pools(self.stages.nms_per), self.stages.iou_threshold
        return find_overlaps(boxes, rows, pools, threshold, self.conventions, inexact)

    def compare(self, a: int, b: int) -> str:
        first, second = exact(self.candidates.boxes.value[[a, b]])
        value = iou(first, second, self.conventions["pixel_offset"], empty_pair=None)
        decimal = f" = {float(value):.10g}" if value and value.denominator > 1 else ""
        shown = "0/0" if value is None else f"{value}{decimal}"
        return f"their IoU is {shown} and the threshold is {self.stages.iou_threshold!r}."

    def dropped_without_reason(self, index: int, kept: Array) -> Verdict:
        """Say which box comes closest to being a reason."""
        boxes, scores = self.candidates.boxes, self.candidates.scores
        pools = self.candidates.pools(self.stages.nms_per)
        message = f"{self.words.name(index)} is dropped, but "
        better = kept[scores.high[kept] >= scores.low[index]]
        if len(better):
            columns = boxes[better].columns()
            values = iou(columns, boxes[index].columns(), self.conventions["pixel_offset"]).value
            rival = int(better[np.argmax(values)])
            other = f", of another {self.stages.nms_per}" if pools[rival] != pools[index] else ""
            message += f"no kept box suppresses it. The closest is {self.words.name(rival)}"
            message += f"{other}: {self.compare(rival, index)}"
        else:
            message += "no kept box scores as high."
        if self.stages.cap is not None and self.stages.cap < len(pools):
            return self.words.fail(DROPPED_FOR_A_REASON, message)
        pairs = self.overlaps(np.array([index]))
        reasons = pairs.second[scores.high[pairs.second] >= scores.low[index]]
        if np.isin(kept, np.flatnonzero((boxes.value == boxes.value[index]).all(axis=1))).any():
            # An output without indices cannot say which of two equal boxes it holds.
            return self.words.fail(DROPPED_FOR_A_REASON, message)
        check = " or ".join(self.words.has(other) for other in (index, *reasons))
        return self.words.fail(DROPPED_FOR_A_REASON, message, check)


class Ranked(Protocol):
    @property
    def scores(self) -> Interval: ...

    @property
    def labels(self) -> Array: ...


def judge_order(
    candidates: Ranked, kept: Array, places: Interval, conventions: Conventions, words: Wording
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
