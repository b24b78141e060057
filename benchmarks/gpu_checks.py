"""What only a GPU can show. `gpu.py` runs these with pytest; on the CPU they are a rehearsal."""

import itertools
import os
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

import detspec
from benchmarks.timing import on
from benchmarks.workloads import detections
from detspec.calling import Caller
from detspec.encoding import arrays_in
from detspec.implementations import batched_nms, box_iou, nms
from detspec.libraries import library
from detspec.spec.core.source import RandomSource

# These promise to stay on the device and to be repeatable. For the others, both are only reported.
PROMISED = ("box_iou", "nms", "batched_nms", "postprocess", "yolo_postprocess", "detr_postprocess")

_SHARD, _SHARDS = map(int, os.environ.get("DETSPEC_SHARD", "0/1").split("/"))
_ON_TENSORS = [subject for subject in library("detspec").subjects() if subject.arrays == "torch"]
every_subject = pytest.mark.parametrize(
    "subject", _ON_TENSORS[_SHARD::_SHARDS], ids=lambda subject: subject.name.rpartition(".")[2]
)


def sized(device, real, rehearsal):
    return rehearsal if device == "cpu" else real


@every_subject
def test_subject_passes(device, subject):
    dtypes = ["float32", "float64"] if subject.operation in PROMISED else []
    examples = sized(device, 300, 10)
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

    def watched(*arguments):
        with transfers:
            output = subject(*arguments)
        again = (bits_of(subject(*arguments)) for _ in range(sized(device, 5, 1)))
        repeatable.extend(bits == bits_of(output) for bits in again)
        return output

    call = Caller(replace(subject, function=watched, device=device, timeout=120))
    cases = itertools.chain(record.probes(space), record.build_large(RandomSource("gpu"), space))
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
