"""What the search says of real evaluators. It knows their deviations by name, and not them."""

import re

import pytest

import detspec
from detspec.libraries import library
from tests.planted.precision import SMALL
from tests.support import run_script


def findings(library_name, name, **settings):
    (subject,) = (one for one in library(library_name).subjects() if one.name.endswith(name))
    return detspec.verify(subject.operation, subject, examples=20, **SMALL, **settings).findings


def deviations(found):
    """Each by its name. Its standalone test must fail."""
    named = {}
    for finding in (finding for finding in found if finding.kind == "deviation"):
        named[re.search(r"known variant (\S+)", finding.message)[1]] = finding
        with pytest.raises(AssertionError):
            run_script(finding.script)
    return named


def test_pycocotools_has_no_headline_without_a_cap_of_100_and_takes_no_empty_results():
    found = findings("pycocotools", "(bbox)")
    assert list(deviations(found)) == ["headline_cap=100"]
    assert "'AP': -1" in found[0].actual
    for crash in found[1:]:
        assert crash.actual.startswith("IndexError")
        assert crash.avoided_by["min_predictions"] == 1


def test_pycocotools_loses_the_object_with_id_0():
    (finding,) = found = findings("pycocotools", "(annotation ids from 0)")
    assert list(deviations(found)) == ["first_object=id_0"]
    assert "'AP': 1," in finding.expected
    assert "'AP': 0," in finding.actual


@pytest.mark.libraries
def test_torchmetrics_has_float32_grids():
    named = deviations(findings("torchmetrics", "(bbox)"))
    assert set(named) == {"recall_grid=float32", "iou_grid=float32", "headline_cap=100"}
    assert re.search(r"0\.603960\d*, but .* 0\.594059", named["recall_grid=float32"].message)
    assert re.search(r"0\.3, but .* 0\.2000", named["iou_grid=float32"].message)
