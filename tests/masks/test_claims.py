from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from detspec import reference
from detspec.strategies import arguments

mask_sets = arguments("dice", domain={"empty_masks": False, "min_masks": 1, "max_side": 12})


def in_a_row(only_first, shared, only_second):
    first = [1] * (only_first + shared) + [0] * only_second
    return [[first]], [[[0] * only_first + [1] * (shared + only_second)]]


@pytest.mark.claim("SEG-2")
@given(call=mask_sets)
def test_dice_is_a_function_of_iou_and_is_pixel_f1(call):
    ious, dices = reference.mask_iou(**call), reference.dice(**call)
    for row, column in np.ndindex(np.shape(ious)):
        iou, dice = ious[row][column], dices[row][column]
        assert dice == reference.dice_from_iou(iou)
        assert iou == reference.iou_from_dice(dice) <= dice
        a, b = call["masks1"][row], call["masks2"][column]
        precision, recall = (Fraction(int((a & b).sum()), int(mask.sum())) for mask in (a, b))
        assert dice * (precision + recall) == 2 * precision * recall


@pytest.mark.claim("SEG-2")
def test_an_iou_of_one_half_is_a_dice_of_two_thirds():
    assert reference.mask_iou(*in_a_row(1, 1, 0)) == [[Fraction(1, 2)]]
    assert reference.dice(*in_a_row(1, 1, 0)) == [[Fraction(2, 3)]]


@pytest.mark.claim("SEG-3")
@given(call=mask_sets)
def test_dice_and_iou_order_pairs_alike(call):
    ious, dices = (np.ravel(score(**call)) for score in (reference.mask_iou, reference.dice))
    assert ((ious[:, None] < ious) == (dices[:, None] < dices)).all()


@pytest.mark.claim("IOU-4")
@given(only_first=st.integers(0, 9), only_second=st.integers(0, 9), shared=st.integers(1, 200))
def test_iou_is_nine_tenths_when_a_tenth_of_the_union_is_misplaced(only_first, only_second, shared):
    misplaced = only_first + only_second
    for common in (shared, 9 * misplaced or shared):
        ((iou,),) = reference.mask_iou(*in_a_row(only_first, common, only_second))
        assert (iou == Fraction(9, 10)) == (10 * misplaced == common + misplaced)
        assert iou <= Fraction(only_first + common, common + only_second) <= 1 / iou


@pytest.mark.claim("IOU-4")
def test_equal_areas_at_iou_nine_tenths_misplace_a_nineteenth_each():
    assert reference.mask_iou(*in_a_row(1, 18, 1)) == [[Fraction(9, 10)]]
    assert reference.dice(*in_a_row(1, 18, 1)) == [[Fraction(18, 19)]]
