from functools import partial

import numpy as np

from tests.planted import Planted


def solve(cost):
    from scipy.optimize import linear_sum_assignment

    return linear_sum_assignment(cost)


def greedy(cost):
    rows, columns = [], []
    for row, column in zip(*np.unravel_index(np.argsort(cost, axis=None), cost.shape), strict=True):
        if row not in rows and column not in columns:
            rows.append(row)
            columns.append(column)
    return rows, columns


def potentials(cost):
    """Shortest augmenting paths, rounded in the matrix's own dtype."""
    if len(cost) > cost.shape[1]:
        return potentials(cost.T)[::-1]
    count = cost.shape[1]
    u, v = np.zeros(len(cost), cost.dtype), np.zeros(count + 1, cost.dtype)
    owner = np.full(count + 1, -1)
    for row in range(len(cost)):
        owner[count], column, before = row, count, np.zeros(count, int)
        reach, seen = np.full(count, np.inf, cost.dtype), np.zeros(count + 1, bool)
        while owner[column] >= 0:
            seen[column] = True
            reduced = cost[owner[column]] - u[owner[column]] - v[:count]
            nearer = ~seen[:count] & (reduced < reach)
            reach[nearer], before[nearer] = reduced[nearer], column
            column = np.where(seen[:count], np.inf, reach).argmin()
            step = reach[column]
            u[owner[seen]] += step
            v[seen] -= step
            reach -= step
        while column != count:
            owner[column], column = owner[before[column]], before[column]
    columns = np.flatnonzero(owner[:count] >= 0)
    return owner[columns], columns


def padded(cost, no_object):
    queries, objects = cost.shape
    columns = solve(np.hstack([cost, np.tile(no_object[:, None], queries - objects)]))[1]
    return np.where(columns < objects, columns, -1)


def cost_of(logits, boxes, labels, targets, weights, focal=False, fault=""):
    def corners(boxes):
        return boxes[..., :2] - boxes[..., 2:] / 2, boxes[..., :2] + boxes[..., 2:] / 2

    if focal:
        p = 1 / (1 + np.exp(-logits[:, labels]))
        eps = 0 if fault == "no eps" else 1e-8
        by_class = 0.75 * p**2 * np.log(1 - p + eps) - 0.25 * (1 - p) ** 2 * np.log(p + eps)
    else:
        log_p = (logits - np.logaddexp.reduce(logits, axis=1, keepdims=True))[:, labels]
        by_class = -log_p if fault == "log" else -np.exp(log_p)
    (low, high), (other_low, other_high) = corners(boxes[:, None]), corners(targets)
    shared = (np.minimum(high, other_high) - np.maximum(low, other_low)).clip(0).prod(-1)
    union = boxes[:, None, 2:].prod(-1) + targets[:, 2:].prod(-1) - shared
    around = (np.maximum(high, other_high) - np.minimum(low, other_low)).prod(-1)
    overlap = shared / union - (0 if fault == "plain IoU" else (around - union) / around)
    distance = abs(boxes[:, None] - targets).sum(-1)
    return weights[0] * by_class + weights[1] * distance + weights[2] * (1 - overlap)


def match(*arguments, **options):
    return solve(cost_of(*arguments, **options))


OPTIMAL, SUM = "has-the-least-cost", "is-class-distance-and-overlap"
SQUARE, PAIR = {"rows": 2, "columns": 2}, {"queries": 1, "objects": 1}
SMALL = {"domain": {"max_rows": 70, "max_columns": 70}}

FAULTS = [
    Planted("greedy", "assignment", greedy, OPTIMAL, settings=SMALL, shrinks_to=SQUARE),
    Planted(
        "rounds the costs",
        "assignment",
        lambda cost: solve(cost.round(4)),
        OPTIMAL,
        shrinks_to=SQUARE,
    ),
    Planted(
        "greedy when large",
        "assignment",
        lambda cost: greedy(cost) if min(cost.shape) > 8 else solve(cost),
        OPTIMAL,
        settings=SMALL,
        shrinks_to={"rows": 9, "columns": 9},
    ),
    Planted(
        "not transposed back",
        "assignment",
        lambda cost: solve(cost.T if len(cost) > cost.shape[1] else cost),
        "is-one-to-one",
        shrinks_to=SQUARE,
    ),
    Planted(
        "pads with zeros",
        "padded_assignment",
        lambda cost, no_object: padded(cost, 0 * no_object),
        OPTIMAL,
        shrinks_to=SQUARE,
    ),
    Planted("log probability", "detr_cost", partial(cost_of, fault="log"), SUM, shrinks_to=PAIR),
    Planted(
        "log of zero",
        "detr_cost",
        partial(cost_of, focal=True, fault="no eps"),
        SUM,
        shrinks_to=PAIR,
    ),
    Planted(
        "plain IoU",
        "detr_match",
        partial(match, fault="plain IoU"),
        OPTIMAL,
        shrinks_to={"queries": 2, "objects": 2},
    ),
]

VARIANTS = [
    Planted("float32 potentials", "assignment", potentials, settings=SMALL),
    Planted(
        "last of a tie",
        "assignment",
        lambda cost: [n - 1 - i for n, i in zip(cost.shape, solve(cost[::-1, ::-1]), strict=True)],
        settings={"dtypes": ["float64", "uint8"]},
    ),
    Planted("square matrix", "padded_assignment", padded, settings=SMALL),
    Planted(
        "focal",
        "detr_cost",
        partial(cost_of, focal=True),
        conventions={"class_cost": "focal", "giou_form": "one_minus"},
    ),
    Planted("softmax", "detr_match", match, conventions={"class_cost": "softmax"}),
]
