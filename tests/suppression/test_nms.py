"""NMS: the reference, the implementation and torchvision against each other."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import detspec
from detspec import reference
from detspec.implementations import batched_nms, nms
from detspec.strategies import arguments
from tests.support import tensors
from tests.suppression.crowds import BOXES, SCORES, THRESHOLDS, crowd, torchvision_nms

NAN, INF = float("nan"), float("inf")
SQUARE = [0, 0, 4, 4]


@given(call=arguments("nms"))
def test_nms_is_legal_and_equals_torchvision(device, call):
    kept = nms(*tensors(call, device))
    assert (kept.dtype, kept.device.type) == (torch.int64, torch.device(device).type)
    detspec.assert_correct("nms", call, kept, like="detspec")
    boxes, scores, threshold = tensors(call, "cpu")
    assert kept.tolist() == torchvision_nms(boxes, scores, None, threshold)


@given(call=arguments("batched_nms"))
def test_batched_nms_is_legal_and_equals_torchvision(device, call):
    kept = batched_nms(*tensors(call, device))
    detspec.assert_correct("batched_nms", call, kept, like="detspec")
    assert kept.tolist() == torchvision_nms(*tensors(call, "cpu"))


@given(call=arguments("batched_nms", dtype="int32"), threshold=st.sampled_from([0.25, 0.5, 0.75]))
def test_equals_the_reference_where_no_rounding_can_matter(device, call, threshold):
    call["iou_threshold"] = threshold
    assert batched_nms(*tensors(call, device)).tolist() == reference.batched_nms(*call.values())


@pytest.mark.parametrize("dtype", ["float64", "float16", "int64", "int16", "int8", "uint8"])
@given(data=st.data())
def test_every_dtype_is_right(device, dtype, data):
    call = data.draw(arguments("batched_nms", dtype=dtype))
    detspec.assert_correct("batched_nms", call, batched_nms(*tensors(call, device)), like="detspec")


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("kind", BOXES)
def test_crowds_equal_torchvision(device, seed, kind, dtype):
    rng = np.random.default_rng(seed)
    for threshold in THRESHOLDS:
        scene = crowd(rng, rng.integers(500, 1500), threshold, kind, rng.choice([*SCORES]), dtype)
        boxes, scores, labels = (column.to(device) for column in scene)
        expected = torchvision_nms(*scene[:2], None, threshold)
        assert nms(boxes, scores, threshold).tolist() == expected
        expected = torchvision_nms(*scene, threshold)
        assert batched_nms(boxes, scores, labels, threshold).tolist() == expected


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("kind", SCORES)
def test_the_order_is_by_score_and_then_by_index(device, seed, kind, dtype):
    rng = np.random.default_rng(seed)
    for count in (1, 48, 49, 64, 65, 4096, 4097, 9000):
        boxes, scores, _ = crowd(rng, count, 0.5, "disjoint", kind, dtype)
        expected = scores.argsort(descending=True, stable=True)
        assert torch.equal(nms(boxes.to(device), scores.to(device), 0.5).cpu(), expected)


def test_a_cap_cuts_the_full_answer(device, seed):
    scene = crowd(np.random.default_rng(seed), 13_000, 0.5)
    expected = torchvision_nms(*scene, 0.5)
    for cap in (None, 0, 1, 100, np.int64(len(expected) - 1), len(expected), 2**70):
        kept = batched_nms(*(column.to(device) for column in scene), 0.5, max_detections=cap)
        assert kept.tolist() == expected[:cap]


def test_a_long_chain_keeps_every_other_box(device):
    left = torch.arange(9000.0, device=device)
    boxes = torch.stack([left, 0 * left, left + 4, 0 * left + 1], dim=1)
    assert nms(boxes, -left, 0.5).tolist() == list(range(0, 9000, 2))


def test_the_threshold_is_not_rounded_up(device):
    """Float32 rounds both 3/10 and 0.3 to one number, which is above 0.3."""
    boxes = torch.tensor([[0, 0, 10, 1], [0, 0, 3, 1.0]], device=device)
    assert nms(boxes, boxes[:, 2], 0.3).tolist() == [0]
    assert nms(boxes, boxes[:, 2], float(np.float32(0.3))).tolist() == [0, 1]


@pytest.mark.parametrize(
    "box", [[0, 0, NAN, 4], [0, 0, INF, 4], [-INF, -INF, INF, INF], [4, 4, 0, 0], [1, 1, 1, 3]]
)
def test_an_improper_box_is_kept_and_suppresses_nothing(device, box):
    boxes = torch.tensor([box, box, SQUARE, box, SQUARE], dtype=torch.float32, device=device)
    assert nms(boxes, torch.ones(5, device=device), 0).tolist() == [0, 1, 2, 3]


def test_a_nan_score_ranks_first(device):
    boxes = torch.tensor([SQUARE] * 3, dtype=torch.float32, device=device)
    assert nms(boxes, torch.tensor([INF, -NAN, NAN], device=device), 0.5).tolist() == [1]


def test_wide_integers_are_not_rounded(device):
    boxes = torch.tensor([[0, 0, 2, 2], [0, 0, 2, 2], [1, 0, 3, 2]], device=device) + 2**40
    assert nms(boxes, torch.tensor([0, 1, 2], device=device) + 2**40, 0.5).tolist() == [2, 1]


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
def test_views_gradients_and_float_classes_are_accepted(device, dtype):
    boxes, scores, _ = crowd(np.random.default_rng(0), 600, 0.5)
    table = torch.column_stack([boxes, scores, torch.arange(600) % 3]).to(device, dtype)
    before = table.clone()
    rows = table.requires_grad_()[::2]
    plain = rows.detach().float().cpu()
    expected = torchvision_nms(plain[:, :4], plain[:, 4], plain[:, 5], 0.5)
    assert batched_nms(rows[:, :4], rows[:, 4], rows[:, 5], 0.5).tolist() == expected
    assert torch.equal(table, before)


@pytest.mark.parametrize("dtype", ["float32", ">f4", "float16", "uint16"])
def test_numpy_arrays_give_numpy_arrays(dtype):
    boxes = np.asfortranarray([SQUARE, [300, 300, 900, 900], [300, 300, 900, 800]], dtype)
    kept = nms(boxes, np.array([3, 2, 1], dtype)[::-1], 0.5)
    assert (kept.dtype, kept.tolist()) == (np.int64, [2, 0])


def run_python(code, **environment):
    root = Path(__file__).parents[2]
    environment["PYTHONPATH"] = os.pathsep.join([str(root / "src"), str(root)])
    subprocess.run([sys.executable, "-c", code], env=os.environ | environment, check=True)


def test_numpy_arrays_need_no_torch():
    run_python("""if True:
        import sys
        import numpy as np
        from detspec.implementations import batched_nms, box_iou, nms, soft_nms

        boxes, scores = np.float32([[0, 0, 2, 2], [0, 0, 2, 1]]), np.float32([1, 2])
        assert nms(boxes, scores, 0.25).tolist() == [1]
        assert batched_nms(boxes, scores, np.arange(2), 0.25).tolist() == [1, 0]
        assert box_iou(boxes, boxes).tolist() == [[1, 0.5], [0.5, 1]]
        assert soft_nms(boxes, scores)[0].tolist() == [1, 0]
        assert "torch" not in sys.modules
    """)


@pytest.mark.power
def test_the_cpu_kernels_stay_in_bounds(tmp_path):
    code = """if True:
        import itertools
        import numpy as np
        from detspec.implementations import batched_nms, box_iou, nms, postprocess, soft_nms
        from tests.suppression.crowds import BOXES, SCORES, THRESHOLDS, crowd

        rng = np.random.default_rng(0)
        for count, *kinds in itertools.product((1, 8, 9, 49, 256, 700), THRESHOLDS, BOXES):
            boxes, scores, labels = crowd(rng, count, *kinds, rng.choice([*SCORES]))
            nms(boxes, scores, kinds[0])
            batched_nms(boxes, scores, labels, kinds[0], max_detections=count // 2)
            box_iou(boxes[:7], boxes)
            soft_nms(boxes, scores)
            postprocess(boxes[None], boxes[None], 0, kinds[0], None)
    """
    run_python(code, NUMBA_BOUNDSCHECK="1", NUMBA_CACHE_DIR=str(tmp_path))


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"boxes": torch.zeros(3, 5)}, ValueError, "boxes must have shape"),
        ({"boxes": torch.zeros(12)}, ValueError, "boxes must have shape"),
        ({"boxes": [SQUARE] * 3}, TypeError, "boxes must be an array"),
        ({"boxes": torch.zeros(3, 4) * 1j}, TypeError, "boxes must hold real numbers"),
        ({"scores": torch.zeros(2)}, ValueError, r"scores must have shape \(3\)"),
        ({"scores": torch.zeros(3, device="meta")}, ValueError, "scores is on"),
        ({"scores": np.zeros(3)}, ValueError, "scores is on"),
        ({"idxs": torch.zeros(3, 1)}, ValueError, "idxs must have shape"),
        ({"idxs": torch.zeros(3) * 1j}, TypeError, "idxs must hold real numbers"),
        ({"iou_threshold": -0.1}, ValueError, "iou_threshold must be from 0 to 1"),
        ({"iou_threshold": NAN}, ValueError, "iou_threshold must be from 0 to 1"),
        ({"max_detections": -1}, ValueError, "max_detections must be at least 0"),
        ({"max_detections": 2.5}, TypeError, "max_detections must be an integer"),
    ],
)
def test_an_error_names_the_argument(change, error, message):
    good = {"boxes": torch.zeros(3, 4), "scores": torch.zeros(3), "idxs": torch.zeros(3)}
    with pytest.raises(error, match=message):
        batched_nms(**{**good, "iou_threshold": 0.5, **change})


def test_more_boxes_than_the_kernels_can_index_are_refused():
    with pytest.raises(ValueError, match="boxes must have at most"):
        nms(torch.zeros(4).expand(2**31, 4), torch.zeros(1).expand(2**31), 0.5)
