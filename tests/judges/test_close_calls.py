"""Where rounding can move a decision, both sides are legal. Everywhere else, only one is."""

import numpy as np
import pytest

from detspec import reference
from detspec.reference.masks import iou_ratio
from detspec.spec.core.bounded import Bounded
from detspec.spec.core.dtypes import DTYPES
from detspec.spec.heads.anchored_judge import _clipped
from detspec.spec.masks.overlap import legal_scores
from tests.judges.hearings import said

ABOVE, BELOW = 1 + 2**-23, 1 - 2**-23


@pytest.mark.parametrize("level", [3, 4, 5])
def test_the_step_to_a_pyramid_level(level):
    def legal(*sides):
        boxes = [[(0, 0, side, side) for side in sides]]
        return [
            said("fpn_level", boxes, [one] * len(sides)) for one in (level - 1, level - 0.5, level)
        ]

    side = 14 * 2**level
    assert legal(side) == ["no", "no", "yes"]
    assert legal(side - 0.01) == ["yes", "no", "no"]
    assert legal(side * BELOW) == legal(side * ABOVE) == ["yes?", "no", "yes?"]
    assert legal(side * ABOVE, side) == ["no", "no", "yes"]


@pytest.mark.parametrize(
    ("x1", "x2", "width", "columns", "legal"),
    [
        (2, 6, 8, 2, {1}),
        (2, 6 * BELOW, 8, 2, {0, 1}),
        (2, 5.99, 8, 2, {0}),
        (2, 4, 6, 2, {0, 1}),
        (2, 6, 8, 6, {2, 3}),
        (0, 2**23, 2**23, 2, {0, 1}),
        (0, 2**22, 2**22, 2, {1}),
    ],
)
def test_a_centre_on_the_edge_of_a_cell(x1, x2, width, columns, legal):
    call = [(x1, 0, x2, 2)], (4, width), (1, columns)
    assert {c for c in range(-1, 5) if said("yolov1_cells", call, [(0, c)]) != "no"} == legal


@pytest.mark.parametrize(
    ("x1", "x2", "scale", "bins", "legal"),
    [
        (0, 1.5, 1, 1, {3}),
        (0, 1.5 * BELOW, 1, 1, {2, 3}),
        (0, 1.499, 1, 1, {2}),
        (0, 5, 0.3, 1, {2, 3}),
        (0, 3, 1, 2, {2}),
        (0, 5, 1, 3, {2, 3}),
        (-3, -0.5 * ABOVE, 1, 1, {0, 1}),
        (7.5 * BELOW, 9, 1, 1, {0, 1, 2, 3, 4, 5, 6, 7, 8}),
    ],
)
def test_the_first_bin_of_roi_pool_ends_on_a_cell(x1, x2, scale, bins, legal):
    """Cell i of the one row holds i + 1, so a bin's maximum says where it ends."""
    call = np.arange(1, 9).reshape(1, 1, 1, 8), [(0, x1, 0, x2, 0)], (1, bins), scale
    right = reference.roi_pool(*call)[0][0][0]
    outputs = {first: [[[[first, *right[1:]]]]] for first in range(-1, 10)}
    assert {first for first, one in outputs.items() if said("roi_pool", call, one) != "no"} == legal


@pytest.mark.parametrize(
    ("x1", "x2", "samples", "legal"),
    [
        (-2, 0, 1, [4]),
        (-2 * ABOVE, 0, 1, [0, 4]),
        (-2.01, 0, 1, [0]),
        (3, 5, 1, [8]),
        (3, 5 * ABOVE, 1, [0, 8]),
        (0, 2, 0, [2]),
        (0, 2 * ABOVE, 0, [2, 16 / 9]),
    ],
)
def test_a_sample_of_roi_align_at_the_edge_or_a_bin_of_whole_cells(x1, x2, samples, legal):
    call = np.reshape([4, 0, 4, 8], (1, 1, 1, 4)), [(0, x1, 0, x2, 1)], (1, 1), 1, samples
    accepted = [
        v for v in (0, 1, 16 / 9, 2, 4, 8, 17) if said("roi_align", call, [[[[v]]]]) != "no"
    ]
    assert set(legal) <= set(accepted)
    assert accepted == legal or (len(legal) > 1 and 17 not in accepted)


@pytest.mark.parametrize(("value", "legal"), [(0.5, [0, 1]), (0.49, [0]), (0.51, [1])])
def test_a_pasted_pixel_on_the_threshold_is_0_or_1_and_nothing_between(value, legal):
    call = [[[value]]], [(0, 0, 1, 1)], (1, 1)
    outputs = (-1, 0, 0.25, 0.5, 1, 2)
    conventions = {"method": "sample", "threshold": 0.5}
    assert [
        v for v in outputs if said("paste_masks", call, [[[v]]], **conventions) != "no"
    ] == legal


