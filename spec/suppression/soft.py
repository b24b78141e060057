"""Soft-NMS, with Gaussian and with linear decay."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from detspec.reference import suppression as reference
from detspec.spec.boxes import scenes
from detspec.spec.boxes.limits import box_count_limits, geometry_limits
from detspec.spec.core import fields
from detspec.spec.core.axes import Axis, Conventions
from detspec.spec.core.bounded import Bounded
from detspec.spec.core.domain import Case, Limit, Space
from detspec.spec.core.fields import Field
from detspec.spec.core.operation import Operation
from detspec.spec.core.source import RandomSource, Source
from detspec.spec.core.verdicts import Trial, Verdict
from detspec.spec.suppression import cases
from detspec.spec.suppression.axes import (
    ONE_CLASS_ORDER,
    OVERLAP_AXES,
    SCORE_CMP,
    fixing,
    overlap_of,
)
from detspec.spec.suppression.cases import Item, Scene
from detspec.spec.suppression.replay import PICKS, RULES, judge_replay

FIRST_PICK = Axis(
    "first_pick",
    {
        "filtered": "the best box must pass the score threshold too",
        "unfiltered": "the best box is returned whatever its score",
    },
    deviations=("unfiltered",),
)


def judge_gaussian(trial: Trial, conventions: Conventions) -> Verdict:
    def decay(overlap: Bounded) -> Any:
        sigma = Bounded.rounded(trial.case["sigma"], overlap.dtype)
        return reference.gaussian_decay(overlap, sigma)

    return judge_replay(trial, fixing(conventions, iou_cmp=">"), decay, gate=0)


def judge_linear(trial: Trial, conventions: Conventions) -> Verdict:
    return judge_replay(trial, conventions, reference.linear_decay, trial.case["iou_threshold"])


def _answer(case: Case, conventions: Conventions) -> Any:
    function: Any = reference.soft_nms if "sigma" in case else reference.linear_soft_nms
    indices, scores = function(
        **case, score_cmp=conventions["score_cmp"], overlap=overlap_of(conventions)
    )
    if conventions["output_order"] == "input":
        return sorted(indices), [score for _, score in sorted(zip(indices, scores, strict=True))]
    return indices, scores


def _gated(space: Space) -> Space:
    """Scenes are built around an IoU threshold, which the Gaussian form does not have."""
    limits = {limit.key: limit for limit in (*space.limits, *_GATE)}
    return Space(space.dtype, list(limits.values()), space.bounds)


def _case(scene: Scene, space: Space, gate: float, floor: float, sigma: float = 0.5) -> Case:
    return {
        "boxes": scene.boxes,
        "scores": scene.scores,
        "sigma": cases.nearest(space, "sigma", sigma) if "min_sigma" in space.bounds else None,
        "iou_threshold": gate,
        "score_threshold": cases.nearest(space, "score_threshold", floor),
    }


def probes(space: Space) -> Iterator[Case]:
    probed = list(cases.probe_scenes(_gated(space)))
    yield from (_case(scene, space, gate, 2**-6) for scene, gate in probed)
    place, floor = scenes.plain_placement(space), cases.nearest(space, "score_threshold", 0.25)
    for scores in ((0.75, floor), (0.75, floor + 2**-7), (0.75, floor - 2**-7), (floor / 2,)):
        items = [
            Item(place.of((5 * x, 0, 5 * x + 3, 3)), cases.nearest(space, "score", score))
            for x, score in enumerate(scores)
        ]
        yield _case(cases.scene_of(items, space), space, probed[0][1], floor)


def _sigma(source: Source) -> float:
    return source.choice((0.5, 0.5, 0.25, 1, 0.1, 0.3, 4)) * source.choice((1, 1, 1, 0.7))


def build(source: Source, space: Space) -> Case:
    gate = cases.iou_threshold(source, _gated(space))
    floor = cases.threshold(source, space, "score_threshold", (0.001, 0.05, 2**-6) * 3)
    scene = cases.scene(source, space, gate, 1, pivot=source.choice((0.875, 0.875, floor or 0.5)))
    if space.dtype.bits == 8 and source.chance(0.6):
        # With 8 bits, a few decays in a row leave a score anywhere.
        scene = Scene(*(column[: space.count("boxes", 3)] for column in scene))
    return _case(scene, space, gate, floor, _sigma(source))


def build_large(source: RandomSource, space: Space) -> Iterator[Case]:
    for scene, gate in cases.crowds(source, _gated(space), 1):
        yield _case(scene, space, gate, source.choice((0.001, 0.05, 0.25)), _sigma(source))
    # Scores that decay to far below any usual threshold.
    place, gate = scenes.plain_placement(space), cases.nearest(_gated(space), "iou_threshold", 0.5)
    fading = [Item(place.of((0, 0, 16 - i, 1)), space["max_score"] / 2**i) for i in range(6)]
    yield _case(cases.scene_of(fading, space), space, gate, 0, 0.25)


_GATE = cases.threshold_limits("iou_threshold")
_SCORED = (
    Field("boxes", ("boxes", 4), "corners"),
    Field("scores", ("boxes",), "scores", "real", least=0, most=1),
)
_SIGMA = Field("sigma", type="real", plain=True, least=2**-10, simplest=(0.5, 1.0, 0.25))
_FLOOR = replace(fields.threshold("score_threshold"), simplest=(2**-6, 0.25, 0.5, 0.75))
_LIMITS = (
    *box_count_limits("boxes", most=2000),
    *geometry_limits(lambda case: case["boxes"]),
    *cases.score_limits(2.0**-10, lambda case: case["scores"]),
    *cases.threshold_limits("score_threshold"),
)


def _axes(*without: str) -> tuple[Axis, ...]:
    overlap = (axis for axis in OVERLAP_AXES if axis.name not in without)
    return SCORE_CMP, FIRST_PICK, *overlap, ONE_CLASS_ORDER


SOFT_NMS = Operation(
    name="soft_nms",
    summary="Soft-NMS with Gaussian decay: overlap lowers a score instead of dropping the box.",
    formula="Pick the best box left; multiply the other scores by exp(-IoU^2 / sigma); repeat.",
    fields=(*_SCORED, _SIGMA, _FLOOR),
    returns=PICKS,
    axes=_axes("variant", "iou_cmp"),
    rules=RULES,
    limits=(
        *_LIMITS,
        Limit("min_sigma", 0.05, "the lowest sigma", lambda c: c["sigma"], widest=_SIGMA.least),
        Limit("max_sigma", 4.0, "the highest sigma", lambda c: c["sigma"]),
    ),
    probes=probes,
    build=build,
    build_large=build_large,
    judge=judge_gaussian,
    answer=lambda case, conventions: _answer(case, fixing(conventions, iou_cmp=">")),
    hard_cases=(
        "a score on the threshold",
        "several decays of one box",
        "picks out of the first order",
    ),
)

LINEAR_SOFT_NMS = replace(
    SOFT_NMS,
    name="linear_soft_nms",
    summary="Soft-NMS with linear decay of the boxes that NMS would have dropped.",
    formula="Pick the best box left; where IoU > t, multiply the score by 1 - IoU; repeat.",
    fields=(*_SCORED, fields.threshold("iou_threshold"), _FLOOR),
    axes=_axes("variant"),
    limits=(*_LIMITS, *_GATE),
    judge=judge_linear,
    answer=_answer,
    hard_cases=(*SOFT_NMS.hard_cases, "IoU on the threshold"),
)

OPERATIONS = (SOFT_NMS, LINEAR_SOFT_NMS)
