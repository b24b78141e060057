"""DETR's matching cost, and the match that it leads to."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from detspec.reference import losses
from detspec.reference import matching as reference
from detspec.reference.numbers import exp
from detspec.spec.boxes.variants import up_to
from detspec.spec.core.axes import Axis, Conventions
from detspec.spec.core.bounded import SAFETY, Bounded
from detspec.spec.core.domain import Case, Space
from detspec.spec.core.dtypes import FLOATS, Array, Dtype
from detspec.spec.core.fields import Field
from detspec.spec.core.operation import Operation
from detspec.spec.core.outputs import array_of
from detspec.spec.core.source import RandomSource, Source
from detspec.spec.core.verdicts import Rule, Trial, Verdict, judge_values, tags
from detspec.spec.losses import logits as on
from detspec.spec.losses.gradients import widened
from detspec.spec.matching import optimality

CLASS_COST = Axis(
    "class_cost",
    {
        "softmax": "-p, the softmax probability of the object's class",
        "focal": "the focal loss as a positive less that as background, at alpha 0.25 and gamma 2",
    },
)
GIOU_FORM = Axis(
    "giou_form", {"negated": "the overlap costs -GIoU", "one_minus": "the overlap costs 1 - GIoU"}
)

IS_WEIGHTED_SUM = Rule(
    "is-class-distance-and-overlap",
    "Each entry weighs the class cost, the L1 distance and the GIoU, with an eps of at most 1e-6.",
)

_EPS_IN_DIVISORS, _EPS_IN_LOGARITHMS = 1e-6, 1e-8
_WEIGHTS = ((1, 5, 2), (2, 5, 2), (1, 1, 1), (1, 0, 0), (0, 1, 0), (0, 0, 1))


def _log_sigmoid(logits: Array, dtype: Dtype) -> Bounded:
    """Matchers take log(p + eps) of a rounded p. Near 0 that is crude, but never infinite."""
    log_p = losses.log_sigmoid(Bounded.exactly(logits, dtype))
    p, rounding = np.exp(log_p.value), SAFETY * dtype.unit
    above = np.log(p + rounding + _EPS_IN_LOGARITHMS) - log_p.value
    below = log_p.value - np.log(np.maximum(p - rounding, _EPS_IN_LOGARITHMS))
    return widened(log_p, np.maximum(above, below) / SAFETY)


def _class_cost(case: Case, dtype: Dtype, conventions: Conventions) -> Bounded:
    if conventions["class_cost"] == "focal":
        logits = case["logits"][:, case["labels"]]
        cost = reference.focal_class_cost(_log_sigmoid(logits, dtype), _log_sigmoid(-logits, dtype))
        return widened(cost, dtype.unit)
    shifted, lost = on.centred(case["logits"], dtype)
    p = exp(losses.log_softmax(shifted)[:, case["labels"]])
    return widened(-p, dtype.unit + lost * p.value)


def _cost(case: Case, dtype: Dtype, conventions: Conventions, giou_form: str) -> Bounded:
    cost: Bounded = reference.pair_cost(
        _class_cost(case, dtype, conventions),
        Bounded.rows(case["boxes"][:, None], dtype).columns(),
        Bounded.rows(case["target_boxes"][None], dtype).columns(),
        case["weights"],
        giou_form,
        up_to(_EPS_IN_DIVISORS, dtype),
    )
    return cost


def _judge_cost(trial: Trial, conventions: Conventions) -> Verdict:
    case = trial.case
    right = _cost(case, trial.no_finer_than(trial.output), conventions, conventions["giou_form"])
    return judge_values(
        IS_WEIGHTED_SUM,
        trial.output,
        right,
        lambda query, target: f"The cost of query {query} for object {target}",
        resolution=np.maximum(sum(case["weights"]), abs(right.value)) / 2,
        reached=tags(
            a_saturated_logit=(abs(case["logits"][:, case["labels"]]) > 16).any(),
            a_query_on_its_object=(case["boxes"][:, None] == case["target_boxes"]).all(-1).any(),
        ),
    )


def _judge_match(trial: Trial, conventions: Conventions) -> Verdict:
    cost = _cost(trial.case, trial.dtype, conventions, "negated")
    return optimality.judge_pairs(cost.value, cost.interval(), trial.output, trial.dtype)


def _probes(space: Space) -> Iterator[Case]:
    queries, objects, classes = map(space.count, ("queries", "objects", "classes"), (3, 2, 5))
    boxes = np.array([[4, 4, 4, 2], [2, 3, 2, 4], [5, 5, 3, 3], [4, 3, 4, 4]]) / 8
    yield {
        "logits": on.in_range(np.resize([2, -1, 0, 0.5], (queries, classes)), space),
        "boxes": np.resize(boxes, (queries, 4)),
        "labels": np.resize([1, 0], objects) % classes,
        "target_boxes": np.resize(boxes[::-1], (objects, 4)),
        "weights": _WEIGHTS[0],
    }
    # The first query has the higher logit for class 0, and the second the higher softmax.
    yield {
        "logits": on.in_range([[2, 4], [0, -4]], space),
        "boxes": boxes[[0, 0]],
        "labels": [0],
        "target_boxes": boxes[:1],
        "weights": _WEIGHTS[0],
    }


def _box(source: Source) -> list[float]:
    if source.chance(0.3):
        return [source.real(0, 1), source.real(0, 1), source.real(0.02, 1), source.real(0.02, 1)]
    return [source.choice((4, 2, 6, 3, 5, 1, 8)) / 8 for _ in range(4)]


def _build(source: Source, space: Space) -> Case:
    classes = space.count("classes", source.choice((2, 3, 1, 4)))
    objects = on.few(source, space, "objects", lambda s: [s.below(classes), *_box(s)])

    def query(source: Source) -> list[float]:
        box = source.choice(objects)[1:] if objects and source.chance(0.4) else _box(source)
        return [*box, *on.some_logits(source, space, classes, saturated=0.1)]

    queries = np.reshape(on.few(source, space, "queries", query), (-1, 4 + classes))
    targets = np.reshape(objects, (-1, 5))
    return {
        "logits": queries[:, 4:],
        "boxes": queries[:, :4],
        "labels": targets[:, 0],
        "target_boxes": targets[:, 1:],
        "weights": source.choice(_WEIGHTS),
    }


def _build_large(source: RandomSource, space: Space) -> Iterator[Case]:
    rng, names = source.bulk(), ("queries", "objects", "classes")
    for wanted in (
        (100, 7, space["max_classes"]),
        (space["max_queries"], 33, 80),
        (100, space["max_objects"], 3),
    ):
        queries, objects, classes = map(space.count, names, wanted)
        yield {
            "logits": on.many_logits(source, space, queries, classes),
            "boxes": rng.uniform(0.02, 1, (queries, 4)),
            "labels": rng.integers(classes, size=objects),
            "target_boxes": rng.uniform(0.02, 1, (objects, 4)),
            "weights": source.choice(_WEIGHTS[:2]),
        }


def _is_valid(case: Case) -> bool:
    have_area = all((case[name][:, 2:] > 0).all() for name in ("boxes", "target_boxes"))
    return have_area and any(case["weights"]) and on.has_every_class(case)


def _best_match(case: Case, conventions: Conventions) -> Any:
    cost = reference.detr_cost(**case, class_cost=conventions["class_cost"])
    return optimality.optimum(np.array(cost, np.float64).reshape(_shape(case)))


def _shape(case: Case) -> tuple[int, int]:
    return len(case["boxes"]), len(case["labels"])


DETR_COST = Operation(
    name="detr_cost",
    summary="What it costs to give each query each object. Boxes are (cx, cy, w, h) in [0, 1], "
    "and the weights are those of class, L1 and GIoU.",
    formula="cost = -w_class p(label) + w_L1 |box - target| - w_GIoU GIoU(box, target)",
    fields=(
        Field("logits", ("queries", "classes")),
        Field("boxes", ("queries", 4), least=0, most=1),
        Field("labels", ("objects",), "labels", "integer", least=0),
        Field("target_boxes", ("objects", 4), least=0, most=1),
        Field("weights", (3,), type="real", plain=True, least=0, simplest=_WEIGHTS),
    ),
    precondition=_is_valid,
    returns=array_of("a matrix of queries by objects", _shape),
    axes=(CLASS_COST, GIOU_FORM),
    rules=(IS_WEIGHTED_SUM,),
    limits=(
        *on.size_limits("queries", "logits", 0, 1, 900),
        *on.size_limits("objects", "labels", 0, 0, 300),
        *on.size_limits("classes", "logits", 1, 1, 92),
        on.MAX_LOGIT,
    ),
    probes=_probes,
    build=_build,
    build_large=_build_large,
    judge=_judge_cost,
    answer=lambda case, conventions: reference.detr_cost(**case, **conventions),
    hard_cases=("a saturated logit", "a query on its object"),
    dtypes=FLOATS,
)

DETR_MATCH = replace(
    DETR_COST,
    name="detr_match",
    summary="The queries (rows) and objects (columns) that DETR's matcher pairs. "
    "The arguments are those of detr_cost.",
    formula="the assignment of the least total detr_cost",
    returns=optimality.PAIRS,
    axes=(CLASS_COST,),
    rules=(optimality.ONE_TO_ONE, optimality.IS_OPTIMAL),
    judge=_judge_match,
    answer=_best_match,
    hard_cases=optimality.HARD_CASES,
)

OPERATIONS = (DETR_COST, DETR_MATCH)
