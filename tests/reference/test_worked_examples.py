"""Numbers worked by hand for the reference's defaults, conventions and boundaries."""

import math
from fractions import Fraction as F

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

from detspec import reference as r
from detspec.reference import anchors, box_variants, derivatives, losses, matching, precision
from detspec.reference.heads import select
from detspec.reference.masks.panoptic import Tally
from detspec.reference.numbers import exp, log, maximum
from detspec.reference.precision.coco import iou_thresholds
from detspec.reference.regions.letterboxing import fit

RAMP = [[[[1, 2, 4, 8]]]]
SQUARE = [[[[1, 2], [3, 4]]]]


def test_boxes_without_area_give_0_where_a_quotient_is_0_over_0():
    dot = [(1, 1, 1, 1)]
    assert r.generalized_box_iou(dot, dot) == r.complete_box_iou(dot, dot) == [[0]]
    assert r.box_iou(dot, dot) == [[0]]


def test_an_eps_is_added_to_every_divisor():
    a, b = [F(0), F(0), F(2), F(2)], [F(1), F(1), F(3), F(3)]
    assert r.box_iou([a], [b], eps=1) == [[F(1, 8)]]
    assert box_variants.giou(a, b, 1) == F(1, 8) - F(2, 10)
    assert box_variants.diou(a, b, 1) == F(1, 8) - F(2, 19)
    tall, flat = [F(0), F(0), F(0), F(2)], [F(0), F(0), F(2), F(0)]  # v = 1
    assert box_variants.ciou(tall, flat, 1) == pytest.approx(-2 / 9 - 1 / 3)


def test_a_tied_maximum_splits_its_slope_and_a_constant_has_none():
    assert derivatives.gradient(lambda x: maximum(*x), [2, 2]) == [F(1, 2)] * 2
    assert derivatives.gradient(lambda x: maximum(*x), [2.5, 2]) == [1, 0]
    assert derivatives.gradient(lambda x: maximum(1, x[0]), [2]) == [1]
    assert derivatives.gradient(lambda x: 7, [2]) == [0]
    assert derivatives.gradient(lambda x: x[0] * derivatives.constant(x[0]), [3]) == [3]
    assert derivatives.constant(3) == 3
    assert derivatives.gradient(lambda x: exp(x[0]) + log(x[1]), [1, 4]) == pytest.approx(
        [math.e, 0.25]
    )


def test_a_decoded_side_grows_to_1000_from_16_and_shrinks_freely():
    (box,) = r.decode_boxes([(0, 0, 9, -9)], [(0, 0, 16, 16)])
    assert (box[2] - box[0], box[3] - box[1]) == pytest.approx((1000, 16 * math.exp(-9)))


def test_anchors_by_convention():
    def first(**conventions):
        return r.anchor_grid((7, 7), 5, [3], [1], **conventions)

    assert first()[1] == (3.5, -1.5, 6.5, 1.5)
    assert first(centre_offset="floor")[0] == (0.5, 0.5, 3.5, 3.5)
    assert first(centre_offset=0.5, spacing="derived")[1] == (3, 0, 6, 3)
    assert first(rounding="half_extents")[0] == (-2, -2, 2, 2)


def test_the_matcher_on_its_thresholds_and_without_objects():
    ious = [[0.9, 0.5, 0.25, 0.2]]
    assert r.match_anchors(ious, 0.5, 0.25) == [0, 0, -2, -1]
    assert r.match_anchors(ious, 0.5, 0.25, high_cmp=">", low_cmp="<=") == [0, -2, -1, -1]
    assert r.match_anchors(np.zeros((0, 2)), 0.5, 0.25) == [-1, -1]
    assert r.match_anchors([], 0.5, 0.25) == r.match_anchors([[]], 0.5, 0.25) == []
    floors = [
        r.match_anchors([[0, 0]], 0.5, 0.25, rescue_floor=one)
        for one in ("overlap", "one_anchor", "every_anchor")
    ]
    assert floors == [[-1, -1], [0, -1], [0, 0]]


def test_a_side_equal_to_the_least_size_is_too_small():
    boxes, scores = [(0, 0, 2, 9), (0, 0, 9, 2), (0, 0, 3, 3)], [[3], [2], [1]]
    assert select(boxes, scores, 0, None, None, r.Selection(min_size=2)).scores == [1]


