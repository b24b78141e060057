import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import detspec
from detspec import implementations, reference
from detspec.libraries import library
from detspec.reference.derivatives import gradient
from detspec.reference.losses import (
    binary_entropy,
    entropy,
    focal,
    log_sigmoid,
    smooth_l1,
    soft_dice,
)
from detspec.reference.numbers import exact, exp
from detspec.spec.core.dtypes import FLOATS
from detspec.spec.losses.gradients import with_gradient
from detspec.strategies import arguments
from tests.support import tensors

# The keyword of each implementation, and the axis and values that it follows.
OPTIONS = {
    "focal_loss": {},
    "normalised_focal_loss": {"normaliser": ("normaliser", ["image", "batch"])},
    "smooth_l1_loss": {},
    "cross_entropy": {},
    "objectness_loss": {"target": ("objectness_target", ["one", "iou"])},
    "detection_loss": {"normaliser": ("normaliser", ["none", "positives", "predictions"])},
    "dice_loss": {"smoothing": ("smoothing", [0, 1]), "squared": ("squared", [False, True])},
    "mask_loss": {},
}


def implementation(name):
    return getattr(implementations, "sigmoid_focal_loss" if name == "focal_loss" else name)


@pytest.mark.parametrize("name", OPTIONS)
@given(data=st.data())
def test_reference_implementation_and_torchvision_agree(name, device, data):
    peer = next((a for a in library("torchvision").adapters if a.operation == name), None)
    dtype = data.draw(st.sampled_from(("float32", *FLOATS)))
    peer = peer if dtype == "float32" else None
    # torchvision's gradient is NaN for a gamma below 1.
    domain = peer and peer.settings.get("domain", {"min_gamma": 1} if "focal" in name else {})
    call = data.draw(arguments(name, dtype=dtype, domain=domain))
    options = {
        key: data.draw(st.sampled_from(values)) for key, (_, values) in OPTIONS[name].items()
    }
    conventions = {axis: options[key] for key, (axis, _) in OPTIONS[name].items()}

    ours = with_gradient(
        lambda *given: implementation(name)(*given, **options), None, *tensors(call, device)
    )
    assert ours["gradient"].device.type == torch.device(device).type
    for output in (getattr(reference, name)(*call.values(), **options), ours):
        detspec.assert_correct(name, call, output, like="detspec", conventions=conventions)
    if peer:
        theirs = with_gradient(peer.function, None, *tensors(call, device))
        detspec.assert_correct(name, call, theirs, like="torchvision")


@given(st.lists(st.fractions(-8, 8, max_denominator=8), min_size=2, max_size=2), st.booleans())
def test_each_written_gradient_is_the_derivative_of_its_formula(logits, squared):
    half, x = exact(0.5), logits[:1]

    def dice(logits):
        return 1 - soft_dice([exp(log_sigmoid(x)) for x in logits], [1, 0], 1, squared)

    for written, formula, point in (
        (
            reference.focal_loss_gradient(x, [0], 0.25, 0.5),
            lambda x: focal(x[0], 0, half / 2, half),
            x,
        ),
        (reference.smooth_l1_loss_gradient(x, [0], 2), lambda x: smooth_l1(x[0], 2), x),
        (
            reference.objectness_loss_gradient(x, [0.5], [1], target="iou"),
            lambda x: binary_entropy(x[0], half),
            x,
        ),
        (reference.cross_entropy_gradient([logits], [1])[0], lambda x: entropy(x, [0, 1]), logits),
        (
            reference.dice_loss_gradient([logits], [[1, 0]], smoothing=1, squared=squared)[0],
            dice,
            logits,
        ),
    ):
        # Exponentials and logarithms have 200 bits.
        assert all(
            abs(a - b) < 2**-180 for a, b in zip(written, gradient(formula, point), strict=True)
        )


def test_soft_targets_and_no_alpha_are_torchvision_s(device):
    import torchvision

    logits = torch.linspace(-4, 4, 9, dtype=torch.float64, device=device)
    given = logits, torch.linspace(0, 1, 9).to(logits).flip(0), -1, 2, "mean"
    torch.testing.assert_close(
        with_gradient(implementations.sigmoid_focal_loss, None, *given),
        with_gradient(torchvision.ops.sigmoid_focal_loss, None, *given),
    )


