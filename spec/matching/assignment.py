"""Optimal assignment of a cost matrix, as it stands or padded with "no object"."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from detspec.reference.matching import NO_OBJECT
from detspec.spec.core.axes import Conventions
from detspec.spec.core.bounded import Bounded, Interval
from detspec.spec.core.domain import Case, Limit, Space
from detspec.spec.core.dtypes import Array
from detspec.spec.core.fields import Field
from detspec.spec.core.operation import Operation
from detspec.spec.core.outputs import Returns, read_indices
from detspec.spec.core.source import RandomSource, Source
from detspec.spec.core.verdicts import Failure, Trial, Verdict
from detspec.spec.losses.logits import size_limits
from detspec.spec.matching.optimality import (
    HARD_CASES,
    IS_OPTIMAL,
    ONE_TO_ONE,
    PAIRS,
    judge_pairs,
    optimum,
)


def _costs(case: Case) -> Array:
    return np.concatenate([costs.ravel() for costs in case.values()])


_LIMITS = (
    *size_limits("rows", "cost", 0, 0, 1000),
    *size_limits("columns", "cost", 1, 0, 300),
    Limit("min_cost", -1e6, "the lowest cost", lambda case: _costs(case).min(initial=np.inf), (0,)),
    Limit(
        "max_cost",
        1e6,
        "the highest cost",
        lambda case: _costs(case).max(initial=-np.inf),
        (1000, 1),
    ),
)


def _within(costs: Any, space: Space) -> Array:
    return np.clip(np.asarray(costs, np.float64), space["min_cost"], space["max_cost"])


def _shape(space: Space, rows: int, columns: int) -> tuple[int, int]:
    return space.count("rows", rows), space.count("columns", columns)


def _some_costs(source: Source, space: Space, rows: int, columns: int) -> Array:
    """Few distinct values, so that many assignments tie, and perhaps a nudge that parts them."""
    dtype, levels = space.dtype, source.choice((4, 2, 10))
    scale = (
        source.choice((1, 1, 10, 2**-4, 2**-30, 1e5)) if dtype.is_float else source.choice((1, 25))
    )
    start = source.choice((0, 0, -levels / 2, -levels, 4 * levels))
    nudge = source.choice((0, 1, 2.0 ** -source.integer(1, max(dtype.bits - 8, 1))))
    forbidding = source.chance(0.1)

    def cost(source: Source) -> float:
        if forbidding and source.chance(0.3):
            return 1e4  # how callers rule a pair out
        return scale * (start + source.below(levels) + (nudge and nudge * source.real(0, 1)))

    return _within([cost(source) for _ in range(rows * columns)], space).reshape(rows, columns)


def _some_shape(source: Source, space: Space) -> tuple[int, int]:
    rows, columns = (
        0 if source.chance(0.05) else source.choice((1, 2, 2, 3, 3, 4, 5)) for _ in "NM"
    )
    return _shape(space, rows, columns)


def _many_costs(source: RandomSource, space: Space, rows: int, columns: int) -> Iterator[Array]:
    rng, shape = source.bulk(), (rows, columns)
    yield _within(rng.normal(0, 30, shape), space)
    # Every row prefers the same columns, and ties abound.
    yield _within(
        rng.integers(4, size=shape) + np.outer(rng.random(rows), rng.random(columns)) * 100 // 1,
        space,
    )
    # Most columns want the same rows, so some must go far down their lists.
    shared = np.arange(columns) < 2 * columns // 3
    yield _within(
        np.where(shared, rng.integers(100, size=(rows, 1)), 100 * rng.random(shape)), space
    )


def _large(source: RandomSource, space: Space) -> Iterator[Array]:
    most_rows, most_columns = space["max_rows"], space["max_columns"]
    for shape in ((33, 33), (129, 65), (most_rows, 33), (65, most_columns), (257, 257)):
        yield from _many_costs(source, space, *_shape(space, *shape))


def _ordinary(space: Space) -> Array:
    return _within(np.resize([1, 2, 2, 9, 5, 7], _shape(space, 3, 2)), space)


def _judge(trial: Trial, conventions: Conventions) -> Verdict:
    cost = trial.case["cost"]
    return judge_pairs(cost, Interval(cost, cost), trial.output, trial.dtype)


ASSIGNMENT = Operation(
    name="assignment",
    summary="Rows paired one to one with columns, at the least total cost. Any optimum is legal.",
    formula="minimise the sum of cost[row, column] over min(N, M) pairs",
    fields=(Field("cost", ("rows", "columns")),),
    returns=PAIRS,
    rules=(ONE_TO_ONE, IS_OPTIMAL),
    limits=_LIMITS,
    probes=lambda space: [{"cost": _ordinary(space)}],
    build=lambda source, space: {"cost": _some_costs(source, space, *_some_shape(source, space))},
    build_large=lambda source, space: ({"cost": cost} for cost in _large(source, space)),
    judge=_judge,
    answer=lambda case, _: optimum(case["cost"]),
    hard_cases=HARD_CASES,
)


def read_objects(output: Any, queries: int) -> list[int]:
    objects = read_indices(output)
    if len(objects) != queries:
        raise ValueError(f"expected an entry for each of {queries} queries, got {len(objects)}")
    return objects


def as_pairs(objects: list[int]) -> list[list[int]]:
    rows = [row for row, column in enumerate(objects) if column != NO_OBJECT]
    return [rows, [objects[row] for row in rows]]


def _judge_padded(trial: Trial, conventions: Conventions) -> Verdict:
    """Every query pays for "no object" unless it gets one, so only the difference matters."""
    cost, no_object = trial.case["cost"], trial.case["no_object"][:, None]
    extra = Bounded.rounded(cost, trial.dtype) - Bounded.rounded(no_object, trial.dtype)
    largest = abs(_costs(trial.case)).max(initial=0)  # the padding is in the solver's matrix too
    legal = extra.interval(floor=trial.dtype.unit * largest)
    verdict = judge_pairs(extra.value, legal, as_pairs(trial.output), trial.dtype)
    if not (failure := verdict.failure):
        return verdict
    remark = " Each cost is counted less that of no object." if failure.rule == IS_OPTIMAL else ""
    check = failure.check.replace("actual", "as_pairs(actual)")
    return Verdict(
        Failure(failure.rule, failure.message + remark, check, (*failure.helpers, as_pairs))
    )


def _split(costs: Array) -> Case:
    """The last column is the cost of "no object"."""
    return {"cost": costs[:, :-1], "no_object": costs[:, -1]}


def _build_padded(source: Source, space: Space) -> Case:
    columns, rows = sorted(_some_shape(source, space))
    rows, columns = _shape(space, rows, columns)
    case = _split(_some_costs(source, space, rows, columns + 1))
    if source.chance(0.3):  # as in DETR, where it is the same for every query
        case["no_object"] = _within(np.zeros(len(case["cost"])), space)
    return case


def _answer_padded(case: Case, conventions: Conventions) -> list[int]:
    objects = dict(zip(*optimum(case["cost"] - case["no_object"][:, None]), strict=True))
    return [objects.get(query, NO_OBJECT) for query in range(len(case["cost"]))]


def _with_no_object(cost: Array) -> Case:
    return _split(np.hstack([cost, cost[::-1, :1]]))


PADDED_ASSIGNMENT = replace(
    ASSIGNMENT,
    name="padded_assignment",
    summary='Each query\'s object, or -1, after the objects are padded with "no object". '
    "There are no more objects than queries.",
    formula="minimise the sum of cost[query, object], plus no_object[query] of the other queries",
    fields=(Field("cost", ("rows", "columns")), Field("no_object", ("rows",))),
    precondition=lambda case: case["cost"].shape[0] >= case["cost"].shape[1],
    returns=Returns(
        "an object or -1 for each query", read_objects, lambda case: {"queries": len(case["cost"])}
    ),
    probes=lambda space: [_with_no_object(_ordinary(space))],
    build=_build_padded,
    build_large=lambda source, space: (
        _with_no_object(cost)
        for rows, columns in ((33, 33), (100, 7), (space["max_rows"], space["max_columns"]))
        for cost in _many_costs(source, space, *_shape(space, rows, columns))
    ),
    judge=_judge_padded,
    answer=_answer_padded,
)

OPERATIONS = (ASSIGNMENT, PADDED_ASSIGNMENT)