@pytest.mark.parametrize(("side", "kept"), [(F(1, 1000), 0), (F(10005, 10**7), 1)])
def test_a_proposal_must_exceed_a_thousandth_and_a_detection_a_hundredth(side, kept):
    ((boxes, _),) = r.rpn_proposals(
        [[0]], [[[0] * 4]], [(0, 0, side, 1)], [1], [(9, 9)], 0, 0.5, 9, 9
    )
    (found,) = r.fast_rcnn_postprocess(
        [[0, 0]], [[0] * 8], [[(0, 0, 1, 10 * side)]], [(9, 9)], 0, 0.5, 9
    )
    assert len(boxes) == len(found.boxes) == kept


def test_the_l1_loss_has_no_slope_at_0():
    assert r.smooth_l1_loss_gradient([-0.5, 0, 0.5], [0, 0, 0], 0) == [-1, 0, 1]


def test_dice_loss_is_neither_smoothed_nor_squared_by_default():
    assert r.dice_loss([[0, 0]], [[1, 0]]) == [F(1, 2)]
    assert r.dice_loss_gradient([[0, 0]], [[1, 0]]) == [[F(-3, 16), F(1, 16)]]
    halves = [F(1, 2)] * 2
    assert losses.soft_dice(halves, [1, 0]) == F(1, 2)
    assert losses.dice_loss_slopes(halves, [1, 0]) == [F(-3, 16), F(1, 16)]


def test_reductions():
    reduced = [losses.reduced([1, 5], [2, 4], how) for how in ("none", "sum", "mean")]
    assert reduced == [([1, 5], [2, 4]), (6, [2, 4]), (3, [1, 2])]
    assert losses.reduced([], [], "mean") == (0, [])
    assert losses.reduced([3], [2], "mean") == (3, [2])


def test_a_divisor_without_positives_is_1():
    labels = [[-1, -2], [0, 3]]
    assert losses.focal_divisors(labels, "image") == [2, 4]
    assert losses.focal_divisors(labels, "batch") == [2, 2]
    assert losses.focal_divisors(labels[:1], "batch") == [1]
    divisors = [
        losses.detection_divisor([-1, 0, 2], by) for by in ("none", "positives", "predictions")
    ]
    assert (divisors, losses.detection_divisor([-1], "positives")) == ([1, 2, 3], 1)


def test_detr_weighs_class_l1_and_giou_as_1_5_and_2():
    call = [[0, 0]], [(1, 1, 2, 2)], [0], [(2, 1, 2, 2)]
    assert r.detr_cost(*call) == [[F(-1, 2) + 5 - F(2, 3)]]
    assert r.detr_cost(*call, giou_form="one_minus") == [[F(-1, 2) + 5 + F(4, 3)]]


@pytest.mark.parametrize(("logit", "winner"), [(1.7, 0), (1.85, 1)])
def test_the_match_has_the_same_weights(logit, winner):
    """Query 1 is 1/16 too wide: it pays 5/16 + 2/17, which a probability of 0.86 earns back."""
    boxes = [(0.5, 0.5, 1, 1), (0.5, 0.5, 1 + 1 / 16, 1)]
    logits = [[math.log(0.428 / 0.572), 0], [logit, 0]]
    assert r.detr_match(logits, boxes, [0], boxes[:1]) == ([winner], [0])


def test_nothing_to_assign():
    assert r.assignment([]) == matching.hungarian([]) == ([], [])


@pytest.mark.parametrize("shape", [(1, 3), (5, 5), (5, 6), (30, 30), (40, 45)], ids=str)
def test_the_hungarian_method_finds_the_least_cost(shape, seed):
    cost = np.random.default_rng(seed).integers(-300, 300, shape).tolist()
    least = matching.total_cost(cost, linear_sum_assignment(cost))
    assert matching.total_cost(cost, matching.hungarian(cost)) == least


def test_a_tally_of_segments():
    some, none, only_wrong = Tally([F(3, 4), F(1)], 1, 2), Tally(), Tally([], 1, 0)
    assert (some.pq, some.sq, some.rq) == (F(1, 2), F(7, 8), F(4, 7))
    assert (none.pq, none.sq, none.rq) == (None, None, None)
    assert (only_wrong.pq, only_wrong.sq, only_wrong.rq) == (0, 0, 0)


