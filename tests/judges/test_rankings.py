"""The judges of matching and of AP, on crowded scenes where rounding decides nothing."""

from fractions import Fraction
from random import Random

import numpy as np
import pytest

from detspec import spec
from detspec.reference.precision import STEPS, recall_points, sampled_precision
from detspec.spec.core.dtypes import FLOAT32
from detspec.spec.precision.curves import legal_areas
from detspec.spec.precision.masks import tight_boxes
from tests.judges.hearings import (
    in_a_word,
    judged,
    plain,
    some_conventions,
    trial_of,
    usual_conventions,
    verdict_on,
)

# Nested boxes, no two of which overlap a third alike. Their IoUs include 1/2, 3/4 and 4/5, and
# their areas lie below, on and above the 32 x 32 that ends COCO's small objects.
BOXES = [(0, 0, width, 128) for width in (7.25, 8, 10, 12, 16, 16)] + [(200, 0, 296, 96)]
FAR = 1e-4


def some_image(choose, scores, flags):
    """Equal objects tie exactly only at a power of two, so no others are drawn twice."""

    def boxes(count, draw=choose.choices):
        corners = np.reshape(draw(BOXES, k=count), (-1, 4))
        return {"boxes": corners, "labels": np.array(choose.choices([0, 0, 0, 1], k=count))}

    found, objects = choose.randint(0, 4), choose.randint(1, 3)
    marked = {flag: np.array(choose.choices([0, 0, 1], k=objects)) for flag in flags}
    ranked = {"scores": [scores.pop() for _ in range(found)]}
    return boxes(found) | ranked, boxes(objects, choose.sample) | marked


def scenes(record, flags, choose, count, *more):
    while count:
        scores = [rank / 16 for rank in choose.sample(range(1, 9), 8)]
        images = [some_image(choose, scores, flags) for _ in range(choose.randint(1, 2))]
        arguments = [*map(list, zip(*images, strict=True)), *map(choose.choice, more)]
        named = dict(zip(record.argument_names, arguments, strict=True))
        case = record.settle(record.layout.unpack(**named), FLOAT32)
        if record.is_valid(case):
            conventions = some_conventions(record, choose) | {"pixel_offset": 0, "eps": 0}
            if "unspecified" not in conventions.values():
                count -= 1
                yield case, conventions


@pytest.mark.parametrize("flags", [(), ("difficult",), ("iscrowd",)], ids=str)
def test_only_the_reference_has_a_legal_average_precision(flags, seed):
    record = spec.operation("average_precision").with_options(flags)
    choose = Random(f"{flags} {seed}")
    for case, conventions in scenes(record, flags, choose, 50, [0.5, 0.75]):
        conventions["max_dets"] = choose.choice(["all", 1, 2])
        right = float(record.answer(case, conventions))
        for error in (0, -FAR, FAR):
            verdict = verdict_on(
                record, trial_of(record, case, right + error, FLOAT32), conventions
            )
            assert (verdict.failure is None) == (error == 0), (case, conventions)
            assert not verdict.undecided


@pytest.mark.parametrize("flags", [(), ("iscrowd",)], ids=str)
def test_only_the_reference_has_legal_coco_figures(flags, seed):
    record = spec.operation("coco_eval").with_options(flags)
    choose = Random(f"{flags} {seed}")
    for case, conventions in scenes(record, flags, choose, 15):
        conventions["iou_cmp"] = ">="
        right = plain(record.answer(case, conventions))
        verdict = verdict_on(record, trial_of(record, case, right, FLOAT32), conventions)
        assert (verdict.failure, verdict.undecided) == (None, False), case
        for name in choose.sample(list(right), 4):
            wrong = {name: right[name] + choose.choice([-FAR, FAR])}
            verdict = verdict_on(record, trial_of(record, case, wrong, FLOAT32), conventions)
            assert verdict.failure, (case, conventions, wrong)


