from fractions import Fraction

import numpy as np
import pytest
import torch
from hypothesis import assume, given
from hypothesis import strategies as st

import detspec
from detspec import implementations, reference
from detspec.libraries import library
from detspec.libraries.pycocotools.precision import average_precision as by_pycocotools
from detspec.reference.precision import recall_points
from detspec.spec.core.source import RandomSource
from detspec.strategies import arguments
from tests.precision import support
from tests.support import run_script, tensors

RECORD = detspec.spec.operation("average_precision")
OURS = library("detspec").conventions["average_precision"]
COCO = {"integration": "101_points", "recall_grid": "float64"}
FLAGS = ["difficult", "iscrowd"]

scenes = st.sampled_from(RECORD.dtypes).flatmap(lambda d: arguments(RECORD.name, dtype=d))
options = st.fixed_dictionaries(
    {
        "integration": st.sampled_from(["all_points", "11_points", "101_points"]),
        "recall_grid": st.sampled_from(["exact", "float64"]),
    }
)
matchings = st.sampled_from(
    [reference.Matching(), reference.Matching("best_then_check", gt_tie="first")]
)


def scene(objects, boxes, scores, iou_threshold=0.5):
    return support.scene(objects, boxes, scores) | {"iou_threshold": iou_threshold}


def accepts(call, value, **conventions):
    try:
        detspec.assert_correct(RECORD.name, call, value, conventions=OURS | conventions)
    except AssertionError:
        return False
    return True


@given(call=scenes, options=options, matching=matchings)
def test_reference_and_implementation_are_both_legal(call, options, matching, device):
    ours = implementations.average_precision(
        *tensors(call, device), **options, match=matching.match
    )
    assert ours.device.type == torch.device(device).type
    exact = reference.average_precision(*call.values(), **options, matching=matching)
    conventions = OURS | options | vars(matching)
    for value in (ours, exact):
        detspec.assert_correct(RECORD.name, call, value, conventions=conventions)


@given(call=arguments(RECORD.name, dtype="int32"), options=options, matching=matchings)
def test_on_integer_boxes_the_implementation_is_the_reference(call, options, matching, device):
    """Ties included. The threshold is one that a float holds exactly."""
    assume((4 * call["iou_threshold"]).is_integer())
    ours = implementations.average_precision(
        *tensors(call, device), **options, match=matching.match
    )
    exact = reference.average_precision(*call.values(), **options, matching=matching)
    assert ours.item() == pytest.approx(float(exact), rel=1e-12)


@given(
    call=arguments(RECORD.name, options=FLAGS),
    matching=matchings,
    rule=st.sampled_from([("competes", "difficult"), ("last_resort", "ignored")]),
)
def test_the_reference_is_legal_with_crowds_and_difficult_objects(call, matching, rule):
    value = reference.average_precision(**call, matching=matching, difficult=rule[1])
    conventions = OURS | vars(matching) | {"difficult": rule[0]}
    detspec.assert_correct(RECORD.name, call, value, conventions=conventions, options=FLAGS)


def test_a_difficult_object_excuses_by_voc_or_by_coco():
    """Three predictions fit the difficult object best. Another object would do for the first."""
    boxes = [(0, 0, 12, 2), (0, 0, 7, 2), (0, 0, 7, 2), (20, 0, 21, 1)]
    call = support.scene([boxes[0], (3, 0, 15, 2), boxes[3]], boxes, difficult=[1, 0, 0])
    assert reference.average_precision(**call, iou_threshold=0.5) == Fraction(1, 2)
    ignored = reference.average_precision(**call, iou_threshold=0.5, difficult="ignored")
    assert ignored == Fraction(5, 6)


@given(call=arguments(RECORD.name))
def test_pycocotools_agrees(call, device):
    pytest.importorskip("pycocotools")
    theirs = by_pycocotools(*call.values())
    detspec.assert_correct(RECORD.name, call, theirs, like="pycocotools")
    ours = implementations.average_precision(*tensors(call, device), **COCO)
    assert ours.item() == pytest.approx(theirs, rel=1e-12)


def test_large_scenes_are_decided_and_the_implementation_is_right_on_them(device):
    space = RECORD.space()
    for built in RECORD.build_large(RandomSource("large"), space):
        call = RECORD.arguments(RECORD.settle(built, space.dtype), space.dtype)
        value = implementations.average_precision(*tensors(call, device)).item()
        assert accepts(call, value)
        assert not accepts(call, value * 1.001)
        assert not accepts(call, value * 0.999)


