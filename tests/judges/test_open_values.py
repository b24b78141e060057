"""What overflows or is 0/0 may have any value. That excuses nothing next to it."""

import math

import numpy as np
import pytest

from detspec import reference
from tests.judges.hearings import holds, judged, plain, said

NAN, UNIT = math.nan, 2.0**-24
HALF_OF_FLOAT16 = 65504 // 2


def open_columns(accepts, right):
    """The places in a row of right numbers where NaN is accepted too."""
    right = plain(right)
    assert accepts(right) != "no"
    return [i for i in range(len(right)) if accepts([*right[:i], NAN, *right[i + 1 :]]) != "no"]


@pytest.mark.parametrize(
    ("t_w", "anchor", "columns"),
    [
        (0, (32000, 0, HALF_OF_FLOAT16, 8), []),
        (0, (32000, 0, 32768, 8), [0, 2]),
        (0, (0, -32768, 8, -32000), [1, 3]),
        (10.25, (0, 0, 2**-10, 2**-10), []),
        (10.5, (0, 0, 2**-10, 2**-10), [0, 2]),
    ],
)
def test_a_decoded_side_is_open_if_a_corner_or_its_growth_passes_half_the_range(
    t_w, anchor, columns
):
    call = [(0, 0, t_w, 0)], [anchor]
    (right,) = reference.decode_boxes(*call, max_log_ratio=None)

    def accepts(box):
        return said("decode_boxes", call, [box], "float16", clamp="none")

    assert open_columns(accepts, right) == columns


@pytest.mark.parametrize(("width", "columns"), [(HALF_OF_FLOAT16, []), (32768, [0, 2])])
def test_a_side_that_yolo_decodes_is_open_past_half_the_range(width, columns):
    call = [[[(0.5, 0.5, 1, 1, 1, 1)]]], 1, (8, width)
    ((right,),), scores = reference.yolov1_decode(*call, sizes="plain")

    def accepts(box):
        return said("yolov1_decode", call, ([[box]], scores), "float16", sizes="plain")

    assert open_columns(accepts, right) == columns


@pytest.mark.parametrize(
    ("box", "source", "fits"),
    [
        ((200, 0, 55, 9), "xywh", True),
        ((200, 0, 56, 9), "xywh", False),
        ((4, 4, 8, 8), "cxcywh", True),
        ((3, 4, 8, 8), "cxcywh", False),
    ],
)
def test_a_box_that_uint8_cannot_hold_has_no_right_conversion(box, source, fits):
    call = [box, (8, 8, 2, 2)], source, "xyxy"
    first, second = reference.box_convert(*call)
    assert said("box_convert", call, [(7, 7, 7, 7), second], "uint8") == ("no" if fits else "yes")
    assert said("box_convert", call, [first, (7, 7, 7, 7)], "uint8") == "no"


def test_a_box_far_below_0_converts_as_surely_as_one_above():
    assert said("box_convert", ([(-8, -8, -4, -4)], "xyxy", "xywh"), [(-8, -8, 4, 4)]) == "yes"


NO_AREA = [("box_iou", [(1, 1, 1, 1)], "empty_pair"), ("mask_iou", [[[0]]], "both_empty")]


@pytest.mark.parametrize(("name", "empty", "axis"), NO_AREA)
@pytest.mark.parametrize(
    ("value", "verdict"), [(1 + 4 * UNIT, "yes"), (1 - 4.5 * UNIT, "no"), (-1, "no"), (NAN, "no")]
)
def test_a_convention_for_0_over_0_is_held_to_four_roundings(name, empty, axis, value, verdict):
    assert said(name, [empty, empty], [[value]], **{axis: 1}) == verdict


def test_an_unspecified_score_of_two_empty_masks_is_nan_or_from_0_to_1():
    values = (NAN, -4 * UNIT, 1 + 4 * UNIT, -5 * UNIT, 1 + 5 * UNIT)
    verdicts = [said("dice", [[[[0]]]] * 2, [[v]], both_empty="unspecified") for v in values]
    assert verdicts == ["yes", "yes", "yes", "no", "no"]


@pytest.mark.parametrize("wrong", [-1, 0])
def test_the_standalone_test_accepts_a_nan_that_is_right_by_convention(wrong):
    failure = judged("mask_iou", [[[[1]]], [[[0]]]], [[wrong]], truth_empty="nan").failure
    assert [holds(failure, np.array([[value]])) for value in (wrong, NAN)] == [False, True]


@pytest.mark.parametrize(
    ("errors", "reduction", "legal"),
    [
        ([], "sum", [0]),
        ([], "mean", [0, 1, math.inf]),
        ([1], "mean", [1]),
        ([40000], "mean", [0, 1, math.inf]),
    ],
)
def test_a_mean_is_open_if_it_is_of_nothing_or_its_sum_overflows(errors, reduction, legal):
    predictions = np.outer(errors, np.ones(4))
    call = predictions, 0 * predictions, 0, reduction
    values = (0, 1, math.inf)
    assert [
        v for v in values if said("smooth_l1_loss reduction", call, v, "float16") != "no"
    ] == legal


def test_the_loss_of_no_masks_is_0():
    call = np.zeros((0, 2, 3, 3)), np.zeros(0), np.zeros((0, 3, 3))
    assert [said("mask_loss", call, value) for value in (0, NAN)] == ["yes", "no"]


def test_a_subject_need_not_give_the_gradient_by_its_targets():
    call = [(2, 0, 0, 0)], [(0, 0, 0, 0)], 1
    assert said("smooth_l1_loss target_gradient", call, [(1.5, 0, 0, 0)]) == "yes"


@pytest.mark.parametrize(
    ("targets", "ignored", "conventions", "legal"),
    [
        ([[0, 1], [0, 0]], 1, {"ignored_class": "skipped"}, [2 / 3]),
        ([[0, 1], [0, 0]], 1, {"ignored_class": "scored"}, [1 / 3]),
        ([[0, 2], [0, 0]], 2, {}, [1 / 3]),
        ([[2, 2], [0, 0]], 2, {"aggregation": "images"}, [1 / 4, 1 / 3, 2 / 3]),
        ([[2, 2], [0, 0]], 2, {"aggregation": "classes"}, [1 / 4]),
    ],
)
def test_a_mean_iou_is_open_only_where_a_whole_image_is_ignored(
    targets, ignored, conventions, legal
):
    call = [[[0, 0]], [[0, 1]]], np.array(targets)[:, None], 2, ignored
    verdicts = {
        v: said("mean_iou ignore_index", call, v, "int64", **conventions)
        for v in (1 / 4, 1 / 3, 2 / 3)
    }
    assert [value for value, verdict in verdicts.items() if verdict != "no"] == legal


@pytest.mark.parametrize(
    ("x1", "x2", "columns"), [(1.5, 1.5, [1]), (1.25, 1.25, []), (1.5 + 2**-23, 1.5 + 2**-22, [1])]
)
def test_a_box_without_width_covers_no_pixel_but_perhaps_one_whose_centre_is_on_it(x1, x2, columns):
    call = [[[1]]], [(x1, 0, x2, 1)], (1, 3)
    verdicts = [said("paste_masks", call, [[row]], method="sample") for row in np.eye(3) / 2]
    assert [column for column in range(3) if verdicts[column] != "no"] == columns


def test_the_standalone_test_refuses_a_nan_that_no_convention_gives():
    output = np.array([[NAN, -1]])
    failure = judged(
        "mask_iou", [[[[1, 0]]], [[[0, 1]], [[0, 0]]]], output, truth_empty="nan"
    ).failure
    assert not holds(failure, output)
