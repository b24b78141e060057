"""Faults in the post-processing of real libraries, found by a search that knows none of them."""

import numpy as np
import pytest

import detspec
from detspec.libraries import library
from tests.support import run_script, skip_without_its_own_extra


def findings(library_name, name, **settings):
    (subject,) = (one for one in library(library_name).subjects() if one.name.endswith(name))
    found = detspec.verify(subject.operation, subject, examples=300, **settings).findings
    for finding in found:
        with pytest.raises(AssertionError):
            run_script(finding.script)
    return found


def test_torchvision_nms_is_right_on_the_whole_default_domain():
    import torchvision

    result = detspec.verify("nms", torchvision.ops.nms, arrays="torch", like="torchvision")
    assert result.status == "pass", str(result)


def test_torchvision_suppresses_across_classes_on_negative_coordinates(seed):
    found = findings("torchvision", "ops.batched_nms", domain={"min_coordinate": -32}, seed=seed)
    finding = next(one for one in found if "of another class" in one.message)
    assert finding.kind == "violation"
    assert finding.avoided_by["min_coordinate"] == 0
    assert len(finding.input["boxes"]) == len(np.unique(finding.input["labels"])) == 2


@pytest.mark.libraries
def test_ultralytics_misreads_six_anchors_and_loses_precision_to_its_class_offset(seed):
    found = findings("ultralytics", "non_max_suppression", seed=seed)
    anchors = {(finding.kind, finding.input["prediction"].shape[2]) for finding in found}
    assert anchors == {("violation", 6), ("precision", 2)}


@pytest.mark.libraries
def test_ultralytics_suppresses_across_classes_beyond_its_documented_span(seed):
    domain = {"max_coordinate": 8192, "min_side": 1, "max_boxes": 5}
    found = findings("ultralytics", "non_max_suppression", domain=domain, seed=seed)
    assert any("of another class" in finding.message for finding in found)


@pytest.mark.libraries
@pytest.mark.filterwarnings("ignore:Implicit dimension")
def test_rt_detr_takes_its_softmax_over_the_batch(seed):
    found = findings("transformers", "(use_focal_loss=False)", seed=seed)
    assert found
    assert all(finding.input["logits"].shape[1] <= 2 for finding in found)


@pytest.mark.libraries
@pytest.mark.parametrize(
    ("library_name", "name", "wider"),
    [("kornia", ".crop_and_resize", {"min_side": 1}), ("powerboxes", ".nms", {"min_boxes": 0})],
)
def test_an_input_that_a_library_says_it_refuses_is_no_finding(library_name, name, wider, seed):
    skip_without_its_own_extra(library(library_name))
    (subject,) = (one for one in library(library_name).subjects() if one.name.endswith(name))
    for domain, status in (({}, "pass"), (wider, "fail")):
        result = detspec.verify(subject.operation, subject, examples=100, seed=seed, domain=domain)
        assert result.status == status, str(result)
