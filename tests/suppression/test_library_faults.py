"""Faults in the NMS of real libraries, found by a search that knows none of them."""

import pytest

import detspec
from detspec.libraries import library
from tests.support import run_script

pytestmark = pytest.mark.libraries


def findings(library_name, operation, seed, **domain):
    (subject,) = (one for one in library(library_name).subjects() if one.operation == operation)
    domain["max_boxes"] = 32
    return detspec.verify(operation, subject, examples=300, seed=seed, domain=domain).findings


@pytest.mark.parametrize("operation", ["soft_nms", "linear_soft_nms"])
def test_ensemble_boxes_returns_the_scores_undecayed(operation, seed):
    found = findings("ensemble-boxes", operation, seed, min_boxes=1)
    (finding,) = (one for one in found if one.rule.endswith("scores-are-decayed"))
    assert len(finding.input["boxes"]) == 2
    assert f"returned {finding.input['scores'].min().item()!r}" in finding.message
    with pytest.raises(AssertionError):
        run_script(finding.script)


def test_ensemble_boxes_crashes_without_boxes(seed):
    (finding,) = findings("ensemble-boxes", "nms", seed)
    assert (finding.kind, len(finding.input["boxes"])) == ("crash", 0)


@pytest.mark.parametrize("name", ["monai", "opencv"])
def test_a_class_offset_fails_on_negative_coordinates(name, seed):
    found = findings(name, "batched_nms", seed, zero_area=False, min_side=1, max_classes=3)
    (finding,) = (one for one in found if "of another class" in one.message)
    assert finding.avoided_by["min_coordinate"] == 0


def test_opencv_lets_boxes_without_area_suppress_across_classes(seed):
    (finding,) = findings("opencv", "batched_nms", seed, min_coordinate=0)
    assert "of another class: their IoU is 0/0" in finding.message
