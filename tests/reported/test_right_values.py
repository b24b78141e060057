"""Small inputs on which real libraries have been wrong, with the answers that are right."""

import math
from fractions import Fraction

import pytest
import torch

from detspec import implementations, reference
from detspec.reference.heads import Selection
from detspec.reference.masks.panoptic import panoptic_tallies
from detspec.reference.masks.rle import rle_decode
from detspec.reference.masks.semantic import class_scores

SQUARE, FAR = [0, 0, 10, 10], [50, 50, 60, 60]


def truth(*boxes):
    return [{"boxes": list(boxes), "labels": [0] * len(boxes)}]


def found(*boxes):
    return [truth(*boxes)[0] | {"scores": [1 - rank / 16 for rank in range(len(boxes))]}]


def in_a_row(count):
    return [[20 * place, 0, 20 * place + 10, 10] for place in range(count)]


@pytest.mark.parametrize(
    ("boxes", "scores", "threshold", "kept"),
    [
        pytest.param([FAR, SQUARE, SQUARE], [0.5, 0.8, 0.9], 0.5, [2, 0], id="unsorted scores"),
        pytest.param([SQUARE, SQUARE], [0.5, 0.5], 0.5, [0], id="tied copies"),
        pytest.param([[0.1, 0.1, 0.5, 0.5]], [0.9], 0.5, [0], id="one box"),
        pytest.param(
            [[0, 0, 0.25, 0.25], [0.375, 0.375, 0.625, 0.625]],
            [0.9, 0.8],
            0.5,
            [0, 1],
            id="fractions",
        ),
        pytest.param([[0, 0, 1, 1], [5, 5, 6, 6]], [0.9, 0.8], 0, [0, 1], id="threshold 0"),
        pytest.param([[1, 1, 1, 2], [5, 5, 6, 6]], [0.9, 0.8], 0.5, [0, 1], id="no area"),
    ],
)
def test_nms(boxes, scores, threshold, kept):
    assert reference.nms(boxes, scores, threshold) == kept


def test_classes_stay_apart_at_negative_coordinates():
    assert reference.batched_nms([[-10, -10, 0, 0]] * 2, [0.9, 0.8], [0, 1], 0.5) == [0, 1]


def test_soft_nms_returns_decayed_scores_and_holds_the_best_box_to_the_floor():
    scores = reference.linear_soft_nms([SQUARE, [0, 0, 10, 5]], [0.9, 0.8], 0.3, 0)[1]
    assert scores == [0.9, 0.4]
    assert reference.soft_nms([SQUARE], [0.25], 0.5, 0.5) == ([], [])


def test_the_class_filter_comes_before_the_cap():
    only = Selection(classes=[1])
    (image,) = reference.postprocess(
        [[SQUARE, FAR]], [[[0.9, 0], [0, 0.8]]], 0.25, 0.5, 1, selection=only
    )
    assert image.labels == [1]


def test_each_image_is_judged_on_its_own_boxes():
    boxes, scores = [[SQUARE, FAR], [SQUARE, SQUARE], [SQUARE, FAR]], [[[0.9, 0.8], [0.7, 0.6]]] * 3
    images = reference.postprocess(
        boxes, scores, 0.25, 0.5, 9, selection=Selection(multi_label=True)
    )
    assert [len(image.labels) for image in images] == [4, 2, 4]


def test_six_anchors_are_anchors():
    prediction = [[[value] * 6 for value in (5, 5, 10, 10, 0.9)]]
    assert reference.yolo_postprocess(prediction, 0.25, 0.5, 100)[0].labels == [0]


def test_a_softmax_runs_over_the_classes():
    (image,) = reference.detr_postprocess([[[0, math.log(3), -50]]], [[[0.5] * 4]], 0.1, [(8, 8)])
    assert (image.labels, [*map(float, image.scores)]) == ([1], [pytest.approx(0.75)])


def test_an_odd_row_of_padding_goes_to_the_bottom():
    assert reference.unletterbox([[8, 8, 8, 8]], (32, 32), (62, 64)) == [[16, 16, 16, 16]]


def test_an_object_of_any_number_can_be_found():
    assert reference.coco_eval(found(SQUARE), truth(SQUARE))["AP"] == 1


def test_the_headline_ap_follows_the_highest_cap():
    assert reference.coco_eval(found(SQUARE), truth(SQUARE), max_dets=(1, 10, 300))["AP"] == 1


def test_boxes_that_share_a_corner_and_no_boxes_find_nothing():
    assert (
        reference.coco_eval(found([110, 110, 120, 120]), truth([100, 100, 110, 110]))["AP50"] == 0
    )
    assert reference.coco_eval(found(), truth(SQUARE))["AP"] == 0


