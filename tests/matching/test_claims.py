from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from detspec import reference
from detspec.reference.matching import NO_OBJECT, assignments, hungarian, total_cost
from tests.support import smallest

costs = st.integers(0, 9)


def matrices(rows, columns):
    row = st.lists(costs, min_size=columns, max_size=columns)
    return st.lists(row, min_size=rows, max_size=rows)


any_shape = st.tuples(st.integers(1, 4), st.integers(1, 4)).flatmap(lambda shape: matrices(*shape))
tall = any_shape.filter(lambda cost: len(cost) >= len(cost[0]))


def totals(cost):
    return [total_cost(cost, pairs) for pairs in assignments(len(cost), len(cost[0]))]


def matched(objects):
    rows = [row for row, column in enumerate(objects) if column != NO_OBJECT]
    return rows, [objects[row] for row in rows]


@pytest.mark.claim("DETR-1")
@given(tall)
def test_every_object_gets_a_query_of_its_own(cost):
    rows, columns = reference.assignment(cost)
    assert sorted(columns) == list(range(len(cost[0])))
    assert len(set(rows)) == len(rows)


@pytest.mark.claim("DETR-1")
def test_an_object_can_go_without_and_the_optimum_need_not_be_unique():
    assert smallest(any_shape, lambda cost: len(reference.assignment(cost)[1]) < len(cost[0])) == [
        [0, 0]
    ]
    tied = smallest(any_shape, lambda cost: totals(cost).count(min(totals(cost))) > 1)
    assert totals(tied) == [0, 0]


@pytest.mark.claim("DETR-2")
def test_the_cost_of_one_pair():
    # p = 1/2. The boxes are 1/4 apart in L1, and their GIoU is 1/3.
    def cost(logit=0, x=0.25):
        return reference.detr_cost([[logit, 0]], [(x, 0.5, 0.5, 1)], [0], [(0.5, 0.5, 0.5, 1)])[0][
            0
        ]

    assert cost() == -Fraction(1, 2) + 5 * Fraction(1, 4) - 2 * Fraction(1, 3)
    assert cost(logit=1) < cost() < cost(x=0.125)
    assert cost(logit=-120) < cost() + Fraction(1, 2)  # a logarithm would have no bound


@pytest.mark.claim("DETR-3")
@given(tall, costs)
def test_padding_at_one_price_changes_nothing(cost, price):
    objects = reference.padded_assignment(cost, [price] * len(cost))
    assert objects.count(NO_OBJECT) == len(cost) - len(cost[0])
    assert total_cost(cost, matched(objects)) == min(totals(cost))


@pytest.mark.claim("DETR-3")
def test_padding_whose_price_depends_on_the_query_can_change_the_match():
    def differs(rows):
        cost, no_object = [row[:-1] for row in rows], [row[-1] for row in rows]
        pairs = matched(reference.padded_assignment(cost, no_object))
        return total_cost(cost, pairs) > min(totals(cost))

    rows = smallest(st.integers(1, 3).flatmap(lambda count: matrices(count, 2)), differs)
    assert len(rows) == 2
    assert rows[0][-1] != rows[1][-1]


@pytest.mark.claim("DETR-4")
@given(any_shape.filter(lambda cost: len(cost) <= len(cost[0])))
def test_the_hungarian_algorithm_finds_an_optimum(cost):
    pairs = hungarian(cost)
    assert len(set(pairs[1])) == len(cost)
    assert total_cost(cost, pairs) == min(totals(cost))


@pytest.mark.claim("DETR-4")
@pytest.mark.parametrize("size", [10, 20, 40])
def test_on_its_worst_case_it_reads_a_cubic_number_of_costs(size):
    reads = []

    class Row(list):
        def __getitem__(self, column):
            reads.append(column)
            return super().__getitem__(column)

    # Each new row of this matrix displaces all the earlier ones.
    hungarian([Row(row * column for column in range(size)) for row in range(size)])
    assert size**3 / 4 < len(reads) < size**3
