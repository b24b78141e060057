import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import detspec
from detspec import implementations, reference
from detspec.implementations import _threads
from detspec.libraries import library
from detspec.strategies import arguments
from tests.masks.peers import by_pycocotools
from tests.support import tensors

both = pytest.mark.parametrize("name", ["mask_iou", "dice"])
mask_sets = st.sampled_from(detspec.spec.operation("dice").dtypes).flatmap(
    lambda dtype: arguments("dice", dtype=dtype)
)


@both
@given(call=mask_sets)
def test_the_implementation_is_the_reference_rounded_once(name, call, device):
    ours = getattr(implementations, name)(*tensors(call, device))
    assert ours.device.type == torch.device(device).type
    exact = np.array(getattr(reference, name)(**call), np.float64).reshape(ours.shape)
    assert ours.cpu().equal(torch.from_numpy(exact).to(ours.dtype))
    detspec.assert_correct(name, call, ours, like="detspec")


@given(call=arguments("mask_iou", domain={"min_masks": 1}))
def test_pycocotools_agrees(call, device):
    theirs = by_pycocotools("mask_iou")(**call)
    assert theirs.tolist() == np.array(reference.mask_iou(**call), np.float64).tolist()
    for name, value in (("mask_iou", theirs), ("dice", reference.dice_from_iou(theirs))):
        detspec.assert_correct(name, call, value, like="detspec")
        ours = getattr(implementations, name)(*tensors(call, device))
        torch.testing.assert_close(ours.cpu(), torch.from_numpy(value).float())


@pytest.mark.parametrize("dtype", [torch.bool, torch.uint8, torch.float16, torch.bfloat16])
def test_counts_are_exact_on_large_masks_even_under_autocast(dtype, device):
    full = torch.ones(1, 512, 512, dtype=dtype, device=device)
    nearly = full.clone()
    nearly[0, 0, 0] = 0
    with torch.autocast(full.device.type):
        assert implementations.mask_iou(full, nearly).item() == 1 - 2**-18


@pytest.mark.parametrize("size", [(0, 5), (5, 0), (1, 1), (37, 3), (9, 129), (67, 200)], ids=str)
def test_sparse_strided_arrays_are_counted_exactly_on_three_threads(size, monkeypatch):
    monkeypatch.setattr(_threads, "thread_count", lambda: 3)
    monkeypatch.setattr(_threads, "_NANOSECONDS_PER_THREAD", 0.01)
    rng = np.random.default_rng(0)
    masks = rng.random((*size, 9)).transpose(2, 0, 1) < np.geomspace(1e-4, 1, 9)[:, None, None]
    bytes_ = masks[2:] * rng.integers(1, 256, masks[2:].shape, np.uint8)
    shared, union = (
        join(masks[:, None], masks[2:]).sum((2, 3)) for join in (np.minimum, np.maximum)
    )
    expected = (shared / union.clip(1)).astype(np.float32)
    np.testing.assert_array_equal(implementations.mask_iou(masks, bytes_), expected, strict=True)


def test_compiled_code_gives_the_same_in_one_graph():
    def all_three(masks):
        scores = implementations.mask_iou(masks, masks[1:]), implementations.dice(masks, masks[1:])
        return *scores, implementations.masks_to_boxes(masks)

    masks = torch.arange(60).reshape(3, 4, 5) % 7 * torch.arange(3)[:, None, None] // 5
    expected = all_three(masks)
    compiled = torch.compile(all_three, backend="eager", fullgraph=True)(masks)
    torch.testing.assert_close(compiled, expected, rtol=0, atol=0)


@both
def test_whatever_is_not_0_is_foreground(name, device):
    odd = torch.tensor([[[255, -1, torch.nan, torch.inf, 0]]], device=device)
    assert getattr(implementations, name)(odd, odd != 0).item() == 1


@both
@pytest.mark.parametrize(
    "masks2", [torch.ones(1, 3, 2), torch.ones(2, 3), torch.ones(1, 2, 3, device="meta")]
)
def test_a_bad_argument_is_named(name, masks2):
    with pytest.raises(ValueError, match="masks2"):
        getattr(implementations, name)(torch.ones(1, 2, 3), masks2)


@pytest.mark.libraries
@pytest.mark.parametrize("dtype", ["uint8", "float16"])
def test_ultralytics_overflows_on_narrow_masks(dtype):
    (subject,) = (s for s in library("ultralytics").subjects() if s.operation == "mask_iou")
    (finding,) = detspec.verify("mask_iou", subject, dtypes=[dtype], examples=100).findings
    assert finding.kind == "precision"
    assert "max_area" in finding.avoided_by
