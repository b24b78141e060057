from fractions import Fraction

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import detspec
from detspec import implementations, reference
from detspec.libraries.pycocotools.precision import figures, interface
from detspec.reference.precision.coco import iou_thresholds
from detspec.spec.core.source import RandomSource
from detspec.strategies import arguments
from tests.precision.support import image, ranked, scene

BOX = (0, 0, 10, 10)
ON_BOXES, ON_MASKS = ["iscrowd", "area", "max_dets"], ["iscrowd", "masks", "max_dets"]


def objection(call, output, *options, **conventions):
    try:
        detspec.assert_correct(
            "coco_eval", call, output, like="pycocotools", conventions=conventions, options=options
        )
    except AssertionError as error:
        return str(error)
    return None


@pytest.mark.parametrize(("iou_type", "options"), [("bbox", ON_BOXES), ("segm", ON_MASKS)])
@settings(max_examples=settings().max_examples // 2)
@given(data=st.data())
def test_the_reference_the_implementation_and_pycocotools_agree(iou_type, options, data):
    call = data.draw(arguments("coco_eval", domain={"min_predictions": 1}, options=options))
    ours = implementations.coco_eval(**call, iou_type=iou_type)
    theirs = figures(interface, **call)
    if call["max_dets"][-1] != 100:
        theirs["AP"] = ours["AP"]  # it has no headline for other caps
    assert ours == pytest.approx(theirs, abs=1e-12)
    exact = reference.coco_eval(**call, iou_type=iou_type)
    assert list(exact) == list(ours)
    for output in (ours, exact):
        assert objection(call, output, *options) is None


@given(call=arguments("coco_eval", dtype="int32", options=ON_BOXES))
def test_on_integer_boxes_the_implementation_is_the_reference(call):
    exact = {name: float(value) for name, value in reference.coco_eval(**call).items()}
    assert implementations.coco_eval(**call) == pytest.approx(exact, abs=1e-12)


@pytest.mark.parametrize(("iou_type", "options"), [("bbox", ON_BOXES), ("segm", ON_MASKS)])
def test_large_scenes_decide_every_figure(iou_type, options):
    record = detspec.spec.operation("coco_eval").with_options(options)
    space = record.space()
    cases = [record.settle(c, space.dtype) for c in record.build_large(RandomSource(""), space)]
    assert all(record.belongs(case, space) for case in cases)
    call = record.arguments(max(cases, key=lambda case: len(case["labels"])), space.dtype)
    assert len(call["predictions"][0]["scores"]) > 300
    ours = implementations.coco_eval(**call, iou_type=iou_type)
    assert objection(call, ours, *options) is None
    for name in ("AP", "AP75", "APs", "AR10", "ARl"):
        for error in (-1e-3, 1e-3):
            assert name in objection(call, {name: ours[name] + error}, *options)


def test_the_float_thresholds_are_those_of_numpy_and_torch():
    for grid, linspace in (("float64", np.linspace), ("float32", torch.linspace)):
        assert [*map(float, iou_thresholds(grid))] == linspace(0.5, 0.95, 10).tolist()


@pytest.mark.parametrize(("side", "sizes"), [(31, "s"), (32, "sm"), (96, "ml"), (97, "l")])
def test_area_ranges_are_closed(side, sizes):
    box = (0, 0, side, side)
    call, right = scene([box], [box]), {f"AP{size}": 1 if size in sizes else -1 for size in "sml"}
    assert right.items() <= reference.coco_eval(**call).items()
    assert objection(call, right) is None
    for name, value in right.items():
        assert "minus-one" in objection(call, {name: -value})


def test_an_area_within_rounding_of_a_bound_may_fall_on_either_side():
    box = (0.1, 0.1, 32.1, 32.1)
    assert objection(scene([box], [box]), {"APs": -1, "APm": 1}) is None
    assert objection(scene([box], [box]), {"APs": 1, "APm": -1}) is None
    assert objection(scene([box], [box]), {"APl": 1})


def test_an_iou_that_float32_rounds_below_its_threshold_may_go_either_way():
    def accepted(shared):
        call = scene([(0, 0, 20, 1)], [(0, 0, shared, 1)])
        return [tenths for tenths in range(11) if not objection(call, {"AP": tenths / 10})]

    assert (accepted(12), accepted(13)) == ([3], [3, 4])


def test_a_recall_is_named_after_its_cap_or_after_the_usual_one():
    call = ranked([True] * 4, 4) | {"max_dets": (2, 3, 5)}
    assert objection(call, {"AR2": 0.5, "AR3": 0.75, "AR5": 1}, "max_dets") is None
    assert objection(call, {"AR1": 0.5, "AR10": 0.75, "AR100": 1}, "max_dets") is None
    assert "the best 2 of a class" in objection(call, {"AR1": 0.25}, "max_dets")


@pytest.mark.parametrize("output", [1.0, [1.0] * 12, {}, {"map": 1.0}, {"AP": [1, 1]}])
def test_an_output_without_a_figure_is_malformed(output):
    assert "output-is-well-formed" in objection(scene([BOX], [BOX]), output)


def test_tied_scores_may_rank_the_images_either_way():
    """https://github.com/Lightning-AI/torchmetrics/issues/1774"""
    call = {"predictions": [image([BOX], scores=[0.5])] * 2, "targets": [image([]), image([BOX])]}
    assert [not objection(call, {"AP": value}) for value in (0.25, 0.5, 1)] == [False, True, True]


def test_a_class_without_objects_is_left_out():
    """https://github.com/cocodataset/cocoapi/issues/55"""
    found = image([BOX, BOX], labels=[0, 1], scores=[0.5, 0.9])
    call = {"predictions": [found], "targets": [image([BOX])]}
    assert [not objection(call, {"AP": value}) for value in (0.5, 1)] == [False, True]


# The wrong value of each report is refused, and the right one is computed and accepted.
REPORTS = {
    "https://github.com/roboflow/supervision/pull/1895": (scene([BOX], [BOX]), 0, 1),
    "https://github.com/ultralytics/yolov5/issues/6277": (scene([BOX], [BOX]), 0.995, 1),
    "https://github.com/cocodataset/cocoapi/issues/558": (scene([BOX], [BOX]), -1, 1),
    "https://github.com/roboflow/supervision/pull/2380": (
        scene([BOX, (0, 3, 10, 13)], [BOX, (0, 1, 10, 11)]),
        51 / 101,
        1,
    ),
    "https://github.com/ultralytics/ultralytics/issues/17270": (ranked([1], 2), 0.75, "51/101"),
    # The report took the right value for a fault: recall that is never reached counts as 0.
    "https://github.com/cocodataset/cocoapi/issues/683": (ranked([1], 4), 1, "26/101"),
    "https://github.com/Lightning-AI/torchmetrics/issues/1908": (
        scene([(100, 100, 110, 110)], [(110, 110, 120, 120)]),
        1,
        0,
    ),
    "https://github.com/Lightning-AI/torchmetrics/issues/1096": (
        scene([BOX], [])
        | {"predictions": [dict.fromkeys(("boxes", "scores", "labels"), np.array([]))]},
        -1,
        0,
    ),
    "a float32 grid of recalls": (ranked([1] * 3, 5), 60 / 101, "61/101"),
}


@pytest.mark.parametrize(("call", "wrong", "right"), REPORTS.values(), ids=REPORTS)
def test_a_reported_value(call, wrong, right):
    right = Fraction(right)
    assert reference.coco_eval(**call)["AP50"] == right
    assert implementations.coco_eval(**call)["AP50"] == pytest.approx(float(right), abs=1e-15)
    assert objection(call, {"AP50": right}) is None
    assert objection(call, {"AP50": wrong})
