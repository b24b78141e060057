"""The public functions' CUDA path, with its kernels run by Triton's interpreter on CPU tensors.

    TRITON_INTERPRET=1 pytest -m triton tests/triton/test_interpreted.py

The interpreter checks no bounds and runs programs one after another. So every load and store is
recorded here, and each launch is checked for stray addresses and for accesses that could race.
"""

import os

import numpy as np
import pytest
import torch
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import detspec
from detspec import reference
from detspec.implementations import Detections, batched_nms, box_iou, nms, postprocess
from detspec.implementations.heads.selection import suppress
from detspec.strategies import arguments
from tests.support import tensors
from tests.suppression.crowds import BOXES, SCORES, THRESHOLDS, crowd, torchvision_nms

pytestmark = [pytest.mark.triton, pytest.mark.filterwarnings("ignore::RuntimeWarning")]
few = settings(max_examples=15, suppress_health_check=list(HealthCheck))


def check_launch(arguments, loads, stores):
    """`loads` are arrays of addresses; `stores` are pairs of addresses and values."""
    read = np.concatenate([np.empty(0, np.uint64), *loads])
    written = np.concatenate([read[:0], *(addresses for addresses, _ in stores)])
    stray = np.concatenate([read, written])
    for tensor in filter(torch.is_tensor, arguments):
        stray = stray[(stray < tensor.data_ptr()) | (stray >= tensor.data_ptr() + tensor.nbytes)]
    assert len(stray) == 0, "an access is out of bounds"
    assert not np.isin(read, written).any(), "a launch reads what it writes"
    pairs = {
        (address, value.tobytes())
        for addresses, values in stores
        for address, value in zip(addresses.tolist(), values, strict=True)
    }
    assert len(pairs) == len(np.unique(written)), "one address is given two values"


@pytest.fixture(autouse=True)
def launches(monkeypatch):
    """Checks each launch and lists its grid. Fresh memory holds NaN or the largest integer."""
    if os.environ.get("TRITON_INTERPRET") != "1":
        pytest.fail("Set TRITON_INTERPRET=1, and run this file in a process of its own.")
    from triton.runtime.interpreter import GridExecutor, InterpreterBuilder

    load, store = InterpreterBuilder.create_masked_load, InterpreterBuilder.create_masked_store
    launch, loads, stores, grids = GridExecutor.__call__, [], [], []

    def recorded_load(self, pointers, mask, *rest, **options):
        loads.append(pointers.data[mask.data.astype(bool)])
        return load(self, pointers, mask, *rest, **options)

    def recorded_store(self, pointers, values, mask, *rest, **options):
        stores.append((pointers.data[mask.data.astype(bool)], values.data[mask.data.astype(bool)]))
        return store(self, pointers, values, mask, *rest, **options)

    def checked_launch(self, *arguments, **options):
        loads.clear()
        stores.clear()
        launch(self, *arguments, **options)
        check_launch(arguments, loads, stores)
        assert len(self.grid) == 1, "the other axes of a grid end at 65,535"
        assert self.grid[0] > 0
        grids.append(self.grid)

    monkeypatch.setattr(InterpreterBuilder, "create_masked_load", recorded_load)
    monkeypatch.setattr(InterpreterBuilder, "create_masked_store", recorded_store)
    monkeypatch.setattr(GridExecutor, "__call__", checked_launch)
    torch.use_deterministic_algorithms(True)
    yield grids
    torch.use_deterministic_algorithms(False)
    assert grids, "no kernel ran"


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
    scene = crowd(np.random.default_rng(number), 47 + number % 3, threshold, kind, scores)
    assert batched_nms(*scene, threshold).tolist() == torchvision_nms(*scene, threshold)


@pytest.mark.usefixtures("small_tiles")
@pytest.mark.parametrize("cap", [None, 3, 12])
def test_a_ragged_batch_equals_torchvision(cap):
    rng = np.random.default_rng(0)
    images = [Detections(*crowd(rng, n, 0.5, scores="often tied")) for n in (9, 50, 1, 16)]
    images.insert(1, Detections(*(column[:0] for column in images[0])))
    for image, found in zip(images, suppress(images, 0.5, cap), strict=True):
        assert torch.equal(found.boxes, image.boxes[torchvision_nms(*image, 0.5)[:cap]])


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
