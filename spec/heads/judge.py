"""The judge that all heads share: trace each detection to its anchor, then judge the selection."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from detspec.spec.core.axes import Conventions
from detspec.spec.core.bounded import Bounded, Interval
from detspec.spec.core.dtypes import Array
from detspec.spec.core.verdicts import Failure, Rule, Verdict, tags
from detspec.spec.heads.outputs import contains
from detspec.spec.suppression import selection
from detspec.spec.suppression.selection import Candidates, Stages

FROM_THE_INPUT = Rule(
    "detections-come-from-the-input",
    "Each detection is one anchor's decoded box, with that anchor's score for the label.",
)
PASS_THE_FILTER = Rule(
    "detections-pass-the-filter",
    "Each detection passes the score threshold, in a class that its box competes in, only once.",
)
RULES = (
    FROM_THE_INPUT,
    PASS_THE_FILTER,
    selection.DROPPED_FOR_A_REASON,
    selection.WITHIN_CAP,
    selection.IN_ORDER,
)

_MOST_TRACINGS = 32


class Decoded(NamedTuple):
    """One image's anchors."""

    boxes: Bounded
    """Corners (N, 4), or (N, C, 4) where each class has a box of its own."""
    scores: Bounded
    """(N, C). A score without error is exact."""
    levels: Array | None = None
    inexact: Array | None = None
    """Which of `boxes` came out of a decoder that rounds."""
    background: int | None = None
    """A class that is never detected."""
    reported: Bounded | None = None
    """The boxes as they are returned, if a last stage changes them."""
    wanted: Array | None = None
    """A mask of the classes, if the caller asked for only some."""

    def of_boxes(self, anchors: Any, labels: Any) -> tuple[Any, ...]:
        """The index into `boxes` of these (anchor, label) pairs."""
        return (anchors, labels)[: self.boxes.value.ndim - 1]


def judge_images(
    images: Sequence[Decoded],
    tables: Sequence[Array],
    score_threshold: float,
    stages: Stages,
    conventions: Conventions,
) -> Verdict:
    undecided, reached = False, frozenset[str]()
    for number, (decoded, table) in enumerate(zip(images, tables, strict=True)):
        image = _Image(number, decoded, table.astype(np.float64), score_threshold, conventions)
        verdict = image.judge(stages)
        if verdict.failure:
            return verdict
        undecided, reached = undecided or verdict.undecided, reached | verdict.reached
    return Verdict(undecided=undecided, reached=reached)


