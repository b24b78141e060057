"""Mask IoU's CUDA path, with its kernel run by Triton's interpreter on CPU tensors."""

import numpy as np
import pytest
import torch

from detspec.implementations import dice, mask_iou

pytestmark = [pytest.mark.triton, pytest.mark.usefixtures("launches")]


@pytest.mark.parametrize(
    ("rows", "columns", "size", "dtype"),
    [
        (1, 1, (1, 1), "bool"),
        (17, 33, (5, 13), "bool"),
        (33, 16, (8, 8), "uint8"),
        (2, 3, (20, 20), "float64"),
    ],
)
def test_the_scores_have_the_bits_of_the_cpu_kernel(rows, columns, size, dtype, monkeypatch):
    from detspec.implementations.masks import _overlap_cuda

    monkeypatch.setattr(_overlap_cuda, "TILE", {"MASKS": 16, "PIXELS": 32})
    monkeypatch.setattr(_overlap_cuda, "STEPS", 2)
    rng = np.random.default_rng(0)
    first, second = (
        (
            rng.integers(1, 256, (n, *size))
            * (rng.random((n, *size)) <= np.linspace(1, 0, n)[:, None, None])
        ).astype(dtype)
        for n in (rows, columns)
    )
    for score in (mask_iou, dice):
        on_device = score(torch.from_numpy(first), torch.from_numpy(second))
        np.testing.assert_array_equal(on_device.numpy(), score(first, second), strict=True)


def test_nothing_to_count_launches_nothing(launches):
    full = torch.ones(2, 70, 70, dtype=torch.bool)
    assert mask_iou(full[:0], full).shape == (0, 2)
    assert mask_iou(full[:, :0], full[:, :0]).tolist() == [[0, 0], [0, 0]]
    assert not launches
    assert mask_iou(full[:1], full[1:]).item() == 1
