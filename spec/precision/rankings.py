"""From a ranking of hits and misses to the precision-recall curve, and on to its envelope."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from detspec.reference import precision as reference
from detspec.reference.numbers import exact
from detspec.spec.boxes.iou import EPS
from detspec.spec.core.axes import Conventions
from detspec.spec.core.bounded import Bounded
from detspec.spec.core.domain import Case, Space, count_limits
from detspec.spec.core.dtypes import FLOATS
from detspec.spec.core.fields import Field, integer
from detspec.spec.core.operation import Operation
from detspec.spec.core.outputs import array_of
from detspec.spec.core.source import RandomSource, Source
from detspec.spec.core.verdicts import Rule, Trial, Verdict, judge_values, tags
from detspec.spec.precision import curves
from detspec.spec.precision.table import working_dtype

DIVIDES_THE_HITS = Rule(
    "divides-the-hits-so-far",
    "After k predictions, precision is the hits so far over k, and recall those over the objects.",
)
IS_BEST_FROM_HERE = Rule(
    "is-the-best-precision-from-here-on", "Each entry is the best at its rank or at a later one."
)
_EPS = replace(
    EPS,
    values={value: text.replace("union", "divisors") for value, text in EPS.values.items()},
    number=(float, "up to this much is added to the divisors"),
    effect=None,
)


def judge_curve(trial: Trial, conventions: Conventions) -> Verdict:
    hits, objects = trial.case["hits"], trial.case["objects"]
    dtype = working_dtype(trial.dtype)
    counts = np.stack([np.arange(1, len(hits) + 1), np.full(len(hits), objects)])
    found, divisors = (
        Bounded(whole, np.abs(dtype.round(whole) - whole), dtype)
        for whole in (np.cumsum(hits), counts)
    )
    expected = found / divisors
    return judge_values(
        DIVIDES_THE_HITS,
        trial.output,
        expected,
        lambda row, rank: f"The {('precision', 'recall')[row]} after {rank + 1} predictions",
        legal=expected.interval() | (found / (divisors + conventions["eps"])).interval(),
        reached=tags(
            no_prediction=len(hits) == 0,
            a_miss_before_a_hit=(np.diff(hits) > 0).any(),
            a_missed_object=hits.sum() < objects,
        ),
    )


def judge_envelope(trial: Trial, conventions: Conventions) -> Verdict:
    precisions = trial.case["precisions"]
    envelope = curves.envelope(precisions)
    return judge_values(
        IS_BEST_FROM_HERE,
        trial.output,
        Bounded.exactly(envelope, trial.no_finer_than(trial.output)),
        lambda rank: f"The best of precisions[{rank}:]",
        reached=tags(no_prediction=len(precisions) == 0, a_dip=(envelope > precisions).any()),
    )


def _ranking(hits: Any, missed: int, space: Space) -> Case:
    """For both operations: the hits, and the precisions that they give."""
    hits = np.resize(np.asarray(hits, bool), space.count("predictions", len(hits)))
    precisions = np.cumsum(hits) / np.arange(1, len(hits) + 1)
    return {"hits": hits, "objects": max(hits.sum() + missed, 1), "precisions": precisions}


def probes(space: Space) -> Iterator[Case]:
    yield _ranking([1, 0, 0, 1, 1], 1, space)
    yield _ranking([1], 0, space)  # an eps shows most on a divisor of 1


def build(source: Source, space: Space) -> Case:
    hits = source.several(lambda source: source.below(2), 0, 12, more=0.85)
    return _ranking(hits, source.choice((0, 1, 5)), space)


def build_large(source: RandomSource, space: Space) -> Iterator[Case]:
    for count in space.large_counts("predictions"):
        hits = source.bulk().random(count) < np.linspace(1, 0.3, count)
        yield _ranking(hits, source.below(count + 1), space)
        yield _ranking(hits[::-1], 0, space)  # the best precision comes last


PRECISION_RECALL_CURVE = Operation(
    name="precision_recall_curve",
    summary="Precision and recall after each prediction of one class, from the best score down.",
    formula="precision(k) = hits(k) / k; recall(k) = hits(k) / objects",
    fields=(Field("hits", ("predictions",), least=0, most=1), integer("objects", 1)),
    precondition=lambda case: (
        (case["hits"] % 1 == 0).all() and case["hits"].sum() <= case["objects"]
    ),
    returns=array_of("(precisions, recalls), each (N,)", lambda case: (2, len(case["hits"]))),
    dtypes=("bool", "uint8", "int64", *FLOATS),
    axes=(_EPS,),
    rules=(DIVIDES_THE_HITS,),
    limits=count_limits("predictions", lambda case: [len(case["hits"])], 0, 5000),
    probes=probes,
    build=build,
    build_large=build_large,
    judge=judge_curve,
    answer=lambda case, conventions: reference.precision_recall_curve(
        case["hits"], case["objects"]
    ),
    hard_cases=("no prediction", "a miss before a hit", "a missed object"),
)
PRECISION_ENVELOPE = Operation(
    name="precision_envelope",
    summary="The precision curve with its dips filled in.",
    formula="envelope(k) = max {precision(j) : j >= k}",
    fields=(Field("precisions", ("predictions",), least=0, most=1),),
    returns=array_of("an (N,) vector", lambda case: case["precisions"].shape),
    dtypes=FLOATS,
    rules=(IS_BEST_FROM_HERE,),
    limits=count_limits("predictions", lambda case: [len(case["precisions"])], 0, 5000),
    probes=probes,
    build=build,
    build_large=build_large,
    judge=judge_envelope,
    answer=lambda case, conventions: reference.precision_envelope(exact(case["precisions"])),
    hard_cases=("no prediction", "a dip"),
)

OPERATIONS = (PRECISION_RECALL_CURVE, PRECISION_ENVELOPE)
