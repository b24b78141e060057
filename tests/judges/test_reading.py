"""The forms in which a subject may answer, and those that are refused as malformed."""

import numpy as np
import pytest
import torch

from detspec.spec.anchors.sampling import read_selection
from detspec.spec.core.outputs import read_array, read_indices
from detspec.spec.heads.outputs import read_detections
from detspec.spec.losses.gradients import read_loss
from detspec.spec.masks.rle import read_runs, without_empty_runs
from detspec.spec.matching.assignment import read_objects
from detspec.spec.matching.optimality import read_pairs
from detspec.spec.precision.coco_judge import read_figures
from detspec.spec.pyramids.top_down import read_maps
from tests.judges.hearings import plain

ROW, PARTS = [1, 2, 3, 4, 0.5, 7], ([[1, 2, 3, 4]], [0.5], [7])
NAMED = dict(zip(("boxes", "scores", "labels"), PARTS, strict=True))
ALL_PARTS = {"value": 1, "gradient": 2, "target_gradient": 3}


@pytest.mark.parametrize(
    ("read", "arguments", "meant"),
    [
        (read_array, ([torch.ones(1, dtype=torch.bfloat16, requires_grad=True)], (1, 1)), [[1]]),
        (read_array, (torch.tensor([1 + 2**-40], dtype=torch.float64), (1,)), [1 + 2**-40]),
        (read_array, ([], (2, 0)), [[], []]),
        (read_indices, (np.zeros((0, 2)),), []),
        (read_indices, ([2.0, 0.0],), [2, 0]),
        (read_selection, ([False, True, True],), [1, 2]),
        (read_selection, ([0, 1, 1],), [0, 1, 1]),
        (read_detections, ([PARTS, NAMED, [ROW], [ROW] * 3, []], 5), [*[[ROW]] * 3, [ROW] * 3, []]),
        (read_detections, ([[part * 6 for part in PARTS]], 1), [[ROW] * 6]),
        (read_loss, (ALL_PARTS, (), ()), ALL_PARTS),
        (read_loss, (2, (), (3,)), {"value": 2}),
        (read_runs, ({"counts": b"12"},), [1, 2]),
        (read_runs, ("12",), [1, 2]),
        (read_runs, ([1.0, 2.0],), [1, 2]),
        (read_figures, ({"AP": 1, "mine": 2}, ["AP", "AR1"]), {"AP": 1}),
        (read_maps, ({"p2": [1], "p3": [2]}, [(1,), (1,)]), [[1], [2]]),
    ],
)
def test_each_documented_form_is_read(read, arguments, meant):
    assert plain(read(*arguments)) == meant


@pytest.mark.parametrize(
    ("read", "arguments"),
    [
        (read_array, (None, ())),
        (read_array, ([], (1,))),
        (read_array, ([1], (0,))),
        (read_array, ([1j], (1,))),
        (read_indices, ([[1]],)),
        (read_indices, ([True],)),
        (read_indices, ([1, 1.5],)),
        (read_selection, ([[True]],)),
        (read_detections, ([PARTS], 2)),
        (read_loss, ({"gradient": [1]}, (), (1,))),
        (read_loss, ({"value": 1, "slope": [1]}, (), (1,))),
        (read_runs, ([[1, 2]],)),
        (read_runs, ([True],)),
        (read_runs, ([1, 1.5],)),
        (read_objects, ([0, 1], 3)),
        (read_pairs, (([0, 1], [0]),)),
        (read_figures, ({"mAP": 1}, ["AP"])),
        (read_figures, (["AP"], ["AP"])),
        (read_maps, ([[1]], [(1,), (1,)])),
    ],
)
def test_a_malformed_answer_is_refused(read, arguments):
    with pytest.raises(ValueError, match="expected"):
        read(*arguments)


@pytest.mark.parametrize(
    ("given", "kept"), [("float32", "float32"), ("float16", "float64"), ("int8", "float64")]
)
def test_an_answer_still_shows_whether_it_was_float32(given, kept):
    assert read_array(np.ones(1, given), (1,)).dtype == kept


@pytest.mark.parametrize(
    ("runs", "joined"),
    [([2, 0, 1, 4, 0], [3, 4]), ([0, 1, 0, 1], [0, 2]), ([3, 0, -1], [3, -1]), ([-1], [0, -1])],
)
def test_empty_runs_are_joined_and_negative_ones_stay(runs, joined):
    assert without_empty_runs(runs) == joined
