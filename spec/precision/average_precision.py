"""Mean average precision at one IoU threshold."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from detspec.reference import precision as reference
from detspec.spec.core.axes import UNSPECIFIED, Conventions
from detspec.spec.core.bounded import Bounded
from detspec.spec.core.domain import Case, Space
from detspec.spec.core.fields import Layout
from detspec.spec.core.operation import Operation
from detspec.spec.core.options import BATCHES
from detspec.spec.core.outputs import array_of
from detspec.spec.core.verdicts import Trial, Verdict, judge_values
from detspec.spec.precision import axes, curves, options, scenes, table
from detspec.spec.precision.candidates import Scene
from detspec.spec.precision.curves import FOLLOWS_THE_CURVE, around, legal_areas
from detspec.spec.precision.mistakes import mistakes_of
from detspec.spec.precision.outcomes import Outcomes, TooOpenError


def _cap(conventions: Conventions) -> int | None:
    return None if conventions["max_dets"] == "all" else int(conventions["max_dets"])


def judge(trial: Trial, conventions: Conventions) -> Verdict:
    scene = Scene.of(trial.case, trial.dtype)
    outcomes, counts = Outcomes(scene, conventions), scene.counts()
    terms = max(101, *counts.values()) + len(counts)
    try:
        classes = {}
        for label, objects in counts.items():
            passes = outcomes.passes(label, trial.case["iou_threshold"])
            classes[label] = objects, outcomes.ranks(label, passes, 0, _cap(conventions))
    except TooOpenError:
        anything, best = around((0, 1), terms, scene.dtype), Bounded.exactly(1, scene.dtype)
        return judge_values(
            FOLLOWS_THE_CURVE, trial.output, best, lambda: "The highest possible AP", legal=anything
        )

    areas = [
        [area for ranks in rankings for area in legal_areas(ranks, objects, conventions)]
        for objects, rankings in classes.values()
    ]
    low, high = (sum(map(end, areas)) / len(areas) for end in (min, max))
    perfect = all(rankings == {(True,) * objects} for objects, rankings in classes.values())
    return judge_values(
        FOLLOWS_THE_CURVE,
        trial.output,
        Bounded.exactly(high, scene.dtype),
        lambda: f"{curves.describe(classes)} The mean AP",
        legal=around((low, high), terms, scene.dtype),
        resolution=0.25 if outcomes.by_rounding else np.inf,  # a tie is unspecified, not undecided
        reached=curves.reached(outcomes, perfect),
    )


def _difficult(conventions: Conventions) -> Any:
    return "ignored" if conventions.get("difficult") == "last_resort" else "difficult"


def answer(case: Case, conventions: Conventions) -> Any:
    # Where a wrong variant is declared, the answer is that of the rule that it comes closest to.
    closest: dict[str, Any] = {"trapezoid": "101_points", "no_envelope": "all_points"}
    integration: Any = closest.get(conventions["integration"], conventions["integration"])
    grid = conventions["recall_grid"]
    return reference.average_precision(
        *table.pack(case),
        case["iou_threshold"],
        integration=integration,
        recall_grid="exact" if grid == UNSPECIFIED else grid,
        matching=curves.reference_matching(conventions),
        max_dets=_cap(conventions),
        difficult=_difficult(conventions),
    )


def _curves(case: Case, conventions: Conventions) -> dict[str, list[tuple[float, float]]]:
    matching = curves.reference_matching(conventions)
    classes = reference.groups_by_class(
        *table.pack(case), matching.pixel_offset, difficult=_difficult(conventions)
    )
    settings = case["iou_threshold"], matching, _cap(conventions)
    return curves.plotted({c: reference.ranking(own, *settings) for c, own in classes.items()})


def probes(space: Space) -> Iterator[Case]:
    kinds = scenes.curve_probes, scenes.matching_probes, scenes.cap_probes
    return itertools.chain.from_iterable(kind(space) for kind in kinds)


AVERAGE_PRECISION = Operation(
    name="average_precision",
    summary="The mean over classes of the area under the precision-recall curve.",
    formula="AP = integral over r in [0, 1] of max {precision(k) : recall(k) >= r}",
    fields=(table.BOXES, *table.COLUMNS, *table.IMAGES, table.IOU_THRESHOLD),
    layout=Layout(
        ("predictions", "targets", "iou_threshold"),
        lambda case: (*table.pack(case), case["iou_threshold"]),
        table.unpack,
    ),
    precondition=table.is_scene,
    returns=array_of("a number", lambda case: ()),
    axes=(axes.INTEGRATION, axes.RECALL_GRID, *axes.MATCHING_AXES, axes.MAX_DETS),
    rules=(FOLLOWS_THE_CURVE,),
    limits=(*table.scene_limits(300, 1000), *table.GEOMETRY_LIMITS),
    probes=probes,
    build=scenes.build,
    build_large=scenes.build_large,
    judge=judge,
    answer=answer,
    curves=_curves,
    mistakes=mistakes_of(judge),
    hard_cases=curves.HARD_CASES,
    options=(options.DIFFICULT, options.ISCROWD, options.FLAT_EMPTIES, BATCHES),
)

OPERATIONS = (AVERAGE_PRECISION,)