@pytest.mark.parametrize(
    ("image_size", "size_rounding", "heights"),
    [
        ((5, 16), "nearest", [2, 3]),
        ((6, 16), "floor", [3]),
        ((9, 24), "floor", [2, 3]),
        ((10, 24), "floor", [3]),
    ],
)
def test_a_letterboxed_side_that_may_round_either_way(image_size, size_rounding, heights):
    call = [(0, 0, *image_size[::-1])], (8, 8), image_size
    conventions = {"size_rounding": size_rounding, "pad_split": "none", "gain": "per_axis"}
    legal = [h for h in range(6) if said("letterbox", call, [(0, 0, 8, h)], **conventions) != "no"]
    assert legal == heights


@pytest.mark.parametrize(("dtype", "slack"), [("float32", 4 * 2 * 2**-24), ("float16", 4 * 2**-11)])
def test_an_assignment_may_cost_a_few_roundings_of_the_largest_cost_more(dtype, slack):
    def dearer_by(extra):
        return said("assignment", [[(extra, 0, 1), (0, 0, 1)]], [(0, 1), (0, 1)], dtype)

    assert [dearer_by(pairs * slack) for pairs in (2, 2.25)] == ["yes", "no"]


@pytest.mark.parametrize(("spread", "verdict"), [(0, "yes"), (7, "yes?"), (9, "yes")])
def test_costs_that_differ_by_less_than_twice_that_are_undecided(spread, verdict):
    cost = [(1 - spread * 2**-11, 1), (1, 1)]
    assert said("assignment", [cost], [(0, 1), (0, 1)], "float16") == verdict


TWINS = [(0, 0, 8, 4), (0, 0, 8, 2), (20, 0, 24, 4)]


@pytest.mark.parametrize(
    ("scores", "limit", "output", "conventions", "verdict"),
    [
        ([1, 0.75, 0.5], 0.125, ([0, 2, 1], [1, 0.5, 0.375]), {}, "yes"),
        ([1, 0.75, 0.5], 0.125, ([0, 1, 2], [1, 0.375, 0.5]), {}, "no"),
        ([1, 0.75, 0.5], 0.125, ([0, 1, 2], [1, 0.375, 0.5]), {"output_order": "input"}, "yes"),
        ([1, 0.75, 0.5], 0.125, ([0, 2, 1], [1, 0.5, 0.375]), {"output_order": "input"}, "no"),
        ([1, 0.75, 0.5], 0.4, ([2, 0], [0.5, 1]), {}, "no"),
        ([1, 0.75, 0.5], 0.4, ([2, 0], [0.5, 1]), {"output_order": "unspecified"}, "yes"),
        ([1, 0.75, 0.25], 0.4, ([1, 0], [0.75, 0.5]), {}, "no"),
        ([1, 1, 0.25], 0.4, ([1, 0], [1, 0.5]), {}, "yes"),
        ([1, 0.75, 0.25], 0.375, ([0], [1]), {}, "yes?"),
        ([1, 0.75, 0.25], 0.375, ([0, 1], [1, 0.375]), {}, "yes?"),
        ([1, 0.75, 0.5], 0.5, ([0], [1]), {"score_cmp": ">"}, "yes"),
        ([1, 0.75, 0.5], 0.5, ([0], [1]), {"score_cmp": ">="}, "no"),
        ([0.25, 0.125, 0.125], 0.5, ([0], [0.25]), {}, "no"),
        ([0.25, 0.125, 0.125], 0.5, ([0], [0.25]), {"first_pick": "unfiltered"}, "yes"),
        ([1, 0.75, 0.25], 0.5, ([0, 3], [1, 1]), {}, "no"),
        ([1, 0.75, 0.25], 0.5, ([0, -1], [1, 1]), {}, "no"),
    ],
)
def test_soft_nms_where_one_box_halves_another(scores, limit, output, conventions, verdict):
    assert said("linear_soft_nms", (TWINS, scores, 0.25, limit), output, **conventions) == verdict


@pytest.mark.parametrize(("width", "verdicts"), [(8, ["yes", "no"]), (6, ["yes?", "yes?"])])
def test_soft_nms_with_an_iou_on_the_threshold(width, verdicts):
    call = [(0, 0, width, 4), (0, 0, width, 2)], [1, 0.75], 0.5, 0.125
    outputs = (([0, 1], [1, score]) for score in (0.75, 0.375))
    assert [said("linear_soft_nms", call, one, iou_cmp=">") for one in outputs] == verdicts


