"""The judges of choices against brute force over every output of a small case."""

import itertools
from random import Random

import numpy as np
import pytest

from detspec import reference, spec
from detspec.reference.anchors import IGNORED
from detspec.reference.matching import assignments, total_cost
from detspec.spec.core.bounded import Interval
from detspec.spec.core.dtypes import DTYPES, FLOAT32
from detspec.spec.matching.optimality import improvement, judge_pairs
from tests.judges.hearings import in_a_word, some_conventions, trial_of, verdict_on


def is_accepted(record, built, output, conventions):
    trial = trial_of(record, record.settle(built, FLOAT32), output, FLOAT32)
    return verdict_on(record, trial, conventions).failure is None


@pytest.mark.parametrize("shape", [(1, 3), (3, 3), (2, 4), (4, 3)], ids=str)
def test_exactly_the_cheapest_assignments_are_legal(shape, seed):
    record = spec.operation("assignment")
    for cost in np.random.default_rng(seed).integers(-3, 4, (12, *shape)):
        least = min(total_cost(cost, pairs) for pairs in assignments(*shape))
        for pairs in assignments(*shape):
            is_cheapest = total_cost(cost, pairs) == least
            assert is_accepted(record, {"cost": cost}, pairs, {}) == is_cheapest, (cost, pairs)


@pytest.mark.parametrize("size", [4, 7])
def test_an_improvement_that_moves_every_row_is_found(size):
    cost = np.full((size, size), 50) - 48 * np.eye(size) - 49 * np.roll(np.eye(size), 1, axis=1)
    diagonal = [list(range(size))] * 2
    assert not is_accepted(spec.operation("assignment"), {"cost": cost}, diagonal, {})


def test_exactly_the_matches_of_some_order_of_objects_and_anchors_are_legal(seed):
    record, choose = spec.operation("match_anchors"), Random(seed)
    for _ in range(40):
        conventions = some_conventions(record, choose)
        ious = np.reshape(choose.choices([0, 0, 0.125, 0.25, 0.375, 0.5, 0.75], k=6), (2, 3))
        built = {"ious": ious, "high_threshold": 0.5, "low_threshold": 0.25}
        legal = set()
        for rows, columns in itertools.product(*map(itertools.permutations, map(range, (2, 3)))):
            found = record.answer(built | {"ious": ious[np.ix_(rows, columns)]}, conventions)
            labels = [rows[label] if label >= 0 else label for label in found]
            legal.add(tuple(labels[columns.index(anchor)] for anchor in range(3)))
        # Where objects tie, each anchor may settle that in its own way.
        has_tied_objects = (ious[0] == ious[1]).any() or conventions["rescue_target"] == "rescuer"
        for output in legal if has_tied_objects else itertools.product(range(IGNORED, 2), repeat=3):
            accepted = is_accepted(record, built, output, conventions)
            assert accepted == (output in legal), (ious, conventions, output)


def subsets(count):
    return (
        list(s) for size in range(count + 1) for s in itertools.combinations(range(count), size)
    )


@pytest.mark.parametrize("least", [0, 1])
@pytest.mark.parametrize("labels", [[0, 0, 0, 0, 0], [0, 2, 0, 0, 0], [1, 0, 0, 1, 0]], ids=str)
def test_exactly_the_hardest_negatives_are_legal(labels, least):
    losses = [2, 9, 1, 2, 3]
    built = {"losses": losses, "labels": labels, "negatives_per_positive": 2}
    right = sorted(losses[i] for i in reference.hard_negatives(**built, min_positives=least))
    for taken in subsets(5):
        is_legal = sorted(losses[i] for i in taken if not labels[i]) == right
        accepted = is_accepted(
            spec.operation("hard_negatives"), built, taken, {"min_positives": least}
        )
        assert accepted == (is_legal and len(taken) == len(right)), taken


@pytest.mark.parametrize(
    ("fraction", "quota", "counts"),
    [
        (0.25, "floor", {(1, 2)}),
        (0.25, "nearest", {(2, 2)}),
        (0.3, "floor", {(2, 2)}),
        (0.2, "nearest", {(1, 2)}),
        (0.5, "floor", {(3, 2)}),
        (3 / 7, "floor", {(2, 2), (3, 2)}),
        (2.5 / 7, "nearest", {(2, 2), (3, 2)}),
    ],
)
def test_a_sample_of_seven_has_its_quota_of_positives(fraction, quota, counts):
    record = spec.operation("sample_anchors")
    built = {"labels": [1, 2, 1, 1, 0, 0, -1], "batch_size": 7, "positive_fraction": fraction}
    accepted = {
        (some, others)
        for some, others in itertools.product(range(6), range(4))
        if is_accepted(record, built, ([*range(some)], [*range(4, 4 + others)]), {"quota": quota})
    }
    assert accepted == counts


@pytest.mark.parametrize("turn", [np.asarray, np.transpose])
@pytest.mark.parametrize(("other", "better"), [((1, 3), False), ((1, 1.5), True)])
def test_another_pair_is_better_only_if_it_is_at_both_ends_of_the_intervals(other, better, turn):
    low, high = (turn(np.array([ends], float)) for ends in zip((2, 4), other, strict=True))
    taken = [[0], [0]]
    found = improvement(Interval(low, high), taken)
    assert (found and sorted(found)) == (([[0], [1]]) if better else None)
    verdict = judge_pairs((low + high) / 2, Interval(low, high), taken, FLOAT32)
    assert (verdict.failure is not None) == better


def test_the_slack_of_an_assignment_follows_the_cost_that_is_furthest_from_0():
    cost = np.array([[-1, -1 - 2**-23]])
    assert judge_pairs(cost, Interval(cost, cost), [[0], [0]], FLOAT32).failure is None


@pytest.mark.parametrize(
    ("widths", "verdict"),
    [([4, 4, 0, 0], "yes"), ([4, 4, 4, 0], "yes?"), ([4 - 2**-6] * 4, "yes")],
)
def test_an_assignment_is_undecided_if_most_costs_are_open_by_half_their_range(widths, verdict):
    cost = np.array([[0.0, 8], [8, 0]])  # which the solver may round by 2^-6
    legal = Interval(cost, cost + np.reshape(widths, (2, 2)))
    assert in_a_word(judge_pairs(cost, legal, [[0, 1], [0, 1]], DTYPES["float16"])) == verdict