@pytest.mark.parametrize("gamma", [0, 0.5, 2])
def test_the_focal_loss_passes_gradcheck_in_both_arguments_and_compiles(device, gamma):
    logits = torch.linspace(-4, 4, 5, dtype=torch.float64, device=device, requires_grad=True)
    call = logits, (logits.detach().flip(0) / 9 + 0.5).requires_grad_(), 0.25, gamma, "mean"
    assert torch.autograd.gradcheck(implementations.sigmoid_focal_loss, call)
    if gamma == 2:
        whole = torch.compile(
            implementations.sigmoid_focal_loss, backend="aot_eager", fullgraph=True
        )
        assert whole(*call) == implementations.sigmoid_focal_loss(*call)


@pytest.mark.parametrize("bad", [math.nan, math.inf, -math.inf])
def test_a_logit_that_is_not_finite_spoils_its_own_loss_only(bad, device):
    logits = torch.tensor([bad, bad, 1], device=device)
    targets, ones = torch.tensor([0, 1, 1], device=device), torch.ones(3, device=device)
    for losses in (
        implementations.sigmoid_focal_loss(logits, targets),
        implementations.objectness_loss(logits, ones, targets),
        implementations.smooth_l1_loss(logits, targets),
    ):
        assert losses.isfinite().tolist() == [False, False, True]
    losses = implementations.cross_entropy(torch.stack([logits, ones], 1), targets)
    assert losses.isfinite().tolist() == [False, bad == -math.inf, True]
    losses = implementations.dice_loss(logits[:, None, None], targets[:, None, None])
    assert losses.isfinite().tolist() == [not math.isnan(bad)] * 2 + [True]
    rows = torch.cat([logits[:1], ones, ones[:2]])[None]  # the first offset is the bad one
    for label, finite in ((0, False), (-1, True)):
        loss = implementations.detection_loss(rows, targets[:1] + label, rows[:, 2:])
        assert loss.isfinite() == finite
    for label, finite in ((0, False), (2, True)):
        loss = implementations.mask_loss(
            logits.view(1, 3, 1, 1), targets[:1] + label, ones[:1, None, None]
        )
        assert loss.isfinite() == finite
    for label, finite in ((-1, False), (-2, True)):
        labels = torch.tensor([[label, label, 0]], device=device)
        assert (
            implementations.normalised_focal_loss(logits.view(1, 3, 1), labels).isfinite() == finite
        )


ZEROS, LABELS = torch.zeros(2, 4), torch.tensor([0, 1])


@pytest.mark.parametrize(
    ("name", "given", "culprit"),
    [
        ("focal_loss", (ZEROS, ZEROS[0]), "targets"),
        ("focal_loss", (ZEROS, ZEROS.to("meta")), "targets"),
        ("focal_loss", (ZEROS, ZEROS, 1.5), "alpha"),
        ("focal_loss", (ZEROS, ZEROS, 0.25, -1), "gamma"),
        ("normalised_focal_loss", (ZEROS[None], LABELS[None] - 3), "labels"),
        ("smooth_l1_loss", (ZEROS, ZEROS, math.nan), "beta"),
        ("cross_entropy", (ZEROS, LABELS + 3), "labels"),
        ("cross_entropy", (ZEROS, LABELS / 2), "labels"),
        ("objectness_loss", (LABELS, LABELS[:1], LABELS), "ious"),
        ("detection_loss", (ZEROS, LABELS, ZEROS), "predictions"),
        ("detection_loss", (ZEROS.repeat(1, 2), LABELS, ZEROS, -5), "lambda_coord"),
        ("dice_loss", (ZEROS, ZEROS), "logits"),
        ("mask_loss", (ZEROS[:, None, None], LABELS, ZEROS[:, None]), "labels"),
    ],
)
def test_a_bad_argument_is_named(name, given, culprit):
    with pytest.raises((ValueError, TypeError), match=culprit):
        implementation(name)(*given)
