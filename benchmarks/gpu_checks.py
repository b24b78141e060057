"""What only a GPU can show. `gpu.py` runs these with pytest; on the CPU they are a rehearsal."""

import importlib
import itertools
import os
from dataclasses import replace
from fnmatch import fnmatch

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

import detspec
from benchmarks.duels import normal
from benchmarks.gpu import BENCHMARKS
from benchmarks.timing import graphed, on
from benchmarks.workloads import anchors_and_targets, detections, head_output, mask_pair, roi_inputs
from detspec import implementations as ours
from detspec.calling import Caller
from detspec.encoding import arrays_in
from detspec.implementations import batched_nms, box_iou, nms
from detspec.libraries import library
from detspec.spec.core.source import RandomSource

# These promise to stay on the device and to be repeatable. For the others, both are only reported.
PROMISED = (
    *("box_iou", "nms", "batched_nms", "postprocess", "yolo_postprocess", "detr_postprocess"),
    *("roi_align", "multiscale_roi_align", "roi_pool", "mask_iou"),
)

_SHARD, _SHARDS = map(int, os.environ.get("DETSPEC_SHARD", "0/1").split("/"))
_ON_TENSORS = [subject for subject in library("detspec").subjects() if subject.arrays == "torch"]
every_subject = pytest.mark.parametrize(
    "subject", _ON_TENSORS[_SHARD::_SHARDS], ids=lambda subject: subject.name.rpartition(".")[2]
)


def sized(device, real, rehearsal):
    return rehearsal if device == "cpu" else real


@every_subject
def test_subject_passes(device, subject):
    formats = ("float32", "float64") if subject.operation in PROMISED else ()
    dtypes = [dtype for dtype in formats if dtype in subject.record.dtypes]
    examples = sized(device, 300, 120)
    result = detspec.verify(
        subject.operation, subject, device=device, dtypes=dtypes, examples=examples, timeout=120
    )
    assert result.status == "pass", str(result)


class FloatsToHost(TorchDispatchMode):
    """The most floats that one operator brought to the host. Counts and sizes are integers."""

    most = 0

    def __torch_dispatch__(self, operator, types, arguments=(), options=None):
        output = operator(*arguments, **(options or {}))
        if any(torch.is_tensor(given) and not given.is_cpu for given in arguments):
            for tensor in filter(torch.is_tensor, arrays_in(output)):
                if tensor.is_cpu and tensor.is_floating_point():
                    self.most = max(self.most, tensor.numel())
        return output


def bits_of(output):
    tensors = filter(torch.is_tensor, arrays_in(output))
    return [tensor.double().numpy(force=True).tobytes() for tensor in tensors]


@every_subject
def test_subject_stays_on_the_device_and_repeats_itself(device, subject):
    record, space = subject.record, subject.spaces()[0]
    transfers, repeatable = FloatsToHost(), []

    def watched(*arguments, **options):
        with transfers:
            output = subject(*arguments, **options)
        again = (bits_of(subject(*arguments, **options)) for _ in range(sized(device, 5, 1)))
        repeatable.extend(bits == bits_of(output) for bits in again)
        return output

    cases = itertools.chain(record.probes(space), record.build_large(RandomSource("gpu"), space))
    with Caller(replace(subject, function=watched, device=device, timeout=120)) as call:
        for case in (record.settle(built, space.dtype) for built in cases):
            if record.belongs(case, space):
                reply = call(case, space.dtype)
                assert not any((reply.crash, reply.hang)), reply
    print(f"floats to the host: {transfers.most}, repeatable: {all(repeatable)}", end=" ")
    assert repeatable
    if subject.operation in PROMISED:
        assert transfers.most == 0
        assert all(repeatable)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_kernels_do_not_race_on_a_busy_device(device, dtype):
    boxes, scores, labels = detections(30_000, classes=3)
    arrays = boxes.astype(dtype), scores, labels
    expected = nms(*arrays[:2], 0.5), batched_nms(*arrays, 0.5)
    boxes, scores, labels = on(device, *arrays)
    ballast = torch.ones(sized(device, (4096, 4096), (8, 8)), device=device)
    streams = torch.get_device_module(device)
    streams.synchronize()
    side = streams.Stream()
    for _ in range(sized(device, 100, 2)):
        ballast @ ballast
        with streams.stream(side):
            assert np.array_equal(nms(boxes, scores, 0.5).cpu(), expected[0])
            assert np.array_equal(batched_nms(boxes, scores, labels, 0.5).cpu(), expected[1])


def _images(count, seed):
    scenes = [detections(count, 80, seed=8 * seed + image) for image in range(8)]
    return [*map(np.stack, zip(*scenes, strict=True))]