@pytest.mark.parametrize(("void", "wrong"), [(2, 1), (3, 0)])
def test_a_segment_is_excused_only_if_more_than_half_of_it_is_void(void, wrong):
    thing, others = [[[(0, 1)] * 4]], [[[(9, 0)] * void + [(1, 0)] * (4 - void)]]
    assert r.panoptic_tallies(thing, others, [0], [1])[0].false_positives == wrong
    excuses = r.Excuses(predicted_void="excused")
    assert r.panoptic_tallies(others, thing, [0], [1], excuses=excuses)[0].false_negatives == wrong


@pytest.mark.parametrize(
    ("counts", "text"),
    [([15], "?"), ([16], "`0"), ([0, 20, 1, 4], "0d01@"), ([0, 20, 1, 3], "0d01_O"), ([511], "o?")],
)
def test_the_digits_of_an_rle_string(counts, text):
    assert (r.rle_to_string(counts), r.rle_from_string(text)) == (text, counts)


@pytest.mark.parametrize("text", ["/", "p", "p0", "P"])
def test_a_string_that_is_no_rle_is_refused(text):
    with pytest.raises(ValueError, match="RLE string"):
        r.rle_from_string(text)


@pytest.mark.parametrize("side", [32, 96])
def test_both_ends_of_an_area_range_count_for_objects_and_for_misses(side):
    target = {"boxes": [(0, 0, side, side)], "labels": [0]}
    found = {
        "boxes": [(200, 0, 200 + side, side), (0, 0, side, side)],
        "scores": [1, 0.5],
        "labels": [0, 0],
    }
    figures = r.coco_eval([found], [target])
    by_size = [figures[name] for name in ("APs", "APm", "APl")]
    assert by_size == ([F(1, 2), F(1, 2), -1] if side == 32 else [-1, F(1, 2), F(1, 2)])


@pytest.mark.parametrize(
    ("area", "all_and_large"), [(0, (1, -1)), (10**10, (1, 1)), (10**10 + 1, (-1, -1))]
)
def test_the_areas_of_coco_run_from_0_to_ten_to_the_ten(area, all_and_large):
    one = {"boxes": [(0, 0, 1, 1)], "labels": [0], "scores": [1], "area": [area]}
    figures = r.coco_eval([one], [one])
    assert (figures["AP"], figures["APl"], figures["APs"]) == (*all_and_large, -1 if area else 1)


def test_the_float_grids_are_those_of_numpy_and_torch():
    import torch

    assert [*map(float, iou_thresholds("float64"))] == np.linspace(0.5, 0.95, 10).tolist()
    assert [*map(float, iou_thresholds("float32"))] == torch.linspace(0.5, 0.95, 10).tolist()
    assert [*map(float, precision.recall_points(100, "float32"))] == torch.linspace(
        0, 1, 101
    ).tolist()
    assert precision.recall_points(10, "exact") == tuple(F(i, 10) for i in range(11))
    assert precision.recall_points(10, "float64")[1] == F(1, 10)


def test_a_scene_without_objects_has_no_average_precision():
    empty = {"boxes": [], "labels": [], "scores": []}
    with pytest.raises(ValueError, match="at least one object"):
        r.average_precision([empty], [empty], 0.5)


@pytest.mark.parametrize(
    ("pad_split", "pads"),
    [
        ("floor", [0, 1, 1, 1, 1, 1, 2, 2]),
        ("half_even", [0, 1, 1, 2, 2, 2, 2, 2]),
        ("half_up", [1, 1, 1, 2, 2, 2, 2, 3]),
        ("from_ratio", [0, 1, 1, 1, 1, 2, 2, 2]),
        ("exact", [F(1, 2), 1, 1, F(3, 2), F(3, 2), F(3, 2), 2, F(5, 2)]),
        ("none", [0] * 8),
    ],
)
def test_the_split_of_a_letterboxs_padding(pad_split, pads):
    spare = [1, 2, F(22, 10), 3, F(319, 100), F(321, 100), 4, 5]
    assert [fit(F(10), 10 - F(one), 1, pad_split=pad_split).pad for one in spare] == pads


def test_a_letterboxed_side_keeps_one_pixel_and_no_padding_is_negative():
    assert fit(F(9), F(1), F(1, 4)) == (1, 4)
    assert fit(F(3), F(3), F(1), "none", drift=F(1, 100)).pad == 0


