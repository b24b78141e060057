"""Faults in the box operators of real libraries, found by a search that knows none of them."""

import numpy as np
import pytest

import detspec
from detspec.libraries import library
from tests.support import run_script

needs_powerboxes = pytest.mark.skipif(
    bool(library("powerboxes").missing_modules), reason="needs the 'powerboxes' extra"
)


def finding(home, name, **settings):
    subject = next(one for one in library(home).subjects() if one.name.endswith(name))
    result = detspec.verify(subject.operation, subject, examples=100, **settings)
    first = result.findings[0]
    with pytest.raises(AssertionError):
        run_script(first.script)
    return first


def apart(found):
    ((a,), (b,)) = found.input.values()
    return (np.maximum(a, b)[:2] > np.minimum(a, b)[2:]).any()


def test_torchvision_wraps_the_gap_between_uint8_boxes(seed):
    found = finding("torchvision", ".box_iou", dtypes=["uint8"], domain={"max_boxes": 9}, seed=seed)
    assert found.kind == "precision"
    assert apart(found)


def test_torchvision_wraps_the_sum_of_uint8_corners(seed):
    found = finding("torchvision", ".box_convert", dtypes=["uint8"], seed=seed)
    assert (found.kind, found.input["target"]) == ("precision", "cxcywh")


@pytest.mark.libraries
@needs_powerboxes
@pytest.mark.parametrize("name", ["diou_distance", "ciou_distance"])
def test_powerboxes_has_the_wrong_penalty(name, seed):
    found = finding("powerboxes", name, domain={"max_boxes": 9}, seed=seed)
    assert found.kind == "violation"
    assert [len(boxes) for boxes in found.input.values()] == [1, 1]


@pytest.mark.libraries
@needs_powerboxes
def test_powerboxes_diou_is_wrong_for_overlapping_boxes_and_has_no_penalty_for_disjoint_ones():
    subject = next(one for one in library("powerboxes").subjects() if "diou" in one.name)
    overlapping, disjoint = (
        np.array(pair, np.float32)[:, None]
        for pair in ([(0, 0, 2, 2), (1, 1, 3, 3)], [(0, 0, 1, 1), (3, 3, 4, 5)])
    )
    assert subject(*disjoint) == 0
    for pair in (overlapping, disjoint):
        with pytest.raises(AssertionError, match="is-iou-less-the-penalty"):
            detspec.assert_correct("distance_box_iou", list(pair), subject(*pair))


@pytest.mark.libraries
@needs_powerboxes
def test_a_panic_in_powerboxes_is_a_crash_like_any_other():
    subject = next(one for one in library("powerboxes").subjects() if one.operation == "box_iou")
    result = detspec.verify("box_iou", subject, cases=[(np.zeros((0, 4)), np.ones((1, 4)))])
    assert [(f.kind, f.actual.partition(":")[0]) for f in result.findings] == [
        ("crash", "PanicException")
    ]


@pytest.mark.libraries
def test_ultralytics_overflows_in_float16(seed):
    found = finding(
        "ultralytics", "bbox_iou", dtypes=["float16"], domain={"max_boxes": 9}, seed=seed
    )
    assert found.kind == "precision"
