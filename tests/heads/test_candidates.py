"""The CPU's score filter against the plain PyTorch one that other devices use."""

import itertools

import numpy as np
import pytest
import torch

from detspec.implementations import postprocess, retinanet_postprocess
from detspec.implementations.heads import _candidates_cpu, _candidates_device
from detspec.implementations.heads._candidates import hopeful_logits
from tests.suppression.crowds import SCORES

LAYOUTS = {
    "by anchor": lambda scores: scores,
    "by class": lambda scores: scores.mT.contiguous().mT,
    "with gaps": lambda scores: scores.repeat(1, 1, 2)[..., : scores.shape[2]],
    "repeated": lambda scores: scores[:, :1].expand_as(scores),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("kind", SCORES)
def test_both_filters_find_the_same_pairs(seed, kind, layout):
    rng = np.random.default_rng(seed)
    for levels, classes in (([64, 0, 1], 1), ([1], 64), ([150, 37], 7)):
        values = SCORES[kind](rng, 2 * sum(levels) * classes).astype(rng.choice(["f4", "f8"]))
        scores = LAYOUTS[layout](torch.from_numpy(values).view(2, -1, classes))
        for floor, multi_label, most in itertools.product(
            (-np.inf, 0.75), (False, True), (None, 0, 9)
        ):
            call = scores, floor, multi_label, levels, most
            found = _candidates_cpu.passing(*call), _candidates_device.passing(*call)
            assert all(map(torch.equal, *found))


@pytest.mark.parametrize("most", [0, 3, 1000])
def test_both_choose_the_same_best_of_each_pool(seed, most):
    rng = np.random.default_rng(seed)
    call = (
        torch.from_numpy(rng.integers(-3, 4, 2000) / 2),
        torch.from_numpy(rng.integers(300, size=2000)),
    )
    chosen = (own.best_of_pools(*call, most) for own in (_candidates_cpu, _candidates_device))
    assert torch.equal(*chosen)


@pytest.mark.parametrize("threshold", [-1, 0, 1e-44, 1e-29, 0.05, 0.5, 0.9997, 1 - 2**-23, 1])
def test_no_logit_whose_sigmoid_passes_is_ruled_out(device, threshold):
    near = torch.tensor(threshold).logit().nan_to_num(0, 17, -100) + torch.linspace(-1, 1, 4096)
    logits = torch.cat([near, torch.tensor([-torch.inf, torch.inf])]).to(device)
    found = hopeful_logits(logits[None, :, None], threshold, [len(logits)], None)
    assert torch.isin(torch.nonzero(logits.sigmoid() > threshold), found.anchors).all()


def test_detections_keep_their_gradients(device):
    boxes = torch.tensor([[[0, 0, 4, 4], [0, 0, 4, 3], [5, 5, 8, 9]]], device=device).double()
    scores = boxes.new_tensor([[[0.9, 0.1], [0.8, 0.2], [0.1, 0.7]]])

    def generic(boxes, scores):
        return postprocess(boxes, scores, 0.5, 0.5, 9)[0][:2]

    def anchored(offsets, logits):
        return retinanet_postprocess(logits, offsets / 50, boxes[0] + 5, [3], [(99, 99)])[0][:2]

    for function in (generic, anchored):
        inputs = boxes.clone().requires_grad_(), scores.clone().requires_grad_()
        assert all(part.requires_grad for part in function(*inputs))
        assert torch.autograd.gradcheck(function, inputs)
