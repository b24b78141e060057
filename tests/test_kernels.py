"""CPU kernels in threads, in forked workers and in read-only folders, and under torch.compile."""

import importlib.util
import multiprocessing
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import pytest
import torch

from benchmarks.workloads import detections
from detspec import implementations
from detspec.implementations import _threads
from detspec.implementations.heads import _candidates_cpu
from detspec.implementations.suppression import _greedy_cpu, _soft_cpu
from detspec.libraries import library
from detspec.spec.core.source import RandomSource
from tests.support import tensors
from tests.suppression.crowds import ragged_batch

BOXES, SCORES, LABELS = map(torch.from_numpy, detections(300, classes=3))
BATCH = ragged_batch(0, (200, 0, 30, 100), None)[:2]


def every_kernel(_=None):
    images = implementations.postprocess(*BATCH, -1, 0.5, None)
    outputs = implementations.box_iou(BOXES, BOXES), *implementations.soft_nms(BOXES, SCORES)
    return [output.numpy().tobytes() for output in (*outputs, *(image.boxes for image in images))]


@pytest.fixture
def serial_results(monkeypatch):
    """Those of one thread. After this, every job is spread over three."""
    results = every_kernel()
    monkeypatch.setattr(_threads, "thread_count", lambda: 3)
    monkeypatch.setattr(_threads, "_NANOSECONDS_PER_THREAD", 1)
    return results


def test_threads_change_no_result_even_with_two_callers(serial_results):
    with ThreadPoolExecutor(2) as callers:
        assert list(callers.map(every_kernel, range(8))) == [serial_results] * 8


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_kernels_run_in_forked_workers_after_running_in_the_parent(serial_results):
    every_kernel()
    loader = torch.utils.data.DataLoader(
        range(2), num_workers=1, collate_fn=every_kernel, multiprocessing_context="fork", timeout=60
    )
    assert list(loader) == [serial_results] * 2


@pytest.mark.parametrize(
    ("count", "nanoseconds", "slices"),
    [
        (10, 1e9, [(0, 3), (3, 6), (6, 10)]),
        (2, 1e9, [(0, 1), (1, 2)]),
        (10, 1e3, [(0, 10)]),
        (0, 1e9, [(0, 0)]),
    ],
)
def test_long_jobs_run_at_once_on_as_many_threads_as_torch_has(
    monkeypatch, count, nanoseconds, slices
):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 3)
    everyone = threading.Barrier(len(slices), timeout=60)

    def work(*bounds):
        everyone.wait()
        return bounds

    assert _threads.spread(work, count, nanoseconds) == slices


@pytest.fixture
def load_kernels(tmp_path, monkeypatch):
    """Imports a module of two kernels afresh, as a new process would."""
    (tmp_path / "pair.py").write_text(
        "from detspec.implementations._numba import kernel\n"
        "@kernel\ndef used(x):\n    return x + 1\n"
        "@kernel\ndef unused(x):\n    return x + 2\n"
    )

    def load():
        specification = importlib.util.spec_from_file_location("pair", tmp_path / "pair.py")
        module = sys.modules["pair"] = importlib.util.module_from_spec(specification)
        specification.loader.exec_module(module)
        return module

    monkeypatch.setitem(sys.modules, "pair", None)
    return load


def test_only_a_kernel_in_use_is_compiled_and_announced_and_only_once(load_kernels, caplog):
    assert [load_kernels().used(1) for _ in range(2)] == [2, 2]
    (message,) = caplog.messages
    assert "compiling pair.used on first use" in message


@pytest.mark.skipif(sys.platform != "linux", reason="moves the user's cache by XDG_CACHE_HOME")
@pytest.mark.parametrize(("home", "compilations"), [("home", 1), ("__pycache__", 2)])
def test_a_read_only_install_caches_in_the_home_folder_or_not_at_all(
    load_kernels, tmp_path, monkeypatch, caplog, home, compilations
):
    (tmp_path / "__pycache__").touch()  # permissions would not stop root
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / home))
    monkeypatch.setattr("numba.config.CACHE_DIR", "")
    assert [load_kernels().used(1) for _ in range(2)] == [2, 2]
    assert len(caplog.messages) == compilations


@pytest.mark.filterwarnings("error:Dynamo")
def test_operators_compile_into_one_graph_and_the_rest_break_it(device):
    convert, clip = implementations.box_convert, implementations.clip_boxes_to_image
    nms, batched_nms = implementations.nms, implementations.batched_nms
    box_iou, loss = implementations.box_iou, implementations.complete_box_iou_loss
    padded_postprocess = implementations.padded_postprocess

    def model(centres, scores, labels, *batch):
        boxes = clip(convert(centres, "cxcywh", "xyxy"), (600, 900))
        return (
            boxes[nms(boxes, scores, 0.5)],
            batched_nms(boxes, scores, labels, 0.5, max_detections=9),
            box_iou(boxes, boxes),
            loss(boxes, boxes.flip(0)),
            *padded_postprocess(*batch, -1, 0.5, 50),
        )

    inputs = [tensor.to(device) for tensor in (BOXES, SCORES, LABELS, *BATCH)]
    compiled = torch.compile(model, backend="aot_eager", fullgraph=True)
    torch.testing.assert_close(compiled(*inputs), model(*inputs), rtol=0, atol=0)

    def breaking(boxes, scores, _, *batch):
        return soft_nms(boxes + 1, scores), postprocess(*batch, -1, 0.5, 50)

    soft_nms, postprocess = implementations.soft_nms, implementations.postprocess
    compiled = torch.compile(breaking, backend="eager")
    torch.testing.assert_close(compiled(*inputs), breaking(*inputs), rtol=0, atol=0)


# Each kernel, and whether its arguments are large enough for it to take every path.
FAST_PATHS = {
    "nms": (_greedy_cpu, "_keep", lambda boxes, *_: len(boxes) > 10 * _greedy_cpu.RUN),
    "batched_nms": (_greedy_cpu, "_keep", lambda boxes, *_: len(boxes) > 10 * _greedy_cpu.RUN),
    **dict.fromkeys(
        ("soft_nms", "linear_soft_nms"),
        (_soft_cpu, "_race", lambda _, ranks, *__: len(ranks) > 2 * _soft_cpu.GROUP),
    ),
    **dict.fromkeys(
        (
            *(f"{head}_postprocess" for head in ("yolo", "detr", "retinanet", "fcos", "ssd")),
            *("postprocess", "nms_free_postprocess", "fast_rcnn_postprocess", "rpn_proposals"),
        ),
        (_candidates_cpu, "_scan", lambda scores, *_: len(scores) > 4 * _candidates_cpu.LANES),
    ),
}


@pytest.mark.parametrize("operation", FAST_PATHS)
def test_verification_has_cases_large_enough_for_the_fast_paths(operation):
    module, name, is_large = FAST_PATHS[operation]
    subject = next(own for own in library("detspec").subjects() if own.operation == operation)
    record, space = subject.record, subject.spaces()[0]
    with mock.patch.object(module, name, wraps=getattr(module, name)) as kernel:
        for case in record.build_large(RandomSource("fast paths"), space):
            subject(
                *tensors(record.arguments(record.settle(case, space.dtype), space.dtype), "cpu")
            )
            if any(is_large(*call.args) for call in kernel.call_args_list):
                return
    pytest.fail("no case is large enough")
