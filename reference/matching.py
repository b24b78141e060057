"""Optimal assignment, by trying every one and by the Hungarian method, and DETR's cost."""

import itertools
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import Any

from detspec.reference.box_variants import giou
from detspec.reference.boxes import Box, centre_to_corners
from detspec.reference.heads import Matrix, softmax
from detspec.reference.losses import focal_factor, log_sigmoid
from detspec.reference.numbers import Real, absolute, exact

__all__ = ["assignment", "detr_cost", "detr_match", "padded_assignment"]

type Pairs = tuple[list[int], list[int]]
"""Rows, and the column of each."""

NO_OBJECT = -1
ALPHA, GAMMA = Fraction(1, 4), 2
"""Of the focal class cost."""


def assignments(rows: int, columns: int) -> Iterator[Pairs]:
    """Every way to form min(rows, columns) pairs that uses no row and no column twice."""
    count = min(rows, columns)
    for chosen in itertools.combinations(range(rows), count):
        for partners in itertools.permutations(range(columns), count):
            yield list(chosen), list(partners)


def total_cost(cost: Matrix, pairs: Pairs) -> Real:
    return sum(cost[row][column] for row, column in zip(*pairs, strict=True))


def assignment(cost: Matrix) -> Pairs:
    """An assignment of the least total cost. Others may cost as little."""
    cost = exact(cost)
    every = assignments(len(cost), len(cost[0]) if cost else 0)
    return min(every, key=lambda pairs: total_cost(cost, pairs))


def hungarian(cost: Matrix) -> Pairs:
    """The same optimum, of a matrix that is no taller than wide, by shortest augmenting paths.

    Each of the N rows starts one path, which passes at most N rows and reads each of them once.
    """
    columns = range(len(cost[0]) if cost else 0)
    price = [0 for _ in columns]
    owner: dict[int, int] = {}
    for start in range(len(cost)):
        reach = {column: cost[start][column] - price[column] for column in columns}
        before: dict[int, int] = {}
        passed: dict[int, Real] = {}
        while (end := min(reach, key=reach.__getitem__)) in owner:
            passed[end], row = reach.pop(end), cost[owner[end]]
            so_far = passed[end] - (row[end] - price[end])
            for column in reach:
                if (through := so_far + row[column] - price[column]) < reach[column]:
                    reach[column], before[column] = through, end
        for column, distance in passed.items():
            price[column] -= reach[end] - distance
        while end in before:
            owner[end], end = owner[before[end]], before[end]
        owner[end] = start
    return list(range(len(cost))), sorted(owner, key=owner.__getitem__)


def padded_assignment(cost: Matrix, no_object: Sequence[Real]) -> list[int]:
    """Each query's object, or -1, after copies of "no object" have made the matrix square.

    `no_object` is what it costs each query to be left without an object.
    """
    rows = zip(exact(cost), exact(no_object), strict=True)
    _, columns = assignment([row + [price] * (len(cost) - len(row)) for row, price in rows])
    return [column if column < len(cost[0]) else NO_OBJECT for column in columns]


def focal_class_cost(log_p: Real, log_not_p: Real) -> Real:
    """The focal loss of a positive less that of background, from log p and log(1 - p)."""
    positive = -ALPHA * focal_factor(log_not_p, GAMMA) * log_p
    background = -(1 - ALPHA) * focal_factor(log_p, GAMMA) * log_not_p
    return positive - background


def pair_cost(
    class_cost: Real, box: Box, target: Box, weights: Any, giou_form: str, eps: Real = 0
) -> Real:
    """w_class class_cost + w_L1 |box - target| - w_GIoU GIoU, on boxes (cx, cy, w, h)."""
    distance = sum(absolute(a - b) for a, b in zip(box, target, strict=True))
    overlap = giou(centre_to_corners(box), centre_to_corners(target), eps)
    gap = 1 - overlap if giou_form == "one_minus" else -overlap
    return weights[0] * class_cost + weights[1] * distance + weights[2] * gap


def detr_cost(
    logits: Matrix,
    boxes: Sequence[Box],
    labels: Sequence[int],
    target_boxes: Sequence[Box],
    weights: Sequence[Real] = (1, 5, 2),
    *,
    class_cost: str = "softmax",
    giou_form: str = "negated",
) -> list[list[Real]]:
    """What it costs to give each query (rows) each object (columns).

    The class cost is -p of the object's class under a "softmax", or the "focal" one.
    """
    objects = list(zip(map(int, labels), exact(target_boxes), strict=True))
    cost = []
    for row, box in zip(exact(logits), exact(boxes), strict=True):
        if class_cost == "focal":
            by_class = [focal_class_cost(log_sigmoid(x), log_sigmoid(-x)) for x in row]
        else:
            by_class = [-p for p in softmax(row)]
        cost.append(
            [
                pair_cost(by_class[label], box, target, exact(weights), giou_form)
                for label, target in objects
            ]
        )
    return cost


def detr_match(
    logits: Matrix,
    boxes: Sequence[Box],
    labels: Sequence[int],
    target_boxes: Sequence[Box],
    weights: Sequence[Real] = (1, 5, 2),
    *,
    class_cost: str = "softmax",
) -> Pairs:
    """Queries, and the object of each, at the least total `detr_cost`."""
    return assignment(
        detr_cost(logits, boxes, labels, target_boxes, weights, class_cost=class_cost)
    )