def test_each_refusal_can_set_off_the_next(device):
    """Every prediction prefers the object that the one before it has to settle for."""
    objects = [(2 * i, 0, 2 * i + 8, 1) for i in range(20)]
    boxes = [objects[0], *((x + 0.5, 0, x + 8.5, 1) for x, *_ in objects[:-1])]
    call = tensors(scene(objects, boxes, -np.arange(20)), device)
    assert implementations.average_precision(*call) == 1
    assert implementations.average_precision(*call, match="best_then_check") < 1


def test_tied_scores_may_match_in_either_order():
    call = scene([(0, 0, 3, 1), (1, 0, 4, 1)], [(0, 0, 3, 1), (0, 0, 2, 1)], [0.5, 0.5])
    assert accepts(call, 51 / 101, **COCO)
    assert accepts(call, 1, **COCO)
    assert not accepts(call, 0.2, **COCO)


def test_an_iou_within_rounding_of_the_threshold_may_go_either_way():
    call = scene([(0, 0, 10, 1), (20, 0, 30, 1)], [(20, 0, 30, 1), (0, 0, 3, 1)], [0.9, 0.8], 0.3)
    assert [accepts(call, value) for value in (0.25, 0.5, 1)] == [False, True, True]


def test_a_scene_with_too_many_outcomes_is_only_held_to_the_range():
    call = scene([(0, 0, 10, 1)] * 8, [(0, 0, 3, 1)] * 8, [0.5] * 8, 0.3)
    assert [accepts(call, value) for value in (-1, 0, 1, 1.5, np.nan)] == [0, 1, 1, 0, 0]


@pytest.mark.parametrize("steps", [10, 100])
def test_the_float_grids_are_those_of_numpy_and_torch(steps):
    for grid, points in (
        ("float64", np.linspace(0, 1, steps + 1)),
        ("float32", torch.linspace(0, 1, steps + 1)),
    ):
        assert [*map(float, recall_points(steps, grid))] == points.tolist()


@pytest.mark.parametrize(
    ("found", "objects", "points"),
    [(7, 10, (71, 70, 71)), (3, 5, (61, 61, 60))],
)
def test_a_float_grid_loses_a_point(found, objects, points):
    for grid, count in zip(("exact", "float64", "float32"), points, strict=True):
        value = reference.ranked_average_precision([True] * found, objects, "101_points", grid)
        assert value == Fraction(count, 101)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_box_that_is_not_finite_misses(bad, device):
    call = scene([(0, 0, 1, 1)], [(0, 0, bad, 1), (0, 0, 1, 1)], [np.inf, 0.5])
    assert implementations.average_precision(*tensors(call, device)) == 0.5


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda call: call["targets"].clear(), "as many images"),
        (lambda call: call["predictions"][0].pop("scores"), r"predictions\[0\] .* 'scores'"),
        (lambda call: call["predictions"][0]["scores"].fill_(np.nan), "predictions .* NaN"),
        (lambda call: call["targets"][0]["labels"].resize_(2), r"targets\[0\]\['labels'\]"),
        (
            lambda call: call["targets"][0].update(boxes=torch.ones(1, 4, device="meta")),
            r"targets\[0\]\['boxes'\] is on",
        ),
        (
            lambda call: call["targets"][0].update(boxes=torch.ones(0, 4), labels=torch.ones(0)),
            "targets must hold at least one object",
        ),
        (lambda call: call.update(iou_threshold=50), "iou_threshold"),
        (lambda call: call.update(integration="coco"), "integration"),
    ],
)
def test_a_bad_argument_is_named(spoil, message):
    call = scene([(0, 0, 1, 1)], [(0, 0, 1, 1)], [0.5])
    call = dict(zip(call, tensors(call, "cpu"), strict=True))
    spoil(call)
    with pytest.raises(ValueError, match=message):
        implementations.average_precision(**call)


@pytest.mark.libraries
def test_ultralytics_scores_a_perfect_detector_below_1():
    (subject,) = (s for s in library("ultralytics").subjects() if s.operation == RECORD.name)
    (finding,) = detspec.verify(RECORD.name, subject, examples=100).findings
    assert finding.kind == "deviation"
    assert "integration=trapezoid" in finding.message
    assert float(finding.actual) == pytest.approx(0.995)
    with pytest.raises(AssertionError):
        run_script(finding.script)
    declared = {"integration": "trapezoid"}
    assert detspec.verify(RECORD.name, subject, examples=100, conventions=declared).status == "pass"
