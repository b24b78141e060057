"""Inputs of the kinds that fuzzing found, each with the error that it must give."""

import json

import numpy as np
import pytest

import detspec
from detspec import reference
from detspec.encoding import to_json
from detspec.results import document
from tests.fuzzing.samples import call_of, command
from tests.reports.samples import finding_of, result_with


@pytest.mark.parametrize(
    ("name", "changes", "words"),
    [
        ("nms", {"scores": np.full(5, np.inf)}, "scores must be real and finite"),
        ("roi_align", {"sampling_ratio": 2**14 + 1}, "up to 16384 samples"),
        ("retinanet_postprocess", {"anchors_per_level": [10**12]}, "that many anchors"),
        ("rle_decode", {"counts": [10**17], "size": (2, 2)}, "do not fill the mask"),
        ("rle_decode", {"counts": [2**40], "size": (2**20, 2**20)}, "up to 67,108,864 pixels"),
    ],
)
def test_a_case_beyond_the_limits_is_refused(name, changes, words):
    _, arguments, output = call_of(name)
    with pytest.raises(detspec.UsageError, match=words):
        detspec.assert_correct(name, arguments | changes, output)


def test_an_option_says_which_values_it_can_be_judged_at():
    _, arguments, output = call_of("encode_boxes")
    call = arguments | {"weights": (1, 2, 3, 4)}
    with pytest.raises(detspec.UsageError, match="weights can be judged only at"):
        detspec.assert_correct("encode_boxes", call, output, options=["weights"])


def test_the_reference_refuses_an_exponential_that_no_fraction_holds():
    with pytest.raises(OverflowError, match="too many digits"):
        reference.cross_entropy([[0, -1e9]], [0])


def test_an_archive_with_a_broken_character(tmp_path):
    np.savez(tmp_path / "calls.npz", source=np.array(0x110000, np.uint32).view("U1"))
    assert "Cannot read" in command("audit", "box_convert", tmp_path / "calls.npz").stderr


def test_a_saved_call_that_is_an_array(tmp_path):
    case, _, right = call_of("nms")
    saved = document([result_with(finding_of("nms", case, right[:1], right))], 0)
    saved["results"][0]["findings"][0]["earlier"] = [to_json(np.zeros(2))]
    (tmp_path / "result.json").write_text(json.dumps(saved))
    assert "not arguments by name" in command("report", tmp_path / "result.json").stderr


def test_fractions_of_a_boundless_image(tmp_path):
    image = {"id": 1, "file_name": "a.jpg", "height": 1e200, "width": 1e200}
    box = {"id": 1, "image_id": 1, "category_id": 1, "bbox": [0, 0, 1, 1]}
    truth = {"images": [image], "annotations": [box], "categories": [{"id": 1, "name": "cat"}]}
    (tmp_path / "truth.json").write_text(json.dumps(truth))
    (tmp_path / "names.txt").write_text("cat\n")
    (found := tmp_path / "found").mkdir()
    (found / "a.txt").write_text("0 0.5 0.5 0.5 0.5 0.9\n")
    ran = command("eval", tmp_path / "truth.json", found, "--names", tmp_path / "names.txt")
    assert "a side of more than 1,000,000,000 pixels" in ran.stderr
