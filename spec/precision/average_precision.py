"""Mean average precision at one IoU threshold."""

from typing import Any

import numpy as np

from detspec.reference import precision as reference
from detspec.spec.core.axes import UNSPECIFIED, Conventions
from detspec.spec.core.bounded import Bounded, Interval
from detspec.spec.core.domain import Case
from detspec.spec.core.dtypes import FLOAT32, Dtype
from detspec.spec.core.operation import Operation
from detspec.spec.core.outputs import array_of
from detspec.spec.core.verdicts import Rule, Trial, Verdict, judge_values, tags
from detspec.spec.precision import scenes, table
from detspec.spec.precision.axes import AXES
from detspec.spec.precision.curves import legal_areas
from detspec.spec.precision.outcomes import Outcomes, Ranks, TooOpenError

FOLLOWS_THE_CURVE = Rule(
    "follows-the-precision-recall-curve",
    "The result is the area under each class's precision envelope, "
    "averaged over the classes that have an object.",
)

_MOST_CLASSES_SHOWN, _MOST_RANKS_SHOWN = 3, 12


def _around(value: float, terms: int, dtype: Dtype) -> Interval:
    """Ratios of counts, summed in float32 and perhaps rounded to a coarser dtype."""
    summed = Bounded.rounded(np.full(terms, value / terms), FLOAT32).total()[0]
    return summed.interval() | Bounded.rounded(np.asarray(value), dtype).interval(0)


def _describe(classes: dict[int, tuple[int, set[Ranks]]]) -> str:
    def one(label: int, objects: int, rankings: set[Ranks]) -> str:
        ranks = max(rankings)
        words = ["hit" if hit else "miss" for hit in ranks[:_MOST_RANKS_SHOWN]]
        listed = ", ".join(words + ["..."] * (len(ranks) > len(words))) or "none"
        counted = f"{objects} object{'s' * (objects > 1)}"
        return f"Class {label} has {counted}, and its predictions by falling score are: {listed}."

    shown = list(classes.items())[:_MOST_CLASSES_SHOWN]
    return " ".join(one(label, *ranked) for label, ranked in shown)


def judge(trial: Trial, conventions: Conventions) -> Verdict:
    case = trial.case
    labels, counts = np.unique(case["labels"][case["is_object"] == 1], return_counts=True)
    terms = max(101, counts.max()) + len(labels)
    dtype = table.working_dtype(trial.dtype)
    try:
        outcomes = Outcomes(case, dtype, conventions)
        classes = {
            label: (objects, outcomes.ranks(label))
            for label, objects in zip(labels.tolist(), counts.tolist(), strict=True)
        }
    except TooOpenError:
        anything = _around(0, terms, dtype) | _around(1, terms, dtype)
        best = Bounded.exactly(1, dtype)
        return judge_values(
            FOLLOWS_THE_CURVE, trial.output, best, lambda: "The highest possible AP", legal=anything
        )

    areas = [
        [area for ranks in rankings for area in legal_areas(ranks, objects, conventions)]
        for objects, rankings in classes.values()
    ]
    low, high = (sum(map(end, areas)) / len(areas) for end in (min, max))
    reached = tags(
        a_perfect_detector=all(
            rankings == {(True,) * objects} for objects, rankings in classes.values()
        ),
        an_empty_image=table.has_empty_image(case),
        an_absent_class=table.has_absent_class(case),
        a_contested_object=outcomes.contested,
        tied_objects=outcomes.tied_objects,
        tied_scores=outcomes.tied_scores,
        an_IoU_on_the_threshold=outcomes.on_threshold,
    )
    return judge_values(
        FOLLOWS_THE_CURVE,
        trial.output,
        Bounded.exactly(high, dtype),
        lambda: f"{_describe(classes)} The mean AP",
        legal=_around(low, terms, dtype) | _around(high, terms, dtype),
        resolution=0.25 if outcomes.by_rounding else np.inf,  # a tie is unspecified, not undecided
        reached=reached,
    )


def answer(case: Case, conventions: Conventions) -> Any:
    grid, tie, cap = (conventions[axis] for axis in ("recall_grid", "gt_tie", "max_dets"))
    # Where a wrong variant is declared, the answer is that of the rule that it comes closest to.
    closest: dict[str, Any] = {"trapezoid": "101_points", "no_envelope": "all_points"}
    integration: Any = closest.get(conventions["integration"], conventions["integration"])
    return reference.average_precision(
        *table.pack(case),
        integration=integration,
        recall_grid="exact" if grid == UNSPECIFIED else grid,
        matching=reference.Matching(
            conventions["match"],
            conventions["iou_cmp"],
            conventions["pixel_offset"],
            "last" if tie == UNSPECIFIED else tie,
        ),
        max_dets=None if cap == "all" else cap,
    )


AVERAGE_PRECISION = Operation(
    name="average_precision",
    summary="The mean over classes of the area under the precision-recall curve.",
    formula="AP = integral over r in [0, 1] of max {precision(k) : recall(k) >= r}",
    fields=table.FIELDS,
    layout=table.LAYOUT,
    precondition=table.is_scene,
    returns=array_of("a number", lambda case: ()),
    axes=AXES,
    rules=(FOLLOWS_THE_CURVE,),
    limits=table.LIMITS,
    probes=scenes.probes,
    build=scenes.build,
    build_large=scenes.build_large,
    judge=judge,
    answer=answer,
    hard_cases=(
        "a perfect detector",
        "an empty image",
        "an absent class",
        "a contested object",
        "tied objects",
        "tied scores",
        "an IoU on the threshold",
    ),
)

OPERATIONS = (AVERAGE_PRECISION,)