def test_a_decimal_threshold_may_be_compared_before_or_after_it_is_rounded():
    for limit in (0.1, 0.7):  # float32 rounds one up and the other down
        call = [[(0, 0, 8, 4)]], [[[limit]]], limit, 0.5, 9
        outputs = [[]], [[(0, 0, 8, 4, np.float32(limit), 0)]]
        assert [said("postprocess", call, one) for one in outputs] == ["yes?", "yes?"]
    labels = [said("match_anchors", ([[1, 0.7]], 0.7, 0.1), [0, label]) for label in (-2, -1, 0)]
    assert labels == ["yes", "no", "yes"]
    labels = [
        said("match_anchors", ([[1, 0.1]], 0.7, 0.1), [0, one], low_cmp="<=") for one in (-2, -1, 0)
    ]
    assert labels == ["yes", "yes", "no"]


def test_a_score_of_0_passes_a_threshold_of_0_and_is_suppressed_across_classes():
    call = [[(0, 0, 8, 4)]], [[[0.5, 0]]], 0, 0.5, 9
    conventions = {"score_cmp": ">=", "multi_label": True, "class_mode": "agnostic"}
    assert said("postprocess", call, [[(0, 0, 8, 4, 0.5, 0)]], **conventions) == "yes"


@pytest.mark.parametrize(("returned", "verdict"), [("float32", "yes"), ("float64", "no")])
def test_scores_that_only_float64_tells_apart_tie_for_a_float32_answer(returned, verdict):
    call = [TWINS[1:]], [[[0.7], [0.7 + 1e-10]]], 0.5, 0.5, 9
    rows = np.array([(*TWINS[1], 0.7, 0), (*TWINS[2], 0.7 + 1e-10, 0)], returned)
    assert said("postprocess", call, [rows], "float64") == verdict


@pytest.mark.parametrize(
    ("x1", "x2", "legal"),
    [(0, -18, {2, 3}), (0, -22, {2}), (0, 18, {2, 3}), (0, 22, {3}), (-6, 22, {2, 3})],
)
def test_a_corner_of_roi_pool_drifts_by_eight_roundings_of_the_side(x1, x2, legal):
    """x2 counts roundings from 1.5. The side is taken as 1 more than its largest coordinate."""
    call = np.arange(1, 9).reshape(1, 1, 1, 8), [(0, x1, 0, 1.5 + x2 * 2**-24, 0)], (1, 1), 1
    assert {v for v in range(5) if said("roi_pool", call, [[[[v]]]]) != "no"} == legal


@pytest.mark.parametrize("value", [0.1, 0.7])
def test_a_maximum_may_be_rounded_up_or_down_to_float32(value):
    call = [[[[value]]]], [(0, 0, 0, 0, 0)], (1, 1), 1
    assert said("roi_pool", call, np.full((1, 1, 1, 1), value, np.float32), "float64") == "yes"


def test_a_letterboxed_side_within_a_few_roundings_of_a_whole_number():
    height = pow(640, -1, 10001)  # which is resized to 1/10001 above a whole number
    whole, call = height * 640 // 10001, ([(0, 0, 10001, height)], (640, 640), (height, 10001))
    conventions = {"size_rounding": "floor", "pad_split": "none", "gain": "per_axis"}
    verdicts = [
        said("letterbox", call, [(0, 0, 640, whole + step)], **conventions)
        for step in (-2, -1, 0, 1)
    ]
    assert verdicts == ["no", "yes", "yes", "no"]


@pytest.mark.parametrize(("after", "index", "legal"), [(4, 2, [2]), (6, 3, [1, 2])])
def test_a_nearest_cell_on_an_edge_is_open_unless_the_scale_is_a_power_of_two(after, index, legal):
    call = [[[[1, 2]]]], (1, after)
    outputs = {v: [[[[1] * index + [v] + [2] * (after - index - 1)]]] for v in (1, 2)}
    assert [v for v in outputs if said("upsample_nearest", call, outputs[v]) == "yes"] == legal


def test_bilinear_positions_are_held_to_the_precision_of_float64():
    outputs = ([[[[0, 0.5 + error, 1]]]] for error in (1e-15, 1e-9))
    call = [[[[0, 1]]]], (1, 3)
    assert [said("upsample_bilinear", call, one, "float64") for one in outputs] == ["yes", "no"]


def strips(*spans):
    """Masks of one row, each from a start to an end."""
    columns = np.arange(max(end for _, end in spans) + 1)
    return [[(start <= columns) & (columns < end)] for start, end in spans]


