"""Every way through the CPU kernels, and their place in autograd and `torch.compile`."""

import numpy as np
import pytest
import torch
import torchvision

import detspec
from detspec.implementations import _threads, fpn_level, multiscale_roi_align, roi_align, roi_pool
from tests.regions.scenes import pyramid, scattered_rois


def with_gradient(function, maps, *arguments):
    leaves = [one.clone().requires_grad_() for one in maps]
    output = function(leaves, *arguments)
    weights = torch.arange(output.numel(), device=output.device).view(output.shape) % 7 - 3
    return output.detach(), *torch.autograd.grad(output, leaves, weights.to(output))


# SIMD starts at 16 channels and takes 64 at once. Tiles are 8 by 8.
@pytest.mark.parametrize("channels", [1, 15, 16, 67, 130])
@pytest.mark.parametrize(("size", "ratio"), [((7, 7), 2), ((1, 2), 0), ((3, 5), 5)])
@pytest.mark.parametrize("name", ["roi_align", "roi_pool"])
def test_values_and_gradients_are_torchvisions(device, name, channels, size, ratio):
    if name == "roi_pool":
        size = (2, 4)  # torchvision rounds the edges of other bins
    maps, rois = pyramid(3, channels, 9, 13, 1, device), scattered_rois(40, 3, 36, 52, device)
    arguments = (rois, size, 1 / 4, *[ratio, channels % 2 == 0] * (name == "roi_align"))
    ours, theirs = (
        with_gradient(lambda maps, *rest, f=f: f(maps[0], *rest), maps, *arguments)
        for f in (getattr(detspec.implementations, name), getattr(torchvision.ops, name))
    )
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=1e-5)


@pytest.mark.parametrize("levels", [1, 3, 5])
def test_each_box_is_aligned_on_its_fpn_level(device, levels):
    maps, rois = pyramid(2, 17, 32, 32, levels, device), scattered_rois(60, 2, 128, 128, device)
    sides = 2.0 ** torch.arange(2, 8, device=device)
    rois[:12, 1:3], rois[:12, 3:] = 0, torch.cat([sides, sides.nextafter(0 * sides)])[:, None]
    on_each = [roi_align(one, rois, 3, 2**-k, 2) for k, one in enumerate(maps, start=2)]
    level = fpn_level(rois[:, 1:], 2, levels + 1, 16) - 2
    expected = torch.stack(on_each)[level, torch.arange(len(rois), device=device)]
    assert torch.equal(multiscale_roi_align(maps, rois, 3, 2, 16), expected)


@pytest.mark.parametrize(
    "function",
    [
        lambda maps, rois: multiscale_roi_align(maps, rois, 3, 2, 16),
        lambda maps, rois: roi_pool(maps[0], rois, 3, 1 / 4) + roi_pool(maps[1], rois, 3, 1 / 8),
    ],
    ids=["align", "pool"],
)
def test_threads_change_no_bit(monkeypatch, function):
    maps, rois = pyramid(2, 70, 8, 8, 2), scattered_rois(30, 2, 32, 32)
    alone = with_gradient(function, maps, rois)
    monkeypatch.setattr(_threads, "thread_count", lambda: 3)
    monkeypatch.setattr(_threads, "_NANOSECONDS_PER_THREAD", 1)
    assert all(map(torch.equal, with_gradient(function, maps, rois), alone))


@pytest.mark.parametrize("function", [roi_align, roi_pool])
def test_any_layout_and_read_only_numpy_arrays_give_the_same_bits(function):
    (maps,), rois = pyramid(2, 20, 6, 5, 1), scattered_rois(10, 2, 6, 5)
    expected = function(maps, rois, 3)
    assert torch.equal(function(maps.to(memory_format=torch.channels_last), rois, 3), expected)
    frozen = np.broadcast_to(maps.numpy(), maps.shape)
    listed = [rois[rois[:, 0] == image, 1:].numpy() for image in range(2)]
    in_order = expected[rois[:, 0].argsort(stable=True)].numpy()
    np.testing.assert_array_equal(function(frozen, listed, 3), in_order, strict=True)


def test_a_huge_roi_keeps_to_the_cells_of_its_map():
    """So far from the origin, positions round by more than a cell."""
    rois = torch.tensor([[0, -(2**24), -(2**24), 2**24, 2**24], [0, 5 - 2**24, 3, 9, 4]]).float()
    for ratio in (1, 4096):
        assert roi_align(torch.ones(1, 16, 4, 4), rois, 7, 1, ratio).max() <= 1


def pooled_three_ways(fine, coarse, rois):
    listed = [rois[:2, 1:], rois[2:, 1:]]
    return (
        roi_align(fine, rois, (2, 3), 0.25, aligned=True),
        multiscale_roi_align([fine, coarse], listed, 2, 2, 16),
        roi_pool(coarse, rois, 2, 0.125),
    )


def test_gradcheck(device):
    maps = [one.double().requires_grad_() for one in pyramid(2, 2, 4, 4, 2, device)]
    rois = scattered_rois(5, 2, 16, 16, device)
    assert torch.autograd.gradcheck(pooled_three_ways, (*maps, rois), nondet_tol=1e-12)


def test_all_three_compile_into_one_graph_and_still_refuse_bad_boxes(device):
    def summed(maps, rois):
        return torch.cat([one.flatten() for one in pooled_three_ways(*maps, rois)])

    compiled = torch.compile(summed, backend="aot_eager", fullgraph=True)
    for count in (5, 8):
        maps = [one.to(memory_format=torch.channels_last) for one in pyramid(2, 3, count, 4, 2)]
        call = [one.to(device) for one in maps], scattered_rois(count, 2, 16, 16, device)
        torch.testing.assert_close(with_gradient(compiled, *call), with_gradient(summed, *call))
    with pytest.raises(ValueError, match="boxes must be finite"):
        with_gradient(compiled, call[0], call[1] * call[1].new_tensor([1, 1, 1, 1, torch.inf]))