def _pyramid(count, seed):
    maps = [normal(1, count // 50, 800 >> level, 1344 >> level) for level in range(2, 6)]
    return [roi_inputs(count, 1, seed)[1], *maps]


# Each has a scene for a size and a seed, and a call that a CUDA graph must be able to capture.
CAPTURED = {
    "padded_postprocess": (
        lambda count, seed: head_output(1 + count // 500, seed),
        lambda *tensors: ours.padded_postprocess(*tensors, 0.05, 0.5, 100),
    ),
    "padded_nms": (
        _images,
        lambda boxes, scores, labels: ours.padded_nms(boxes, scores, 0.5, 100, idxs=labels),
    ),
    "match_boxes": (
        lambda count, seed: anchors_and_targets(count // 50, seed)[::-1],
        lambda boxes, anchors: ours.match_boxes(boxes, anchors, 0.5, 0.4),
    ),
    "box_iou": (lambda count, seed: [detections(count, seed=seed)[0]] * 2, box_iou),
    "multiscale_roi_align": (
        _pyramid,
        lambda rois, *maps: ours.multiscale_roi_align(maps, rois, 7, 2),
    ),
    "roi_pool": (_pyramid, lambda rois, *maps: ours.roi_pool(maps[1], rois, 7, 1 / 8)),
    "mask_iou": (lambda count, seed: mask_pair(count // 50, seed=seed), ours.mask_iou),
}


@pytest.mark.parametrize("name", CAPTURED)
def test_kernels_replay_in_a_graph_and_equal_the_cpu(device, name):
    """A capture fails if the host waits for the device."""
    scene, function = CAPTURED[name]
    count = sized(device, 3500, 100)
    given = [tensor.clone() for tensor in on(device, *scene(count, 0))]
    replay = sized(device, graphed, lambda call: call)(lambda: function(*given))
    # RoIAlign adds the same terms in another order.
    tolerance = {"rtol": 0, "atol": 1e-5 * (name == "multiscale_roi_align")}
    for seed in (1, 2):
        fresh = on("cpu", *scene(count, seed))
        expected = function(*fresh)
        for tensor, new in zip(given, fresh, strict=True):
            tensor.copy_(new)
        for _ in range(sized(device, 20, 1)):
            torch.testing.assert_close(replay(), expected, check_device=False, **tolerance)


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last], ids=str)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16], ids=str)
def test_kernels_lose_no_gradient_where_many_rois_meet(device, layout, dtype):
    """Whole numbers on whole cells add up exactly, in any order."""
    count = sized(device, 256, 4)
    rois = torch.tensor([[0.0, 0, 0, 4, 4]], device=device).repeat(count, 1)
    maps = torch.ones(1, 64, 4, 4, dtype=dtype, device=device).to(memory_format=layout)
    bins = ours.roi_align(maps.requires_grad_(), rois, 4, 1, 1, aligned=True)
    bins.sum().backward()
    assert (bins == 1).all()
    assert (maps.grad == count).all()


def test_kernels_pool_from_past_32_bit_offsets(device):
    maps = torch.zeros(
        sized(device, 9, 2), 256, *sized(device, (1024, 1024), (4, 4)), device=device
    )
    maps[-1, :, :4, :4] = torch.arange(256.0, device=device)[:, None, None]
    rois = maps.new_tensor([[len(maps) - 1, 1, 1, 2, 2]])
    for layout in (torch.contiguous_format, torch.channels_last):
        for function in (ours.roi_align, ours.roi_pool):
            assert function(maps.to(memory_format=layout), rois, 1).flatten().tolist() == [
                *range(256)
            ]


@pytest.mark.parametrize("name", BENCHMARKS)
def test_kernels_have_the_workloads_that_the_script_names(name):
    for pattern in BENCHMARKS[name][0]:
        module, _, workloads = pattern.partition("/")
        races = importlib.import_module(f"benchmarks.{module}").RACES
        assert any(fnmatch(race, workloads) for race in races), pattern


@pytest.mark.parametrize("shape", [(47_000, 47_000), (4_300_000, 1), (1, 4_300_000)], ids=str)
def test_kernels_reach_past_32_bit_offsets_and_65535_tiles(device, shape):
    rows, columns = (sized(device, size, min(size, 200)) for size in shape)
    boxes = np.resize(detections(1009)[0], (max(rows, columns), 4))
    corner = box_iou(*on(device, boxes[:rows], boxes[:columns]))[-100:, -100:]
    assert np.array_equal(corner.cpu(), box_iou(boxes[:rows][-100:], boxes[:columns][-100:]))


def test_kernels_run_on_a_device_that_is_not_the_current_one(device):
    if torch.get_device_module(device).device_count() < 2:
        pytest.skip("needs two devices")
    boxes, scores, _ = detections(5000)
    there = on(f"{torch.device(device).type}:1", boxes, scores)
    assert np.array_equal(nms(*there, 0.5).cpu(), nms(boxes, scores, 0.5))
    assert np.array_equal(box_iou(there[0], there[0]).cpu(), box_iou(boxes, boxes))
