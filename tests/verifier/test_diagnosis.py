"""A cause is named when it explains every answer, and only then."""

import subprocess
import sys

import numpy as np
import pytest

import detspec
from detspec.diagnosis import Doctor
from detspec.spec.core.misreadings import misreadings
from detspec.spec.core.operation import Mistake
from detspec.supply import Supply
from examples.numpy_nms import nms_without_clamp
from tests.planted.boxes import iou
from tests.support import run_script
from tests.verifier import mine

SMALL = {"examples": 60, "domain": {"max_boxes": 20}}


def diagnoses(result):
    assert result.status == "fail"
    assert all(bool(finding.fix) == bool(finding.diagnosis) for finding in result.findings)
    return {finding.diagnosis for finding in result.findings}


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (mine.having("no clamp"), "not clamped"),
        (nms_without_clamp, "not clamped"),
        (mine.having("truncates"), "truncated to integers"),
        (lambda b, s, t: mine.right(b, s, 0.45), "iou_threshold is ignored, and 0.45"),
        (lambda b, s, t: mine.right(b, -s, t), "from the lowest score up"),
    ],
)
def test_a_recognised_mistake_is_named(function, words):
    (diagnosis,) = diagnoses(result := detspec.verify("nms", function, **SMALL))
    assert words in diagnosis
    assert diagnosis in str(result)


def test_misreadings_follow_from_the_fields_of_any_operation():
    def corners(boxes):
        return np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]])

    domain = {"max_boxes": 20, "min_coordinate": 0}
    result = detspec.verify(
        "box_iou", lambda a, b: iou(corners(a), corners(b)), examples=60, domain=domain
    )
    assert diagnoses(result) == {"Boxes are read as x, y, width, height."}


@pytest.mark.parametrize("faults", [["threshold too low"], ["no clamp", "drops weak boxes"]])
def test_nothing_is_claimed_where_no_one_mistake_explains_all(faults):
    assert diagnoses(detspec.verify("nms", mine.having(*faults), **SMALL)) == {""}


def test_a_broken_declaration_says_what_to_change():
    result = detspec.verify("nms", mine.having("plus one"), like="torchvision", **SMALL)
    assert "pixel_offset=1" in result.findings[0].diagnosis
    assert result.findings[0].fix.startswith("Follow pixel_offset=0")


def ignoring_strides(a, b):
    packed = np.lib.stride_tricks.as_strided(a, strides=(4 * a.itemsize, a.itemsize))
    return iou(packed, b)


def test_strides_that_are_ignored_are_found():
    (finding,) = detspec.verify("box_iou", ignoring_strides, **SMALL).findings
    assert finding.strided
    assert "contiguous" in finding.diagnosis
    with pytest.raises(AssertionError):
        run_script(finding.script)


def test_to_refuse_strided_arrays_outright_is_no_fault():
    def refusing(a, b):
        if not (a.flags.c_contiguous and b.flags.c_contiguous):
            raise ValueError("contiguous arrays only")
        return iou(a, b)

    result = detspec.verify("box_iou", refusing, **SMALL)
    assert result.status == "pass"
    assert "contiguous arrays only" in result.runs[0].refuses_strided


def test_a_cache_with_a_short_key_is_named_without_a_process_of_its_own():
    last = {}

    def caching(boxes, scores, threshold):
        if last.get("key") != (key := boxes.tobytes() + scores.tobytes()):
            last.update(key=key, kept=mine.right(boxes, scores, threshold))
        return last["kept"]

    (finding,) = detspec.verify("nms", caching, isolate=False, domain={"max_boxes": 9}).findings
    assert "keeps state" in finding.diagnosis
    assert finding.earlier[-1]["iou_threshold"] != finding.input["iou_threshold"]


def test_state_kept_between_calls_comes_with_the_earlier_call():
    mine.forget()
    result = detspec.verify("nms", mine.with_cached_order, isolate=True, **SMALL)
    (finding,) = result.findings
    assert "keeps state" in finding.diagnosis
    assert len(finding.earlier) == 1
    ran = subprocess.run([sys.executable, "-c", finding.script], capture_output=True, text=True)
    assert "AssertionError" in ran.stderr


def test_misreadings_keep_integer_fields_whole():
    for record in detspec.spec.operations().values():
        space = record.space()
        case = next(Supply(record, space, 0).probes())
        whole = [field.name for field in record.fields if field.type == "integer"]
        for mistake in misreadings(record.fields):
            misread = case | mistake.misread(case)
            assert all(np.asarray(misread[name]).dtype.kind in "ib" for name in whole), record.name


def test_a_guess_that_cannot_be_judged_costs_no_finding(monkeypatch):
    unjudgeable = Mistake("words", "fix", judge=lambda trial, conventions: 1 / 0)
    monkeypatch.setattr(Doctor, "mistakes", lambda self: [unjudgeable])
    assert diagnoses(detspec.verify("nms", mine.having("no clamp"), **SMALL)) == {""}
