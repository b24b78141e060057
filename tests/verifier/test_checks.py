"""`parametrize_with_checks`, in a user's own test suite."""

import re
import subprocess
import sys

import pytest

import detspec

SUITE = """
import numpy as np
import detspec

def overlap(a, b, least):
    if a.dtype == np.float16:
        raise TypeError("no halves")
    sides = np.minimum(a[:, None, 2:], b[:, 2:]) - np.maximum(a[:, None, :2], b[:, :2])
    shared = np.prod(sides.clip(least), axis=-1)
    areas = [np.prod(x[:, 2:] - x[:, :2], axis=-1) for x in (a, b)]
    return shared / (areas[0][:, None] + areas[1] - shared)

@detspec.subject("box_iou", dtypes=["float32", "float16"], conventions={"pixel_offset": 0})
def right(a, b):
    return overlap(a, b, 0)

@detspec.subject("box_iou")
def wrong(a, b):
    return overlap(a, b, -np.inf)

@detspec.parametrize_with_checks([right, wrong], examples=30)
def test_boxes(check):
    check()
"""


def test_the_outcome_is_the_same_with_and_without_workers(tmp_path):
    (tmp_path / "test_mine.py").write_text(SUITE)
    outputs = []
    for workers in ("0", "2"):
        command = [sys.executable, "-m", "pytest", "-q", "-rfs", "-n", workers]
        run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert "1 failed, 11 passed, 6 skipped" in run.stdout, run.stdout
        assert "test_mine:wrong-float32-box_iou.is-intersection-over-union" in run.stdout
        assert "does not support float16: TypeError: no halves" in run.stdout
        outputs.append(re.search(r"  Problem.*?Actual.*?\n", run.stdout, re.DOTALL)[0])
    assert outputs[0] == outputs[1]


def test_a_subject_that_cannot_be_called_fails_every_check():
    broken = detspec.subject("nms")(lambda boxes: [])
    for check in detspec.parametrize_with_checks([broken]).args[1]:
        with pytest.raises(pytest.fail.Exception, match="cannot be called as nms"):
            check()


@pytest.mark.parametrize("subjects", [[], [len]])
def test_nothing_to_check_is_an_error(subjects):
    with pytest.raises(detspec.UsageError):
        detspec.parametrize_with_checks(subjects)
