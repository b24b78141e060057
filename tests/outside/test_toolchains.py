"""The example drivers, with a real compiler and the real TensorFlow.js."""

import subprocess

import pytest

from tests.outside.support import QUICK, detspec, result_of, script_fails, verify_command
from tests.toolchains import cpp_driver, node_driver  # noqa: F401

# ruff: noqa: F811
pytestmark = pytest.mark.toolchain


def test_the_cpp_driver_passes_in_the_one_dtype_that_it_has(cpp_driver):
    status, result = verify_command([cpp_driver], "--dtype=float32", "--dtype=float64")
    assert (status, result["conventions"]["iou_cmp"]) == (0, ">")
    assert [bool(run["unsupported"]) for run in result["runs"]] == [False, True]


def test_its_planted_fault_shrinks_to_two_boxes(cpp_driver):
    status, result = verify_command([cpp_driver, "--no-clamp"])
    (finding,) = result["findings"]
    assert (status, finding["rule"]) == (1, "nms.dropped-boxes-have-a-reason")
    assert finding["input"]["boxes"]["shape"] == [2, 4]
    assert script_fails(finding["script"])
    assert not script_fails(finding["script"].replace(", '--no-clamp'", ""))


@pytest.mark.parametrize(("flags", "status"), [([], 0), (["--no-clamp"], 1)])
def test_it_answers_vectors_as_a_device_would(flags, status, cpp_driver, tmp_path):
    vectors, answers = tmp_path / "vectors.jsonl", tmp_path / "answers.jsonl"
    detspec("vectors", "nms", "-o", vectors, *QUICK)
    answers.write_bytes(subprocess.check_output([cpp_driver, *flags], input=vectors.read_bytes()))
    assert result_of("audit", vectors, answers)[0] == status


def test_tensorflow_js_drops_a_box_on_the_threshold(node_driver):
    status, result = verify_command(node_driver)
    assert (status, result["conventions"]["iou_cmp"]) == (0, ">=")