@pytest.mark.parametrize("integration", ["11_points", "101_points"])
@pytest.mark.parametrize("objects", [3, 4, 5, 10, 20])
def test_an_unspecified_grid_spans_reaching_each_inner_point_and_just_missing_it(
    objects, integration
):
    hits = tuple([True, False, True, True, False] * objects)[: 5 * objects // 3]
    steps = STEPS[integration]
    beyond = [Fraction(i, steps) + Fraction(0 < i < steps, 10**6) for i in range(steps + 1)]
    ends = [
        sampled_precision(hits, objects, points)
        for points in (recall_points(steps, "exact"), beyond)
    ]
    areas = legal_areas(hits, objects, {"integration": integration, "recall_grid": "unspecified"})
    assert [max(areas), min(areas)] == pytest.approx(ends, rel=1e-12)


@pytest.mark.parametrize(
    ("integration", "hits", "objects", "area"),
    [
        ("trapezoid", (True,), 1, 0.995),
        ("trapezoid", (True, False), 2, 0.495),
        ("no_envelope", (False, True, True), 4, (1 / 2 + 2 / 3) / 4),
    ],
)
def test_the_areas_of_the_recognised_deviations(integration, hits, objects, area):
    assert legal_areas(hits, objects, {"integration": integration}) == pytest.approx((area,))


def outcome(name, found, objects, output, *more, scores=None, **conventions):
    """What the judge says of one image of one class, whose predictions come from the best down."""
    scores = scores or [1 - rank / 64 for rank in range(len(found))]
    prediction = {"boxes": found, "scores": scores, "labels": [0] * len(found)}
    target = {"boxes": objects, "labels": [0] * len(objects)}
    return in_a_word(judged(name, [[prediction], [target], *more], output, **conventions))


def box(width, height=1, x=0):
    return (x, 0, x + width, height)


DOT = (5, 5, 5, 5)


@pytest.mark.parametrize(
    ("found", "objects", "threshold", "conventions", "miss_and_hit"),
    [
        ([box(4)], [box(8)], 0.5, {}, ("no", "yes")),
        ([box(4)], [box(8)], 0.5, {"iou_cmp": ">"}, ("yes", "no")),
        ([box(4)], [box(8)], 0.5, {"eps": 1e-9}, ("yes?", "yes?")),
        ([box(1024, 2048)], [box(2048, 2048)], 0.5, {"eps": 1e-9}, ("no", "yes")),
        ([box(1024, 1024)], [box(2048, 1024)], 0.5, {"eps": 1e-9}, ("yes?", "yes?")),
        ([box(3)], [box(6)], 0.5, {}, ("yes?", "yes?")),
        ([box(2.5)], [box(5)], 0.5, {}, ("yes?", "yes?")),
        ([box(3)], [box(6, x=20)], 0, {}, ("yes?", "yes?")),
        ([box(3)], [box(6, x=20)], 0, {"iou_cmp": ">"}, ("yes", "no")),
        ([box(3)], [box(3, x=3.5)], 0.05, {"pixel_offset": 1}, ("no", "yes")),
        ([box(2**-10, 2**-10)], [box(2**-10, 2**-10)], 0.75, {"eps": 1e-6}, ("yes?", "yes?")),
        ([box(2**-10, 2**-10)], [box(2**-10, 2**-10)], 0.75, {}, ("no", "yes")),
        ([DOT], [(9, 9, 9, 9)], 0.5, {}, ("yes?", "yes?")),
        ([(1024, 0, 1024 + 2**-12, 9)], [DOT], 0.5, {}, ("yes?", "yes?")),
        ([DOT], [box(2)], 0.5, {}, ("yes", "no")),
        ([box(2)], [DOT], 0.5, {}, ("yes", "no")),
    ],
)
def test_one_prediction_at_the_threshold(found, objects, threshold, conventions, miss_and_hit):
    said = (
        outcome("average_precision", found, objects, ap, threshold, **conventions) for ap in (0, 1)
    )
    assert tuple(said) == miss_and_hit


@pytest.mark.parametrize(
    ("pair", "conventions", "recalls"),
    [
        ((3, 5), {}, {0.3}),
        ((3, 5), {"iou_grid": "float32"}, {0.2}),
        ((3, 5), {"iou_grid": "unspecified"}, {0.2, 0.3}),
        ((3, 5), {"iou_cmp": ">"}, {0.2, 0.3}),
        ((3, 5), {"eps": 1e-9}, {0.2, 0.3}),
        ((7, 10), {}, {0.4, 0.5}),
        ((1, 2), {"iou_grid": "unspecified"}, {0.1}),
        ((1, 2), {"iou_cmp": ">"}, {0}),
        ((3, 4), {"iou_cmp": ">"}, {0.5}),
        ((9, 15), {}, {0.2, 0.3}),
    ],
)
def test_an_iou_on_one_of_cocos_thresholds(pair, conventions, recalls):
    found, objects = ([box(width)] for width in pair)
    said = {
        tenths / 10: outcome("coco_eval", found, objects, {"AR1": tenths / 10}, **conventions)
        for tenths in range(7)
    }
    assert {recall for recall, answer in said.items() if answer != "no"} == recalls


@pytest.mark.parametrize(
    ("width", "conventions", "small", "medium"),
    [
        (32, {}, {1}, {1}),
        (32.25, {}, {-1}, {1}),
        (31.75, {}, {1}, {-1}),
        (32 + 2**-18, {}, {-1, 0, 1}, {-1, 0, 1}),
        (32.1, {}, {-1}, {1}),
        (31.75, {"pixel_offset": 1}, {-1, 0, 1}, {-1, 0, 1}),
        (31.9, {"pixel_offset": 1}, {-1, 0, 1}, {-1, 0, 1}),
    ],
)
def test_an_area_near_the_end_of_a_range(width, conventions, small, medium):
    same = [box(width, 32)]
    for name, legal in (("ARs", small), ("ARm", medium)):
        said = {v: outcome("coco_eval", same, same, {name: v}, **conventions) for v in range(-2, 3)}
        assert said == {v: "yes" + "?" * (len(legal) > 1) if v in legal else "no" for v in said}


def test_tied_scores_allow_either_order_and_leave_the_case_decided():
    def said(ap, **conventions):
        scene = [box(8), box(8, x=20)], [box(8)]
        return outcome("average_precision", *scene, ap, 0.5, scores=[0.5, 0.5], **conventions)

    assert [said(ap) for ap in (0.49, 0.5, 1, 1.01)] == ["no", "yes", "yes", "no"]
    assert [said(ap, max_dets=1) for ap in (-0.01, 0, 1, 1.01)] == ["no", "yes?", "yes?", "no"]


def test_a_tie_at_a_cap_leaves_only_that_recall_open():
    def said(**figures):
        return outcome("coco_eval", [box(8), box(8, x=20)], [box(8)], figures, scores=[0.5, 0.5])

    assert [said(AR1=value) for value in (-1, 0, 1, 2)] == ["no", "yes?", "yes?", "no"]
    assert [said(AR1=0, AR10=1), said(AR1=0, AR10=0), said(AP=0.5)] == ["yes", "no", "yes"]
    assert said(AR1=0, ARl=-1, ARm=-1) == "yes?"


def test_two_points_may_match_at_any_of_cocos_thresholds_or_at_none():
    assert [outcome("coco_eval", [DOT], [DOT], {"AR1": recall}) for recall in (0, 1)] == [
        "yes?"
    ] * 2


def test_an_area_that_may_be_0_is_still_small():
    found = [box(8), (20.1, 0, 20.1, 5)]
    assert [outcome("coco_eval", found, [box(8)], {"ARs": v}) for v in (0, 1)] == ["no", "yes"]


def test_an_image_is_not_taken_for_another_class():
    def image(label, x=0):
        return {"boxes": [box(8, x=x)], "scores": [1], "labels": [label]}

    scene = [image(2), image(1)], [image(2, x=20), image(0)], 0.5
    assert [in_a_word(judged("average_precision", scene, ap)) for ap in (0, 0.5)] == ["yes", "no"]


@pytest.mark.parametrize(("count", "verdict"), [(7, "no"), (8, "yes?")])
def test_the_orders_of_seven_tied_predictions_are_followed_and_no_more(count, verdict):
    scene = [box(8)] * count, [1] * count, [0] * count, [box(8)], [0], 0.5
    assert in_a_word(judged("match_detections", scene, [False] * count)) == verdict


def test_the_tight_box_of_a_mask():
    masks = np.zeros((2, 5, 7), bool)
    masks[0, 1, 4] = masks[0, 2, 2] = True
    assert tight_boxes({"masks": masks, "zoom": 3}).tolist() == [[6, 3, 15, 9], [0, 0, 0, 0]]


def on_masks(rows, figures, *options, **conventions):
    """COCO's verdict on one class in one image, whose masks have cells of 16 by 16 pixels."""
    record, zeros = (
        spec.operation("coco_eval").with_options(["masks", *options]),
        [0] * len(rows["masks"]),
    )
    case = record.settle(rows | {"labels": zeros, "image": zeros, "images": 1, "zoom": 16}, FLOAT32)
    trial = trial_of(record, case, figures, FLOAT32)
    return verdict_on(record, trial, usual_conventions(record) | conventions)


@pytest.mark.parametrize(("area", "small"), [("mask", 0.5), ("box", 1)])
def test_a_miss_is_as_large_as_its_mask_or_as_its_box(area, small):
    corner, diagonal = np.eye(3, k=2), np.eye(3)
    rows = {"masks": [corner, diagonal, corner], "is_object": [1, 0, 0], "scores": [0, 1, 0.5]}
    legal = [ap for ap in (0.5, 1) if not on_masks(rows, {"APs": ap}, predicted_area=area).failure]
    assert legal == [small]


def test_a_mask_in_a_crowd_is_excused_and_a_zoomed_one_has_the_area_of_its_pixels():
    whole, nothing = np.ones((3, 3)), np.zeros((3, 3))
    left, right, dot = np.hstack([whole, nothing]), np.hstack([nothing, whole]), np.eye(3, 6, 5)
    rows = {"masks": [left, right, dot, left], "is_object": [1, 1, 0, 0], "scores": [0, 0, 1, 0.5]}
    verdict = on_masks(rows | {"iscrowd": [0, 1, 0, 0]}, {"AP": 1, "APm": 1, "APs": -1}, "iscrowd")
    assert in_a_word(verdict) == "yes"


@pytest.mark.parametrize(
    ("caps", "figures"), [((1, 10, 50), {"AP": -1, "AR100": 1}), ((1, 100, 300), {"AP": 1})]
)
def test_figures_under_other_caps_as_pycocotools_names_and_loses_them(caps, figures):
    call = [box(8)], [box(8)]
    for name, value in figures.items():
        assert outcome("coco_eval max_dets", *call, {name: value}, caps, headline_cap=100) == "yes"


@pytest.mark.parametrize(("x", "recalls"), [(1 / 8, [0.3]), (1 / 16, [0.2, 0.3])])
def test_an_iou_of_three_fifths_is_exact_on_a_coarse_grid_only(x, recalls):
    scene = [box(3, x=x)], [box(5, x=x)]
    assert [r for r in (0.2, 0.3) if outcome("coco_eval", *scene, {"AR1": r}) != "no"] == recalls
