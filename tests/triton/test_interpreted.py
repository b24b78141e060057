"""The public functions' CUDA path, with its kernels run by Triton's interpreter on CPU tensors.

TRITON_INTERPRET=1 pytest -m triton tests/triton/test_interpreted.py
"""

import numpy as np
import pytest
import torch
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import detspec
from benchmarks.timing import on
from detspec import reference
from detspec.implementations import (
    batched_nms,
    box_iou,
    nms,
    padded_nms,
    padded_postprocess,
    postprocess,
)
from detspec.strategies import arguments
from tests.heads.batches import as_lists, unpadded
from tests.support import tensors
from tests.suppression.crowds import BOXES, SCORES, THRESHOLDS, crowd, ragged_batch, torchvision_nms

pytestmark = [
    pytest.mark.triton,
    pytest.mark.usefixtures("launches"),
    pytest.mark.filterwarnings("ignore::RuntimeWarning"),
]
few = settings(max_examples=10, suppress_health_check=list(HealthCheck))


@pytest.fixture
def small_tiles(monkeypatch):
    """Chunks of 16 boxes, so that small scenes cross the edges of tiles and of chunks."""
    from detspec.implementations.suppression import _greedy_cuda

    monkeypatch.setattr(_greedy_cuda, "TILE", 8)
    monkeypatch.setattr(_greedy_cuda, "WORDS", 2)
    monkeypatch.setattr(_greedy_cuda, "RIVALS", 4)


@pytest.mark.parametrize("dtype", ["float32", "float64", "float16", "int64"])
@few
@given(data=st.data())
def test_iou_is_legal(dtype, data):
    call = data.draw(arguments("box_iou", dtype=dtype))
    detspec.assert_correct("box_iou", call, box_iou(*tensors(call, "cpu")), like="detspec")


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("kind", BOXES)
def test_iou_has_the_bits_of_the_cpu_kernel(kind, dtype):
    boxes = crowd(np.random.default_rng(0), 70, 0.5, kind, dtype=dtype)[0]
    expected = box_iou(boxes[::2].numpy(), boxes.numpy())
    np.testing.assert_array_equal(box_iou(boxes[::2], boxes).numpy(), expected, strict=True)


@pytest.mark.parametrize("dtype", ["float32", "float64", "float16"])
@few
@given(data=st.data())
def test_nms_is_legal(dtype, data):
    call = data.draw(arguments("nms", dtype=dtype))
    detspec.assert_correct("nms", call, nms(*tensors(call, "cpu")), like="detspec")


@pytest.mark.usefixtures("small_tiles")
@few
@given(call=arguments("batched_nms", dtype="int32"))
def test_batched_nms_equals_the_reference(call):
    call["iou_threshold"] = 0.5
    assert batched_nms(*tensors(call, "cpu")).tolist() == reference.batched_nms(*call.values())


@few
@given(call=arguments("postprocess"))
def test_postprocess_is_legal(call):
    detspec.assert_correct("postprocess", call, postprocess(*tensors(call, "cpu")), like="detspec")


@pytest.mark.usefixtures("small_tiles")
@pytest.mark.parametrize(("number", "kind"), list(enumerate(BOXES)))
def test_crowds_of_several_chunks_equal_torchvision(number, kind):
    threshold, scores = THRESHOLDS[number % len(THRESHOLDS)], [*SCORES][number % len(SCORES)]
    scene = crowd(np.random.default_rng(number), 31 + number % 3, threshold, kind, scores)
    assert batched_nms(*scene, threshold).tolist() == torchvision_nms(*scene, threshold)


@pytest.mark.usefixtures("small_tiles")
@pytest.mark.parametrize("cap", [None, 3])
def test_a_ragged_batch_equals_torchvision(cap):
    boxes, scores, expected = ragged_batch(0, (9, 0, 35, 1, 16), cap)
    assert as_lists(postprocess(boxes, scores, -10, 0.5, cap)) == as_lists(expected)
    padded = padded_postprocess(boxes, scores, -10, 0.5, cap or 40)
    assert as_lists(unpadded(padded)) == as_lists(expected)


@pytest.mark.parametrize("max_candidates", [None, 7])
@pytest.mark.parametrize("multi_label", [False, True])
def test_padded_postprocessing_equals_the_reference(multi_label, max_candidates):
    rng = np.random.default_rng(0)
    boxes = np.stack([BOXES["whole numbers"](rng, 10, 0.5) // 3 for _ in range(2)])
    scores = rng.integers(-2, 4, (2, 10, 3)) / 4
    options = {"multi_label": multi_label, "max_candidates": max_candidates}
    selection = reference.Selection(**options)
    expected = reference.postprocess(boxes, scores, 0.25, 0.25, 6, selection=selection)
    found = padded_postprocess(*on("cpu", np.float32(boxes), scores), 0.25, 0.25, 6, **options)
    assert as_lists(unpadded(found)) == [[[*map(list, b)], s, c] for b, s, c in expected]


def test_padded_nms_leaves_out_nan_and_what_is_not_above_the_threshold():
    boxes = torch.tensor([[[0, 0, 2, 2], [0, 0, 2, 2], [4, 4, 6, 6], [8, 8, 9, 9.0]]] * 2)
    scores = torch.tensor([[torch.nan, -0.0, 0.0, -1], [-torch.inf, -1, -2, torch.nan]])
    kept, counts = padded_nms(boxes, scores, 0.5, 5, score_threshold=-1)
    assert (kept.tolist(), counts.tolist()) == ([[1, 2, -1, -1, -1], [-1] * 5], [2, 0])


@pytest.mark.parametrize("first", [0, 1])
def test_a_chain_through_full_tiles_keeps_every_other_box(first):
    """It needs a round for each box of a tile. With a lone box first, the sign bits are kept."""
    left = torch.arange(130.0)
    left[:first] = -100
    boxes = torch.stack([left, 0 * left, left + 4, 0 * left + 1], dim=1)
    assert nms(boxes, -left, 0.5).tolist() == [*range(first), *range(first, 130, 2)]


@pytest.mark.parametrize(("dtype", "just_below"), [("float32", 0.3), ("float64", 0.3 - 2**-54)])
def test_the_threshold_reaches_the_kernel_unrounded(dtype, just_below):
    boxes = torch.from_numpy(np.array([[0, 0, 10, 1], [0, 0, 3, 1]], dtype))
    assert nms(boxes, boxes[:, 2], just_below).tolist() == [0]
    assert nms(boxes, boxes[:, 2], box_iou(boxes, boxes)[0, 1].item()).tolist() == [0, 1]


def test_nothing_is_launched_for_an_empty_result(launches):
    boxes, none = torch.ones(3, 4), torch.ones(0, 4)
    assert box_iou(boxes, none).shape == (3, 0)
    assert nms(none, none[:, 0], 0.5).tolist() == []
    assert nms(boxes, boxes[:, 0], 0.5, max_detections=0).tolist() == []
    assert launches == []
    assert nms(boxes, boxes[:, 0], 0.5).tolist() == [0, 1, 2]