class _Image:
    """One image's candidates and output. It also words the failures."""

    def __init__(
        self, number: int, decoded: Decoded, table: Array, limit: float, conventions: Conventions
    ) -> None:
        self.number, self.decoded, self.table = number, decoded, table
        self.limit, self.conventions = limit, conventions
        self.boxes = decoded.reported or decoded.boxes
        self.legal_boxes = self.boxes.interval(floor=self.boxes.dtype.tiniest)
        self.legal_scores = decoded.scores.interval()
        self._filter()

    def _filter(self) -> None:
        """Find the (anchor, class) pairs that may pass the score filter."""
        scores, conventions = self.decoded.scores, self.conventions
        ranked = scores.interval(floor=scores.dtype.unit * (scores.error > 0))
        sure, possible, equal = selection.passing(ranked, self.limit, scores.dtype, conventions)
        if self.decoded.background is not None:
            possible[:, self.decoded.background] = False
        several = (np.count_nonzero(possible, axis=1) > 1).any()
        best_only = several and not conventions["multi_label"]
        wanted = True if self.decoded.wanted is None else self.decoded.wanted
        if best_only:
            early = wanted is True or conventions["class_filter"] == "before_best"
            rivals = wanted if early else True
            best = ranked.low.max(axis=1, keepdims=True, where=rivals, initial=-np.inf)
            possible &= rivals & (ranked.high >= best)
            # Of tied best classes, the one that is not wanted may be the one that is taken.
            sure &= (wanted | ~possible).all(axis=1, keepdims=True)
        possible &= wanted
        self.anchors, labels = np.nonzero(possible)
        groups = np.unique(self.anchors, return_inverse=True)[1]
        groups = groups if best_only else np.arange(len(labels))
        passing = np.bincount(groups, sure[self.anchors, labels]) > 0
        levels, inexact = self.decoded.levels, self.decoded.inexact
        own = self.decoded.of_boxes(self.anchors, labels)
        self.candidates = Candidates(
            self.decoded.boxes[own],
            ranked[self.anchors, labels],
            labels,
            groups,
            passing,
            levels=None if levels is None else levels[self.anchors],
            inexact=None if inexact is None else inexact[own],
        )
        self.undecided = not passing.all()
        self.reached = tags(a_score_on_the_threshold=equal.any(), several_passing_classes=several)

    def judge(self, stages: Stages) -> Verdict:
        origins = self._origins(self.anchors, self.candidates.labels, self.table)
        for row, found in enumerate(origins):
            if len(found) == 0:
                return self._untraceable(row)
        choices = [*map(self._interchangeable, origins, self.table)]
        places = Interval(
            np.array([self.anchors[found[0]] for found in origins]),
            np.array([self.anchors[found[-1]] for found in origins]),
        )
        objections = []
        for kept in itertools.islice(self._tracings(choices), _MOST_TRACINGS):
            verdict = self._judge_tracing(kept, places, stages)
            if not verdict.failure:
                undecided = verdict.undecided or self.undecided
                return Verdict(undecided=undecided, reached=verdict.reached | self.reached)
            objections.append((-1 in kept, verdict))
        if math.prod(map(len, choices)) > _MOST_TRACINGS:
            return Verdict(undecided=True)
        # An anchor is blamed for being used twice only if no tracing avoids that.
        return min(objections, key=lambda objection: objection[0])[1]

    def _origins(self, anchors: Array, labels: Array, table: Array) -> list[Array]:
        """For each row of `table`, which of these (anchor, label) pairs it could be."""
        scores = self.legal_scores[anchors, labels]
        boxes = self.legal_boxes[self.decoded.of_boxes(anchors, labels)]
        rows, pairs = np.nonzero((table[:, 5, None] == labels) & scores.holds(table[:, 4, None]))
        fits = boxes[pairs].holds(table[rows, :4]).all(axis=1)
        ends = np.searchsorted(rows[fits], np.arange(len(table) + 1))
        return [pairs[fits][start:end] for start, end in itertools.pairwise(ends)]

    def _interchangeable(self, found: Array, detection: Array) -> list[Array]:
        """Split origins into sets of equal anchors: within a set the choice cannot matter.

        The nearest set comes first, since a failure is worded by the first tracing.
        """
        if len(found) == 1:
            return [found]
        boxes, levels = self.candidates.boxes[found], self.candidates.pools("level")[found]
        scores = self.decoded.scores.value[self.anchors[found]]
        rows = np.column_stack([boxes.value, boxes.error, levels, scores])
        kinds = np.unique(rows, axis=0, return_inverse=True)[1].ravel()
        anchors, labels = self.anchors[found], self.candidates.labels[found]
        corners = self.boxes.value[self.decoded.of_boxes(anchors, labels)]
        own = np.column_stack([corners, self.decoded.scores.value[anchors, labels]])
        nearest = kinds[np.abs(own - detection[:5]).sum(axis=1).argsort()]
        return [found[kinds == kind] for kind in dict.fromkeys(nearest.tolist())]

    def _tracings(self, choices: list[list[Array]]) -> Iterator[list[int]]:
        """Each way to give every row an origin. A row for which none is left gets -1."""
        groups = self.candidates.groups
        for chosen in itertools.product(*choices):
            used: set[int] = set()
            kept = []
            for equals in chosen:
                index = next((i for i in equals.tolist() if groups[i] not in used), -1)
                used.add(groups[index] if index >= 0 else -1)
                kept.append(index)
            yield kept

    def _judge_tracing(self, traced: list[int], places: Interval, stages: Stages) -> Verdict:
        if -1 in traced:
            message = f"{self._row(traced.index(-1))} uses an anchor that is already used."
            return self.fail(PASS_THE_FILTER, message)
        kept = np.array(traced, np.int64)
        verdict = selection.judge_selection(self.candidates, kept, stages, self.conventions, self)
        if verdict.failure:
            return verdict
        return (
            selection.judge_order(self.candidates, kept, places, self.conventions, self) or verdict
        )

    def _untraceable(self, row: int) -> Verdict:
        scores, detection = self.decoded.scores.value, self.table[row]
        anchors, labels = np.indices(scores.shape).reshape(2, -1)
        for pair in self._origins(anchors, labels, detection[None])[0][:1]:
            if labels[pair] == self.decoded.background:
                reason = "is of the background class"
            elif self.decoded.wanted is not None and not self.decoded.wanted[labels[pair]]:
                reason = "is of a class that was not asked for"
            elif scores[anchors[pair], labels[pair]] > self.limit:
                reason = f"is not the best class of anchor {anchors[pair]}"
            else:
                reason = f"does not pass the score threshold {self.limit!r}"
            check = f"not {self._contains([(detection, np.zeros(6))])}"
            return self.fail(PASS_THE_FILTER, f"{self._row(row)} {reason}.", check)
        message = f"{self._row(row)} matches no anchor."
        if scores.size:
            known = 0 <= detection[5] < scores.shape[1]
            label = int(detection[5]) if known else 0
            boxes = self.boxes.value[self.decoded.of_boxes(slice(None), label)]
            distances = np.abs(boxes - detection[:4]).sum(axis=1)
            anchor = int(np.argmin(np.nan_to_num(distances)))
            message += f" The nearest, anchor {anchor}, has the box {_numbers(boxes[anchor])}"
            if known:
                message += f" and scores {scores[anchor, label]:.9g} in that class"
            message += "."
        return self.fail(FROM_THE_INPUT, message)

    def _row(self, row: int) -> str:
        *box, score, label = self.table[row]
        return f"detection {row} (box {_numbers(box)}, score {score:.9g}, class {label:g})"

    def _contains(self, wanted: Sequence[tuple[Array, Array]]) -> str:
        pairs = ", ".join(str((values.tolist(), slack.tolist())) for values, slack in wanted)
        return f"contains(actual[{self.number}], {pairs})"

    def name(self, index: int) -> str:
        return f"anchor {self.anchors[index]} (class {self.candidates.labels[index]})"

    def has(self, *indices: int) -> str:
        wanted = []
        for index in indices:
            anchor, label = self.anchors[index], self.candidates.labels[index]
            own = self.decoded.of_boxes(anchor, label)
            box, score = self.boxes.value[own], self.decoded.scores.value[anchor, label]
            values = np.array([*box, score, label])
            highs = [*self.legal_boxes.high[own], self.legal_scores.high[anchor, label], label]
            wanted.append((values, np.nan_to_num(highs - values)))
        return self._contains(wanted)

    def fail(self, rule: Rule, message: str, check: str | None = None) -> Verdict:
        failure = Failure(rule, f"In image {self.number}, {message[0].lower()}{message[1:]}")
        if check:
            return Verdict(replace(failure, check=check, helpers=(contains,)))
        if not np.isfinite(self.table).all():
            return Verdict(replace(failure, check=f"np.isfinite(actual[{self.number}]).all()"))
        return Verdict(
            replace(failure, check=f"actual[{self.number}].tolist() != {self.table.tolist()}")
        )


def _numbers(values: Sequence[float] | Array) -> str:
    return f"({', '.join(f'{value:.9g}' for value in values)})"
