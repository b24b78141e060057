from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from detspec import reference
from detspec.reference.losses import soft_dice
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


@pytest.mark.claim("SEG-1")
@given(call=arguments("mean_iou", domain={"max_classes": 5, "max_side": 5}))
def test_mean_iou_is_the_mean_of_pooled_ratios(call):
    ratios = []
    for label in range(call["num_classes"]):
        found, true = call["predictions"] == label, call["targets"] == label
        tp, fp, fn = (int(one.sum()) for one in (found & true, found & ~true, ~found & true))
        ratios.append(Fraction(tp, tp + fp + fn) if tp + fp + fn else None)
    assert reference.class_scores(**call) == ratios
    present = [ratio for ratio in ratios if ratio is not None]
    assert reference.mean_iou(**call) == sum(present) / len(present)


@pytest.mark.claim("SEG-1")
@pytest.mark.parametrize(
    ("averaging", "expected"),
    [
        ({}, Fraction(31, 40)),
        ({"aggregation": "images", "truth_empty": "skipped"}, Fraction(11, 16)),
        ({"aggregation": "pairs"}, Fraction(7, 12)),
        ({"absent_class": 0}, Fraction(31, 60)),
    ],
)
def test_one_input_has_four_mean_ious(averaging, expected):
    maps = [[[0, 0, 0, 0]], [[1, 1, 1, 1]]], [[[0, 0, 0, 1]], [[1, 1, 1, 1]]]
    assert reference.mean_iou(*maps, 3, averaging=reference.Averaging(**averaging)) == expected


@pytest.mark.claim("SEG-4")
def test_mean_dice_and_mean_iou_can_disagree():
    truth = [[[0] * 7 + [1] * 7]]
    uneven, even = [[[0] * 7 + [2] * 7]], [[[0] * 4 + [1] * 3 + [0] * 3 + [1] * 4]]
    of_the_truth = {"averaging": reference.Averaging(truth_empty="skipped")}
    scores = [reference.class_scores(maps, truth, 3, **of_the_truth) for maps in (uneven, even)]
    assert scores == [[1, 0, None], [Fraction(2, 5), Fraction(2, 5), None]]
    ious, dices = (
        [score(maps, truth, 3, **of_the_truth) for maps in (uneven, even)]
        for score in (reference.mean_iou, reference.mean_dice)
    )
    assert ious == [Fraction(1, 2), Fraction(2, 5)]
    assert dices == [Fraction(1, 2), Fraction(4, 7)]


@pytest.mark.claim("SEG-5")
@given(pixels=st.lists(st.fractions(0, 1, max_denominator=16), min_size=1), more=st.integers(1, 50))
def test_background_drops_out_of_soft_dice_only_at_exactly_0(pixels, more):
    p, targets = [Fraction(1), *pixels], [1] + [0] * len(pixels)
    alone, background = soft_dice(p, targets), [0] * more
    assert soft_dice(p + background, targets + background) == alone
    assert soft_dice(p + [Fraction(1, 1000)] * more, targets + background) < alone


@pytest.mark.claim("SEG-5")
def test_ten_thousand_faint_pixels_for_each_true_one_leave_a_sixth():
    assert soft_dice([1] + [Fraction(1, 1000)] * 10**4, [1] + [0] * 10**4) == Fraction(1, 6)


sides = st.lists(st.integers(0, 8), min_size=2, max_size=2, unique=True).map(sorted)


@pytest.mark.claim("SEG-6")
@given(st.lists(st.tuples(sides, sides), min_size=2, max_size=3))
def test_mask_iou_is_box_iou_on_whole_rectangles(rectangles):
    masks = np.zeros((len(rectangles), 8, 8), bool)
    for mask, (xs, ys) in zip(masks, rectangles, strict=True):
        mask[slice(*ys), slice(*xs)] = True
    boxes = reference.masks_to_boxes(masks, pixel_offset=0)
    assert boxes == [[xs[0], ys[0], xs[1], ys[1]] for xs, ys in rectangles]
    assert reference.mask_iou(masks, masks) == reference.box_iou(boxes, boxes)


@pytest.mark.claim("SEG-6")
def test_crossed_diagonals_have_one_box_and_share_no_pixel():
    masks = [[[1, 0], [0, 1]], [[0, 1], [1, 0]]]
    assert reference.masks_to_boxes(masks, pixel_offset=0) == [[0, 0, 2, 2]] * 2
    assert reference.mask_iou(masks, masks) == [[1, 0], [0, 1]]


@pytest.mark.claim("SEG-7")
def test_merging_two_individuals_costs_nothing_semantically():
    merged, apart = np.array([[[[(0, 1), (0, 1)]]], [[[(0, 1), (0, 2)]]]])
    assert reference.mean_iou(merged[..., 0], apart[..., 0], 1) == 1
    assert reference.mask_iou(merged[..., 1] == 1, apart[..., 1] == 1) == [[Fraction(1, 2)]]
    assert reference.panoptic_quality(merged, apart, [0], []) == 0


@pytest.mark.claim("PAN-1")
@given(call=arguments("panoptic_quality", domain={"max_side": 8, "void_in_targets": False}))
def test_matches_are_unique_and_pq_is_sq_times_rq_in_each_class(call):
    for category, tally in reference.panoptic_tallies(**call).items():
        matches = []
        for pair in zip(call["predictions"], call["targets"], strict=True):
            ids = [
                np.where(m[..., 0] == category, m[..., 1] * (category in call["things"]), -1)
                for m in pair
            ]
            found, true = ([m == one for one in np.unique(m[m >= 0])] for m in ids)
            ious = np.array(reference.mask_iou(found, true)).reshape(len(found), len(true))
            assert all(((2 * ious > 1).sum(axis) <= 1).all() for axis in (0, 1))
            matches += ious[2 * ious > 1].tolist()
        assert sorted(tally.matches) == sorted(matches)
        assert tally.pq is None or tally.pq == tally.sq * tally.rq


@pytest.mark.claim("PAN-1")
def test_the_mean_pq_is_not_the_product_of_the_means():
    call = [[[(1, 0)] * 4]], [[[(1, 0)] * 3 + [(8, 0)]]], [], [1, 8]
    tallies = reference.panoptic_tallies(*call).values()
    assert [(one.pq, one.sq, one.rq) for one in tallies] == [(0.75, 0.75, 1), (0, 0, 0)]
    sq, rq = sum(one.sq for one in tallies) / 2, sum(one.rq for one in tallies) / 2
    assert (reference.panoptic_quality(*call), sq * rq) == (Fraction(3, 8), Fraction(3, 16))
