"""Whether an assignment is optimal, without solving the problem.

An assignment can be bettered exactly if some rows can pass their columns round, or along to a free
one, at a gain: a negative cycle. A failure always comes with such a better assignment.
"""

import math
from typing import Any

import numpy as np

from detspec.reference import matching as reference
from detspec.reference.matching import Pairs
from detspec.reference.numbers import exact
from detspec.spec.core.bounded import SAFETY, Interval
from detspec.spec.core.dtypes import Array, Dtype
from detspec.spec.core.outputs import Returns, read_indices
from detspec.spec.core.verdicts import Failure, Rule, Verdict, tags

ONE_TO_ONE = Rule(
    "is-one-to-one", "There are as many pairs as can be, and no row or column is in two of them."
)
IS_OPTIMAL = Rule("has-the-least-cost", "No other assignment has a lower total cost.")
HARD_CASES = ("more rows than columns", "a contested choice", "nothing to assign")


def read_pairs(output: Any) -> list[list[int]]:
    rows, columns = map(read_indices, output)
    if len(rows) != len(columns):
        raise ValueError(f"expected as many rows as columns, got {len(rows)} and {len(columns)}")
    return [rows, columns]


PAIRS = Returns("the rows and the columns of the pairs", read_pairs, lambda case: {})


def is_one_to_one(pairs: Any, shape: tuple[int, ...]) -> bool:
    return all(
        len(indices) == len(set(indices) & set(range(size))) == min(shape)
        for indices, size in zip(pairs, shape, strict=True)
    )


def cost_of(cost: Any, pairs: Any) -> float:
    return math.fsum(cost[row][column] for row, column in zip(*pairs, strict=True))


def _negative_cycle(weights: Array) -> list[int]:
    """Bellman-Ford from all nodes at once. Each node listed has an edge to the next."""
    nodes = np.arange(len(weights))
    distance = np.zeros(len(nodes))
    following = np.full(len(nodes) + 1, len(nodes))  # the extra node ends every path
    for _ in nodes:
        through = weights + distance
        best = through.argmin(axis=1)
        shorter = np.flatnonzero(through[nodes, best] < distance)
        if len(shorter) == 0:
            break
        distance[shorter], following[shorter] = through[shorter, best[shorter]], best[shorter]
        far = following
        for _ in range(len(nodes).bit_length()):
            far = far[far]
        if (start := far.min()) < len(nodes):
            cycle = [int(start)]
            while following[cycle[-1]] != start:
                cycle.append(int(following[cycle[-1]]))
            return cycle
    return []


def improvement(cost: Interval, pairs: Pairs) -> Pairs | None:
    """An assignment that is cheaper wherever in its interval each cost lies, if there is one."""
    rows, columns = pairs
    if len(rows) < len(cost.low):
        flipped = improvement(Interval(cost.low.T, cost.high.T), (columns, rows))
        return flipped and (flipped[1], flipped[0])
    if not rows:
        return None
    count, free = len(rows), np.setdiff1d(np.arange(cost.low.shape[1]), columns)
    extra = cost.high[rows] - cost.low[rows, columns][:, None]
    # Node i is rows[i], which may take the column of another. The last node holds the free columns.
    weights = np.zeros((count + 1, count + 1))
    weights[:count, :count] = extra[:, columns]
    weights[:count, count] = extra[:, free].min(axis=1, initial=np.inf)
    cycle, better = _negative_cycle(weights), list(columns)
    steps = list(zip(cycle, cycle[1:] + cycle[:1], strict=True))
    if not math.fsum(weights[step] for step in steps) < 0:
        return None
    for taker, giver in steps:
        if taker < count:
            better[taker] = int(
                columns[giver] if giver < count else free[extra[taker, free].argmin()]
            )
    return rows, better


def optimum(cost: Array) -> Pairs:
    """One right answer. Trying every assignment would take too long for all but tiny matrices."""
    if len(cost) > cost.shape[1]:
        columns, rows = optimum(cost.T)
        return rows, columns
    return reference.hungarian(exact(cost))


def judge_pairs(cost: Array, legal: Interval, pairs: Any, dtype: Dtype) -> Verdict:
    """`legal` is what each cost may be taken for before the solver's own rounding."""
    if not is_one_to_one(pairs, cost.shape):
        message = f"A matrix of shape {cost.shape} has {min(cost.shape)} pairs, but the function "
        message += f"returned rows {pairs[0]} and columns {pairs[1]}."
        check = f"is_one_to_one(actual, {cost.shape})"
        return Verdict(Failure(ONE_TO_ONE, message, check, (is_one_to_one,)))
    # A solver's potentials are as large as the costs, and are rounded once for each pair.
    roundings = 1 if dtype.is_coarse else min(cost.shape)
    slack = SAFETY * dtype.unit * roundings * abs(cost).max(initial=0)
    if better := improvement(Interval(legal.low, legal.high + slack), pairs):
        own, less = cost_of(cost, pairs), cost_of(cost, better)
        message = f"The function pairs rows {pairs[0]} with columns {pairs[1]} at a cost of "
        message += f"{own:.9g}, but rows {better[0]} with columns {better[1]} cost {less:.9g}."
        check = f"cost_of({cost.tolist()}, actual) < {(own + less) / 2!r}"
        return Verdict(Failure(IS_OPTIMAL, message, check, (cost_of,)))
    if cost.size == 0:
        return Verdict(reached=tags(nothing_to_assign=True))
    favourites = cost.argmin(axis=int(cost.shape[0] <= cost.shape[1]))
    vague = ~(legal.high - legal.low + slack <= np.ptp(cost) / 2)
    return Verdict(
        undecided=bool(np.ptp(cost) and 2 * vague.sum() > cost.size),
        reached=tags(
            more_rows_than_columns=cost.shape[0] > cost.shape[1],
            a_contested_choice=len(set(favourites)) < len(favourites),
        ),
    )