def test_a_prediction_takes_its_second_best_object():
    objects = truth(SQUARE, [0, 3, 10, 13])
    assert reference.average_precision(found(SQUARE, [0, 1, 10, 11]), objects, 0.5) == 1


@pytest.mark.parametrize(
    ("hits", "objects", "points", "value"),
    [
        (1, 1, 101, 1),
        (1, 2, 101, Fraction(51, 101)),
        (3, 5, 101, Fraction(61, 101)),
        (3, 10, 11, Fraction(4, 11)),
    ],
)
def test_every_recall_point_that_is_reached_counts_and_no_other(hits, objects, points, value):
    scene = found(*in_a_row(hits)), truth(*in_a_row(objects))
    assert reference.average_precision(*scene, 0.5, integration=f"{points}_points") == value


def test_integer_boxes_have_fractional_answers():
    assert implementations.box_iou(*torch.tensor([[[0, 0, 2, 2]], [[0, 0, 2, 1]]])) == 0.5
    for box, dtype, centred in (
        ([128, 0, 130, 2], torch.uint8, [129, 1, 2, 2]),
        ([0, 0, 1, 3], torch.int64, [0.5, 1.5, 1, 3]),
    ):
        converted = implementations.box_convert(torch.tensor([box], dtype=dtype), "xyxy", "cxcywh")
        assert converted.tolist() == [centred]


def test_anchors_on_the_centres_of_cells_and_on_a_partial_cell():
    (anchor,) = reference.anchor_grid((8, 8), 8, [8], [1], centre_offset=0.5)
    assert list(anchor) == [0, 0, 8, 8]
    assert len(reference.anchor_grid((20, 20), 16, [8], [1])) == 2 * 2


def test_zero_offsets_give_the_anchor_when_pixels_are_counted():
    assert list(reference.decode_boxes([[0] * 4], [[0, 0, 9, 9]], pixel_offset=1)[0]) == [
        0,
        0,
        9,
        9,
    ]


def test_a_level_keeps_its_stride_on_a_thin_padded_image():
    maps = [torch.arange(128.0 / 2**level).expand(1, 1, 32 >> level, -1) for level in range(2, 6)]
    rois = torch.tensor([[0.0, 8, 4, 24, 12]])
    assert implementations.multiscale_roi_align(maps, rois, 1, 1) == 16 / 4


def test_roi_align_takes_whole_samples_and_keeps_a_small_roi_small():
    assert reference.roi_align_max([[[[1, 1], [1, 1]]]], [[0, 0, 0, 2, 2]], (1, 1), 1, 1) == [
        [[[1]]]
    ]
    ramp, roi = [[[[0, 1, 2]] * 3]], [0, 1, 1, 1.5, 1.5]
    assert reference.roi_align(ramp, [roi], (1, 1), 1, 1, aligned=True) == [[[[0.75]]]]


def test_dilation_multiplies_the_span_of_a_kernel():
    assert reference.conv_transpose_size(1, 3, dilation=2) == 5


def test_saturated_logits_leave_a_gradient_of_0_and_the_better_match():
    logit = torch.tensor([120.0], requires_grad=True)
    implementations.sigmoid_focal_loss(logit, torch.ones(1), 0.25, 0.5).backward()
    assert logit.grad == 0
    boxes = torch.tensor([[0.25, 0.25, 0.25, 0.25], [0.5, 0.5, 0.5, 0.5]]).half()
    call = torch.tensor([[-2], [12]]).half(), boxes, torch.tensor([0]), boxes[1:]
    assert implementations.detr_match(*call, class_cost="focal")[0].tolist() == [1]


def test_a_perfect_prediction_scores_1_whatever_is_absent():
    assert reference.mean_iou([[[0, 1]]], [[[0, 1]]], 3) == 1
    maps = [[[0, 0]], [[1, 1]]]
    assert reference.mean_dice(maps, maps, 2) == 1
    assert class_scores(maps, maps, 2) == [1, 1]


def test_a_prediction_on_an_empty_target_scores_0():
    assert reference.dice([[[1, 1], [1, 1]]], [[[0, 0], [0, 0]]]) == [[0]]


def test_each_category_has_its_own_panoptic_quality():
    predicted, target = ([[[[c, 0] for c in row]]] for row in ([1, 1, 1, 1], [1, 1, 1, 8]))
    tallies = panoptic_tallies(predicted, target, things=(), stuffs=(1, 8))
    assert {category: one.pq for category, one in tallies.items()} == {1: 0.75, 8: 0}


def test_the_box_of_an_empty_mask_and_of_runs_without_length():
    assert reference.masks_to_boxes([[[0, 0], [0, 0]]]) == [[0, 0, 0, 0]]
    assert reference.masks_to_boxes([rle_decode([1, 0, 3, 1, 4], (3, 3))], pixel_offset=0) == [
        [1, 1, 2, 2]
    ]
