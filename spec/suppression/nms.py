"""Greedy NMS, within one class and class by class."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from detspec.reference import suppression as reference
from detspec.spec.boxes.limits import box_count_limits, geometry_limits
from detspec.spec.core import fields
from detspec.spec.core.axes import UNSPECIFIED, Conventions
from detspec.spec.core.bounded import Bounded, Interval
from detspec.spec.core.domain import Case, Limit, Space
from detspec.spec.core.dtypes import Array
from detspec.spec.core.fields import Field
from detspec.spec.core.operation import Operation
from detspec.spec.core.outputs import INDICES
from detspec.spec.core.source import RandomSource, Source
from detspec.spec.core.verdicts import Failure, Rule, Trial, Verdict, tags
from detspec.spec.suppression import cases, clear_cut, mistakes, selection
from detspec.spec.suppression.axes import (
    ONE_CLASS_ORDER,
    OUTPUT_ORDER,
    OVERLAP_AXES,
    TIE,
    overlap_of,
)

VALID_INDICES = Rule("indices-are-valid", "Each index names an input box, and appears once.")


@dataclass(frozen=True)
class ByIndex:
    output: list[int]
    noun: str = "box"

    def name(self, index: int) -> str:
        return f"{self.noun} {index}"

    def has(self, *indices: int) -> str:
        tests = " and ".join(f"{index} in actual" for index in indices)
        return f"({tests})" if len(indices) > 1 else tests

    def fail(self, rule: Rule, message: str, check: str | None = None) -> Verdict:
        sentence = message[0].upper() + message[1:]
        return Verdict(Failure(rule, sentence, check or f"actual != {self.output}"))

    def invalid(self, rule: Rule, count: int) -> Verdict | None:
        if len({index for index in self.output if 0 <= index < count}) == len(self.output):
            return None
        message = f"The output repeats an index, or has one that none of the {count} inputs has."
        return self.fail(rule, message, f"len(set(actual) & set(range({count}))) == len(actual)")


def labels_of(case: Case) -> Array:
    return np.asarray(case.get("labels", np.zeros(len(case["scores"]), np.int64)))


def ranks_of(scores: Array, conventions: Conventions) -> Array:
    """Numbers in the order of the scores, with ties broken if the convention breaks them."""
    if not cases.has_ties(scores) or conventions["tie"] == UNSPECIFIED:
        return scores
    sign = -1 if conventions["tie"] == "lowest_index" else 1
    return np.lexsort((sign * np.arange(len(scores)), scores)).argsort()


def judge(trial: Trial, conventions: Conventions, *, shortcut: bool = True) -> Verdict:
    case, words, count = trial.case, ByIndex(trial.output), len(trial.case["scores"])
    if invalid := words.invalid(VALID_INDICES, count):
        return invalid
    ranks, labels, verdict = ranks_of(case["scores"], conventions), labels_of(case), None
    if shortcut and count <= clear_cut.MOST_BOXES:
        scene = case["boxes"].tolist(), ranks.tolist(), labels.tolist(), case["iou_threshold"]
        verdict = clear_cut.accept(*scene, trial.output, trial.dtype, conventions)
    verdict = verdict or _judge_in_full(trial, ranks, labels, conventions)
    if verdict.failure or not cases.has_ties(case["scores"]):
        return verdict
    return Verdict(None, verdict.undecided, verdict.reached | tags(tied_scores=True))


def _judge_in_full(trial: Trial, ranks: Array, labels: Array, conventions: Conventions) -> Verdict:
    kept, words = np.array(trial.output, np.int64), ByIndex(trial.output)
    candidates = selection.Candidates(
        Bounded.rows(trial.case["boxes"], trial.dtype),
        Interval(ranks, ranks),
        labels,
        groups=np.arange(len(labels)),
        sure=np.ones(len(labels), bool),
    )
    stages = selection.Stages(iou_threshold=trial.case["iou_threshold"])
    verdict = selection.judge_selection(candidates, kept, stages, conventions, words)
    if verdict.failure:
        return verdict
    places = Interval(kept, kept)
    return selection.judge_order(candidates, kept, places, conventions, words) or verdict


def answer(case: Case, conventions: Conventions) -> Any:
    ranks, labels = ranks_of(case["scores"], conventions), labels_of(case)
    kept = reference.batched_nms(
        case["boxes"],
        ranks.tolist(),
        labels.tolist(),
        case["iou_threshold"],
        overlap=overlap_of(conventions),
    )
    return in_output_order(kept, labels, conventions)


def in_output_order(kept: list[int], labels: Array, conventions: Conventions) -> list[int]:
    order = conventions["output_order"]
    return sorted(kept, key=lambda index: {"input": index, "class": labels[index]}.get(order, 0))


def _case(scene: cases.Scene, iou_threshold: float) -> Case:
    return {**scene._asdict(), "iou_threshold": iou_threshold}


def _classes(space: Space) -> int:
    return int(space.bounds.get("max_classes", 1))


def probes(space: Space) -> Iterator[Case]:
    probed = [_case(*probe) for probe in cases.probe_scenes(space)]
    yield from probed
    yield _case(cases.scene_of([], space), probed[0]["iou_threshold"])
    if _classes(space) > 1:
        # The first probe again, in classes that run against its scores.
        yield probed[0] | {"labels": np.resize([0, 1, 0, 0, 1], len(probed[0]["labels"]))}


def build(source: Source, space: Space) -> Case:
    iou_threshold = cases.iou_threshold(source, space)
    classes = min(_classes(space), source.choice((3, 80, _classes(space))))
    return _case(cases.scene(source, space, iou_threshold, classes), iou_threshold)


def build_large(source: RandomSource, space: Space) -> Iterator[Case]:
    yield from (_case(*crowd) for crowd in cases.crowds(source, space, _classes(space)))
    if _classes(space) > 1 and (low := space["min_coordinate"]) < 0:
        # The low end of the coordinates, where an offset of max + 1 no longer parts the classes.
        twins = [cases.Item((low, low, 0, 0), 0.75 - label / 8, label) for label in (0, 1)]
        yield _case(cases.scene_of(twins, space), cases.nearest(space, "iou_threshold", 0.5))


_BOXES = Field("boxes", ("boxes", 4), "corners")
_SCORES = Field("scores", ("boxes",), "scores", "real")
_LABELS = Field("labels", ("boxes",), "labels", "integer", least=0)

NMS = Operation(
    name="nms",
    summary="Greedy non-maximum suppression.",
    formula="From the best score down, keep each box whose IoU with every kept box is <= t.",
    fields=(_BOXES, _SCORES, fields.threshold("iou_threshold")),
    returns=INDICES,
    axes=(*OVERLAP_AXES, ONE_CLASS_ORDER, TIE),
    rules=(
        VALID_INDICES,
        selection.KEPT_APART,
        selection.DROPPED_FOR_A_REASON,
        selection.IN_ORDER,
    ),
    limits=(
        *box_count_limits("boxes"),
        *geometry_limits(lambda case: case["boxes"]),
        # What reaches NMS has passed a score filter, so 0 is left out.
        *cases.score_limits(2.0**-10, lambda case: case["scores"]),
        *cases.threshold_limits("iou_threshold"),
    ),
    probes=probes,
    build=build,
    build_large=build_large,
    judge=judge,
    answer=answer,
    hard_cases=("IoU on the threshold", "a chain of overlaps", "tied scores"),
    mistakes=tuple(mistakes.mistakes()),
)

BATCHED_NMS = replace(
    NMS,
    name="batched_nms",
    summary="Greedy non-maximum suppression in which classes never suppress each other.",
    formula="nms on the boxes of each label, with the results merged.",
    fields=(_BOXES, _SCORES, _LABELS, fields.threshold("iou_threshold")),
    axes=(*OVERLAP_AXES, OUTPUT_ORDER, TIE),
    mistakes=(*NMS.mistakes, *mistakes.class_mistakes()),
    limits=(
        *NMS.limits,
        Limit(
            "max_classes",
            1203,
            "one more than the highest label",
            lambda case: case["labels"].max(initial=0) + 1,
            narrower=(80, 1),
            widest=10**6,
        ),
    ),
)

OPERATIONS = (NMS, BATCHED_NMS)