@pytest.mark.parametrize(
    ("ends", "threshold", "dtype", "conventions", "dropped_and_kept"),
    [
        ((8, 4), 0.5, "bool", {}, ("no", "yes")),
        ((6, 3), 0.5, "bool", {}, ("yes?", "yes?")),
        ((128, 128), 1, "bfloat16", {}, ("no", "yes")),
        ((256, 128), 0.5, "bfloat16", {}, ("yes?", "yes?")),
        ((2, 1), 0.5001, "bool", {}, ("no", "yes")),
        ((2, 1), 0.5001, "bool", {"smoothing": 1e-3}, ("yes?", "yes?")),
        ((0, 0), 0.5, "bool", {"both_empty": 1}, ("yes", "no")),
        ((0, 0), 1, "bool", {"both_empty": 1}, ("yes", "yes")),
        ((0, 0), 0, "bool", {"both_empty": 0}, ("yes", "yes")),
        ((0, 0), 1, "bool", {"both_empty": 0}, ("no", "yes")),
    ],
)
def test_two_masks_at_the_threshold(ends, threshold, dtype, conventions, dropped_and_kept):
    call = strips(*((0, end) for end in ends)), [1, 0.5], threshold
    verdicts = (said("mask_nms", call, kept, dtype, **conventions) for kept in ([0], [0, 1]))
    assert tuple(verdicts) == dropped_and_kept


def test_a_close_call_is_settled_by_another_mask_that_surely_suppresses():
    call = strips((0, 3), (1, 6), (0, 6)), [1, 0.75, 0.5], 0.5
    assert said("mask_nms", call, [0, 1]) == "yes"


@pytest.mark.parametrize(("pixels", "verdict"), [(256, "yes"), (257, "yes?")])
def test_a_count_that_bfloat16_cannot_hold_leaves_an_iou_undecided(pixels, verdict):
    assert said("mask_iou", [strips((0, pixels))] * 2, [[1]], "bfloat16") == verdict


@pytest.mark.parametrize(("error", "verdict"), [(0.9 * 2**-10, "yes"), (1.1 * 2**-10, "no")])
def test_a_stamp_that_is_cut_off_may_still_spread_four_roundings_of_itself(error, verdict):
    call = [[[[-64, 1, 1]]]], [[[[-64]], [[1]]]], (1, 1), (0, 1), (0, 0), (1, 1)
    assert said("conv_transpose2d", call, [[[[-64]], [[1 + error]]]]) == verdict


def test_an_eps_in_a_divisor_only_lowers_a_precision():
    outputs = ([[1 + error], [1]] for error in (-1e-6, 1e-6))
    verdicts = [said("precision_recall_curve", ([1], 1), one, eps=1e-6) for one in outputs]
    assert verdicts == ["yes", "no"]


@pytest.mark.parametrize(("x2", "leaves"), [(253, False), (254, True)])
def test_a_box_may_leave_an_image_whose_side_is_rounded(x2, leaves):
    boxes = Bounded.exactly([[(0, 0, x2, 1)]], DTYPES["bfloat16"])  # in which 257 is off by 1
    assert _clipped(boxes, np.array([(8, 257)]), {"clip": True})[1] == leaves


def test_a_close_call_is_not_settled_by_a_mask_that_scores_lower():
    call = strips((0, 3), (1, 6), (0, 6)), [1, 0.5, 0.75], 0.5
    assert said("mask_nms", call, [0, 1]) == "yes?"


@pytest.mark.parametrize("end", ["low", "high"])
def test_a_threshold_on_an_end_of_the_legal_ious_of_two_masks_is_open(end):
    _, legal = legal_scores(iou_ratio, np.array([1.0, 3, 1]), DTYPES["bool"], smoothing=1e-5)
    call = strips((0, 3), (0, 1)), [1, 0.5], float(getattr(legal, end))
    assert [said("mask_nms", call, kept, "bool") for kept in ([0], [0, 1])] == ["yes?", "yes?"]


def test_a_crop_is_held_to_the_precision_of_float64():
    call = [[[0, 1], [0, 1]]], [(0, 0, 2, 2)], (2, 3)
    outputs = ([[[[0, 0.5 + error, 1]] * 2]] for error in (1e-15, 1e-9))
    assert [said("crop_and_resize", call, one, "float64") for one in outputs] == ["yes", "no"]


def test_a_map_of_zeros_is_decided():
    assert said("upsample_bilinear", ([[[[0]]]], (1, 2)), [[[[0, 0]]]]) == "yes"
