"""Anchor matching and RoI pooling, with their kernels run by Triton's interpreter.

TRITON_INTERPRET=1 pytest -m triton tests/triton/test_interpreted_training.py
"""

import numpy as np
import pytest
import torch

import detspec
from detspec.implementations import _arrays, match_boxes, multiscale_roi_align, roi_align, roi_pool
from tests.anchors.scenes import objects_and_anchors
from tests.regions.scenes import pyramid, scattered_rois

pytestmark = [
    pytest.mark.triton,
    pytest.mark.usefixtures("launches"),
    pytest.mark.filterwarnings("ignore::RuntimeWarning"),
]


@pytest.mark.parametrize(
    ("scene", "shape", "dtype", "settings"),
    [
        (0, (1, 1), "float32", (0, 0, True)),
        (1, (9, 257), "float32", (0.7, 0.3, True)),
        (2, (13, 520), "float32", (0.25, 0.1, True)),
        (3, (6, 256), "float32", (0.5, 0.1, False)),
        (5, (9, 300), "float64", (0.5, 0.1, True)),
    ],
)
def test_matching_equals_the_cpu_kernel(scene, shape, dtype, settings):
    arrays = objects_and_anchors(scene, *shape, dtype)
    labels = match_boxes(*map(torch.from_numpy, arrays), *settings).numpy()
    np.testing.assert_array_equal(labels, match_boxes(*arrays, *settings), strict=True)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
def test_thresholds_are_rounded_to_the_format_of_the_boxes(dtype):
    boxes = torch.tensor([[0, 0, 10, 1], [0, 0, 7, 1], [0, 0, 3, 1]], dtype=dtype)
    assert match_boxes(boxes[:1], boxes, 0.7, 0.3).tolist() == [0, 0, -2]


@pytest.fixture
def small_tiles(monkeypatch):
    from detspec.implementations.regions import _pooling_cuda

    monkeypatch.setattr(_pooling_cuda, "BINS", 4)
    monkeypatch.setattr(_pooling_cuda, "CHANNELS", 2)


def assert_equals_the_cpu(monkeypatch, function, maps):
    """In values and gradients. Deterministic mode would send the latter to the CPU."""

    def run():
        leaves = [one.clone().requires_grad_() for one in maps]
        torch.use_deterministic_algorithms(True)
        output = function(leaves)
        torch.use_deterministic_algorithms(False)
        weights = (torch.arange(output.numel()).view(output.shape) % 7 - 3).to(output)
        return output, *torch.autograd.grad(output, leaves, weights)

    interpreted = run()
    monkeypatch.setattr(_arrays, "on_cuda", lambda array: False)
    tolerance = {"atol": 1e-12, "rtol": 0} if maps[0].dtype == torch.float64 else {}
    torch.testing.assert_close(interpreted, run(), **tolerance)


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last], ids=str)
def test_each_roi_is_aligned_on_its_level(monkeypatch, launches, layout):
    maps = [one.to(memory_format=layout) for one in pyramid(2, 3, 9, 7, 3)]
    rois = torch.tensor([[1, 21, 27, 28.9, 35], [0, -5, -6, 3, 2], [1, 8, 4, 24, 20]])
    assert_equals_the_cpu(
        monkeypatch, lambda maps: multiscale_roi_align(maps, rois, (2, 3), 1, 16), maps
    )
    assert len(launches) == 2


@pytest.mark.usefixtures("small_tiles")
def test_tiles_cover_all_bins_and_channels(monkeypatch):
    maps, rois = pyramid(1, 3, 5, 6, 1), torch.tensor([[0, 1, 0.5, 4, 5]])
    assert_equals_the_cpu(monkeypatch, lambda maps: roi_align(maps[0], rois, (2, 3), 1, 1), maps)


@pytest.mark.parametrize("dtype", [torch.float64, torch.float16, torch.bfloat16], ids=str)
def test_adaptive_samples_in_other_formats(monkeypatch, dtype):
    maps = [one.to(dtype) for one in pyramid(1, 2, 4, 5, 1)]
    rois = torch.tensor([[0, -12, 25, 21, 42], [0, 7, 7, 7, 9]])
    assert_equals_the_cpu(monkeypatch, lambda maps: roi_align(maps[0], rois, 2, 0.1, 0, True), maps)


def test_roi_align_is_legal():
    call = pyramid(2, 1, 4, 5, 1)[0], scattered_rois(3, 2, 4, 5), (2, 3), 1.0, 2
    detspec.assert_correct("roi_align", call, roi_align(*call), like="detspec")


def test_roi_pool_equals_the_cpu_kernel(monkeypatch):
    maps, rois = pyramid(2, 3, 5, 6, 1), scattered_rois(5, 2, 10, 12)
    maps[0][:, 1, 1:4], rois[0, 1:] = torch.nan, torch.tensor([-1, -5, 5, 3])
    assert_equals_the_cpu(monkeypatch, lambda maps: roi_pool(maps[0], rois, (3, 2), 0.5), maps)


@pytest.mark.parametrize("function", [roi_align, roi_pool])
def test_an_improper_roi_is_refused_and_reads_nothing(function):
    maps = torch.ones(2, 1, 3, 3)
    for column, value in ((0, 2), (0, -1), (0, 0.5), (1, torch.nan), (4, 1e30)):
        rois = torch.ones(1, 5)
        rois[0, column] = value
        with pytest.raises(ValueError, match="finite" if column else "index"):
            function(maps, rois, 1)
    assert function(maps, rois[:0], 2).shape == (0, 1, 2, 2)