def test_regions_default_to_a_scale_of_1_and_a_sample_for_each_cell():
    roi = [(0, 0, 0, 3, 1)]
    assert r.roi_align(RAMP, roi, (1, 1)) == [[[[F(7, 2)]]]]
    assert r.roi_align_backward([[[[6]]]], RAMP, roi) == [[[[1, 2, 2, 1]]]]
    assert r.roi_align_max(RAMP, roi, (1, 1), 1, 3) == [[[[6]]]]
    assert r.roi_pool(RAMP, [(0, 0, 0, 1, 0)], (1, 1)) == [[[[2]]]]


@pytest.mark.parametrize(("side", "level"), [(111.75, 0), (112, 1)])
def test_multiscale_pooling_has_the_same_defaults_and_puts_224_on_level_4(side, level):
    levels = [[[[[(x * x + y) * (n + 1) for x in range(4)] for y in range(2)]]] for n in range(4)]
    call = [(0, 0, 0, side / 8, side * 8)], (1, 1)
    expected = r.roi_align(levels[level], *call, F(1, 4 * 2**level))
    assert r.multiscale_roi_align(levels, *call) == expected


@pytest.mark.parametrize(
    ("corner_rounding", "x1", "x2", "largest"),
    [
        ("half_away", 0, 5, 8),
        ("half_even", 0, 5, 4),
        ("half_away", -4, -1, 0),
        ("half_even", -4, -1, 1),
        ("none", 0, 3, 2),
        ("none", 0, 4, 4),
        ("half_away", 0, 1, 2),
    ],
)
def test_how_roi_pool_rounds_corners(corner_rounding, x1, x2, largest):
    pooled = r.roi_pool(RAMP, [(0, x1, 0, x2, 0)], (1, 1), 0.5, corner_rounding=corner_rounding)
    assert pooled == [[[[largest]]]]


def test_a_pasted_pixel_on_the_threshold_is_set_and_a_flat_box_sets_none():
    assert r.paste_masks([[[0.5]]], [(0, 0, 1, 1)], (1, 1), threshold=0.5) == [[[1]]]
    assert r.paste_masks([[[1]]], [(0.5, 0, 0.5, 1)], (1, 1)) == [[[0]]]


def test_convolutions_default_to_a_stride_and_dilation_of_1_without_padding():
    assert (r.conv_size(7, 3), r.conv_transpose_size(5, 3)) == (5, 7)
    assert (r.restoring_output_padding(8, 3), r.restoring_output_padding(8, 2, 3)) == (0, 0)
    assert r.conv2d(RAMP, [[[[1, 10]]]]) == [[[[21, 42, 84]]]]
    assert r.conv_transpose2d(SQUARE, [[[[1, 10]]]]) == [[[[1, 12, 20], [3, 34, 40]]]]
    assert r.convolution_matrix([[1, 10]], (1, 3)) == [[1, 10, 0], [0, 1, 10]]
    assert r.overlap_counts(3, 2) == [1, 2, 2, 1]


def test_one_cell_between_aligned_corners_is_the_first():
    assert r.upsample_bilinear(SQUARE, (1, 2), sampling="corners") == [[[[1, 2]]]]


@pytest.mark.parametrize(
    ("resampling", "row"),
    [
        ("half_pixel", [F(3, 2), 6]),
        ("align_corners", [1, 8]),
        ("antialiased", [F(3 * 1 + 3 * 2 + 4, 7), F(2 + 3 * 4 + 3 * 8, 7)]),
    ],
)
def test_a_crop_of_four_cells_is_read_at_two_places(resampling, row):
    crops = r.crop_and_resize([RAMP[0][0] * 2], [(0, 0, 4, 2)], (2, 2), resampling=resampling)
    assert crops == [[[row, row]]]


def test_aligned_corners_put_the_middle_pixel_between_the_middle_cells():
    crops = r.crop_and_resize([RAMP[0][0] * 2], [(0, 0, 4, 2)], (2, 3), resampling="align_corners")
    assert crops == [[[[1, 3, 8]] * 2]]


@pytest.mark.parametrize(("clip", "corner"), [("size", [8, 4]), ("size-1", [7, 3])])
def test_a_box_over_the_whole_input_comes_back_as_the_image(clip, corner):
    assert r.unletterbox([(0, 0, 16, 16)], (16, 16), (4, 8), clip=clip) == [[0, 0, *corner]]


