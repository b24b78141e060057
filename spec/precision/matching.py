"""Matching the predictions of one image to its objects."""

from typing import Any

import numpy as np

from detspec.reference import precision as reference
from detspec.spec.core.axes import Conventions
from detspec.spec.core.domain import Case, Space
from detspec.spec.core.fields import Layout
from detspec.spec.core.operation import Operation
from detspec.spec.core.outputs import array_of
from detspec.spec.core.source import Source
from detspec.spec.core.verdicts import Failure, Rule, Trial, Verdict
from detspec.spec.precision import axes, curves, scenes, table
from detspec.spec.precision.candidates import Scene
from detspec.spec.precision.outcomes import Outcomes, TooOpenError

TAKES_IN_TURN = Rule(
    "takes-objects-by-falling-score",
    "From the best score down, a prediction is a hit if it takes an object of its class "
    "whose IoU reaches the threshold. Each object is taken once.",
)


def _pack(case: Case) -> tuple[Any, ...]:
    (found,), (target,) = table.pack(_as_scene(case))
    return (*found.values(), *target.values(), case["iou_threshold"])


def _unpack(
    boxes: Any,
    scores: Any,
    labels: Any,
    target_boxes: Any,
    target_labels: Any,
    iou_threshold: float,
) -> Case:
    found = {"boxes": boxes, "scores": scores, "labels": labels}
    target = {"boxes": target_boxes, "labels": target_labels}
    return table.unpack([found], [target], iou_threshold=iou_threshold)


def _as_scene(case: Case) -> Case:
    return case | {"image": np.zeros(len(case["labels"]), np.int64), "images": 1}


def judge(trial: Trial, conventions: Conventions) -> Verdict:
    scene = Scene.of(_as_scene(trial.case), trial.dtype)
    outcomes, actual = Outcomes(scene, conventions), trial.output
    rows = np.flatnonzero(trial.case["is_object"] == 0)
    undecided = False
    for label in scene.predictions:
        own = np.flatnonzero(trial.case["labels"][rows] == label).tolist()
        try:
            matchings = outcomes.matchings(
                label, outcomes.passes(label, trial.case["iou_threshold"])
            )
        except TooOpenError:
            undecided = True
            continue
        legal = sorted([one.hits >> row & 1 for row in rows[own].tolist()] for one in matchings)
        if actual[own].tolist() not in legal:
            hits, claimed = (np.compress(flags, own).tolist() for flags in (legal[-1], actual[own]))
            message = f"Of the predictions of class {label}, the hits are {hits}"
            message += " (or as a tie or rounding allows)" * (len(legal) > 1)
            message += f", but the function says {claimed}."
            return Verdict(Failure(TAKES_IN_TURN, message, f"actual[{own}].tolist() in {legal}"))
        undecided |= outcomes.by_rounding and 2 * np.ptp(legal, axis=0).sum() > len(rows)
    return Verdict(undecided=bool(undecided), reached=curves.reached(outcomes, perfect=False))


def answer(case: Case, conventions: Conventions) -> Any:
    return reference.match_detections(*_pack(case), matching=curves.reference_matching(conventions))


def _one_image(space: Space) -> Space:
    images = {"min_images": 1, "max_images": 1}
    limits = (*table.IMAGE_COUNT_LIMITS, *space.limits)
    return Space(space.dtype, limits, {**space.bounds, **images})


def build(source: Source, space: Space) -> Case:
    case = scenes.build(source, _one_image(space))
    return case | {"is_object": 0 * case["is_object"]} if source.chance(0.05) else case


MATCH_DETECTIONS = Operation(
    name="match_detections",
    summary="Which predictions of one image are hits, by COCO's rule or by VOC's.",
    formula="hit(p) = IoU(p, g) >= t, for the best object g that no better-scored prediction took",
    fields=(table.BOXES, *table.COLUMNS, table.IOU_THRESHOLD),
    layout=Layout(
        ("boxes", "scores", "labels", "target_boxes", "target_labels", "iou_threshold"),
        _pack,
        _unpack,
    ),
    returns=array_of(
        "true or false for each prediction, in their order",
        lambda case: (int(np.count_nonzero(case["is_object"] == 0)),),
    ),
    axes=axes.MATCHING_AXES,
    rules=(TAKES_IN_TURN,),
    limits=(*table.box_count_limits(0, 300, 1000), *table.LABEL_LIMITS, *table.GEOMETRY_LIMITS),
    probes=lambda space: scenes.matching_probes(_one_image(space)),
    build=build,
    build_large=lambda source, space: scenes.build_large(source, _one_image(space)),
    judge=judge,
    answer=answer,
    hard_cases=("a contested object", "tied objects", "an absent class", "an IoU on the threshold"),
)

OPERATIONS = (MATCH_DETECTIONS,)
