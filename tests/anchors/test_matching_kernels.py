"""The matching kernels against the specification and the same rule in PyTorch."""

import subprocess
import sys

import numpy as np
import pytest
import torch

import detspec
from detspec.implementations import box_iou, match_anchors, match_boxes
from detspec.implementations.anchors.matching import _in_pytorch
from tests.anchors.scenes import objects_and_anchors

THRESHOLDS = [(0.7, 0.3), (0.5, 0.5), (0.25, 0.1), (0, 0), (1, 0)]


@pytest.mark.parametrize("dtype", ["float32", "float64", "float16", "int16", "int64"])
@pytest.mark.parametrize("rescue", [True, False])
def test_boxes_are_matched_as_their_matrix_is(device, dtype, rescue):
    # A block has 128 anchors, or on CUDA 256.
    for seed, shape in enumerate([(1, 1), (5, 255), (9, 256), (30, 257), (7, 1500), (40, 900)]):
        boxes, anchors = (
            torch.from_numpy(part).to(device) for part in objects_and_anchors(seed, *shape, dtype)
        )
        for thresholds in THRESHOLDS:
            expected = _in_pytorch(box_iou(boxes, anchors), *thresholds, rescue)
            assert torch.equal(match_boxes(boxes, anchors, *thresholds, rescue), expected)
            assert torch.equal(
                match_anchors(box_iou(boxes, anchors), *thresholds, rescue), expected
            )


def test_the_matches_of_boxes_are_legal():
    boxes, anchors = objects_and_anchors(2, 20, 2000)
    call = abs(box_iou(boxes, anchors)), 0.7, 0.3
    labels = match_boxes(boxes, anchors, 0.7, 0.3)
    detspec.assert_correct("match_anchors", call, labels, like="detspec")


def test_a_matrix_may_hold_any_number():
    values = torch.tensor([-torch.inf, -2, -1, 0, 0.2, 0.5, 3, torch.inf, torch.nan])
    ious = torch.cartesian_prod(values, values, values).T
    for thresholds in THRESHOLDS:
        for part in (ious, ious[:, :9], ious[:1, :4]):
            assert torch.equal(
                match_anchors(part, *thresholds), _in_pytorch(part, *thresholds, True)
            )


def test_without_objects_every_anchor_is_background():
    boxes = np.ones((3, 4), np.float32)
    np.testing.assert_array_equal(match_boxes(boxes[:0], boxes, 0, 0), [-1] * 3, strict=True)
    assert match_boxes(torch.ones(3, 4), torch.ones(0, 4), 0.5, 0.5).dtype == torch.int64


def test_matching_compiles_into_one_graph(device):
    call = *(torch.from_numpy(part).to(device) for part in objects_and_anchors(0, 5, 99)), 0.5, 0.2
    compiled = torch.compile(match_boxes, backend="aot_eager", fullgraph=True)
    assert torch.equal(compiled(*call), match_boxes(*call))


def test_numpy_arrays_are_matched_and_pooled_without_torch():
    script = """
import sys, numpy as np
from detspec.implementations import assignment, match_anchors, match_boxes, roi_align
from detspec.implementations import multiscale_roi_align, roi_pool
boxes = np.float32([[0, 0, 2, 2], [5, 5, 6, 6]])
assert match_boxes(boxes, boxes[::-1], 0.5, 0.5).tolist() == [1, 0]
assert roi_align(np.ones((1, 1, 4, 4), "f4"), [boxes], 1).ravel().tolist() == [1, 0]
assert assignment(boxes)[0].tolist() == [0, 1]
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