@pytest.mark.parametrize(("scale_up", "box"), [(True, [0, 4, 16, 12]), (False, [4, 6, 12, 10])])
def test_a_small_image_is_centred_whether_or_not_it_is_enlarged(scale_up, box):
    assert r.letterbox([(0, 0, 8, 4)], (16, 16), (4, 8), scale_up=scale_up) == [box]


def test_a_resized_mask_has_a_border_of_zeros_and_fills_whole_pixels():
    """The box grows to the six pixels from 0 to 5, which is two for each of three cells."""
    (plane,) = r.paste_masks([[[16]]], [(2, 2, 3.5, 3.5)], (6, 6), method="resize")
    weights = [0, 1, 3, 3, 1, 0]
    assert plane == np.outer(weights, weights).tolist()


@pytest.mark.parametrize(
    ("clip", "box"),
    [("none", (-4, -8, 12, 24)), ("sides", (0, 0, 8, 16)), ("corners", (0, 0, 8, 16))],
)
def test_a_default_box_of_twice_the_image(clip, box):
    assert r.default_boxes((16, 8), (1, 1), (2, 2), [], clip=clip) == [box, box]


@pytest.mark.parametrize("coder", ["exp", "squared"])
def test_zero_logits_put_a_yolo_anchor_on_the_centre_of_its_cell(coder):
    decoded = r.yolov3_decode(np.zeros((1, 6, 1, 1)), [(6, 12)], 8, coder=coder)
    assert decoded == ([[(1, -2, 7, 10)]], [[[F(1, 4)]]])


def test_by_default_an_anchor_competes_in_its_best_class_and_the_cap_comes_after_nms():
    boxes, scores = [(0, 0, 8, 8), (0, 0, 8, 7), (20, 0, 28, 8)], [[4, 1], [3, 1], [1, 1]]
    assert select(boxes, scores, 0, 0.5, 9, r.Selection()).labels == [0, 0]
    assert select(boxes, scores, 0, 0.5, 2, r.Selection()).scores == [4, 1]
    assert select(boxes, scores, 0, 0.5, 2, r.Selection(top_k="before")).scores == [4]


def test_offsets_are_not_weighted_by_default():
    (offsets,) = r.encode_boxes([(0, 0, 4, 8)], [(0, 0, 2, 2)])
    assert offsets == pytest.approx([1 / 2, 3 / 2, math.log(2), math.log(4)])
    assert r.decode_boxes([offsets], [(0, 0, 2, 2)]) == [pytest.approx((0, 0, 4, 8))]


def test_the_overlap_with_a_crowd_is_the_share_of_the_prediction_that_lies_in_it():
    found = {"boxes": [(0, 0, 4, 1)], "labels": [0], "scores": [1]}
    objects = {"boxes": [(1, 0, 9, 1)] * 2, "labels": [0, 0], "iscrowd": [0, 1]}
    ((group,),) = precision.groups_by_class([found], [objects]).values()
    assert group.ious == [[F(3, 9), F(3, 4)]]


def test_by_default_no_pixel_is_added_and_two_points_do_not_overlap():
    box, anchor = [F(0), F(0), F(4), F(2)], [F(0), F(0), F(2), F(2)]
    assert anchors.encode_box(box, anchor)[:2] == [F(1, 2), 0]
    assert anchors.decode_box([F(1, 2), F(0), F(0), F(0)], anchor) == (1, 0, 3, 2)
    assert (r.Overlap().iou(box, anchor), r.Overlap().iou([1] * 4, [1] * 4)) == (F(1, 2), 0)


@pytest.mark.parametrize(("cap", "scores"), [("anchors", [3]), ("as_given", [3, 2])])
def test_one_anchor_gives_two_detections_only_if_the_cap_is_taken_as_given(cap, scores):
    (found,) = r.nms_free_postprocess([[(0, 0, 1, 1)]], [[[1, 3, 2]]], 0, 2, cap=cap)
    assert found.scores == scores


@pytest.mark.parametrize(("pad_split", "pad"), [("half_up", 2), ("from_ratio", 1)])
def test_only_one_split_pads_the_side_as_it_was_before_rounding(pad_split, pad):
    assert fit(F(10), F(72, 10), 1, pad_split=pad_split).pad == pad
