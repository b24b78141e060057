from functools import partial

import numpy as np
import torch
import torch.nn.functional as F

from tests.planted import Planted


def bce(logits, targets):
    return F.binary_cross_entropy_with_logits(logits, targets, reduction="none")


def focal(logits, targets, alpha, gamma, fault=""):
    towards = logits * (2 * targets - 1)
    factor = (-gamma * F.softplus(towards, threshold=40)).exp()
    entropy = bce(logits, targets)
    if fault == "power":
        factor = (1 - towards.sigmoid()) ** gamma
    elif fault == "detached":
        factor = factor.detach()
    elif fault == "clamped":
        entropy = -towards.sigmoid().clamp(min=1e-7).log()
    return (alpha * targets + (1 - alpha) * (1 - targets)) * factor * entropy


def focal_in_numpy(logits, targets, alpha, gamma):
    towards = np.where(targets == 1, logits, -logits)
    entropy = np.logaddexp(0, -towards)
    weights = np.where(targets == 1, alpha, 1 - alpha) if alpha else 1
    return weights * (1 - np.exp(-entropy)) ** gamma * entropy


def focal_sum(logits, labels, alpha, gamma, least=1, ignored=-2):
    targets = (labels[..., None] == torch.arange(logits.shape[-1])).to(logits)
    losses = focal(logits, targets, alpha, gamma)[labels != ignored]
    return losses.sum() / max((labels >= 0).sum(), least)


def smooth_l1(predictions, targets, beta, guarded=True):
    error = (predictions - targets).abs()
    if guarded and beta == 0:
        return error
    return torch.where(error < beta, 0.5 * error**2 / beta, error - 0.5 * beta)


class IgnoresWhatReachesIt(torch.autograd.Function):
    @staticmethod
    def forward(context, logits, labels):
        context.slopes = logits.softmax(1) - F.one_hot(labels, logits.shape[1])
        return F.cross_entropy(logits, labels, reduction="none")

    @staticmethod
    def backward(context, upstream):
        return context.slopes, None


def entropy(logits, labels):
    return logits.logsumexp(1) - logits[torch.arange(len(labels)), labels]


def whole_loss(predictions, labels, offsets, lambda_coord, lambda_noobj, regress_all=False):
    positive = labels >= 0
    objectness = bce(predictions[:, 4], positive.to(predictions))
    box = smooth_l1(predictions[:, :4], offsets, 1)[positive | regress_all]
    total = lambda_coord * box.sum() + entropy(predictions[positive, 5:], labels[positive]).sum()
    total = total + objectness[positive].sum() + lambda_noobj * objectness[~positive].sum()
    return total / max(positive.sum(), 1)


def dice(logits, targets, above=0.0, below=0.0, power=1, over=(1, 2)):
    p = logits.sigmoid()
    return 1 - (2 * (p * targets).sum((1, 2)) + above) / ((p**power + targets).sum(over) + below)


def dice_with_an_eps(logits, targets):
    """In float16 itself, a divisor as small as the eps gives a gradient of NaN."""
    wide = logits.to(torch.promote_types(logits.dtype, torch.float32))
    return dice(wide, targets, above=1e-5, below=1e-5).to(logits.dtype)


def mask(logits, labels, targets, guarded=True):
    chosen = F.one_hot(labels, logits.shape[1])[..., None, None]
    losses = bce((logits * chosen).sum(1), targets)
    return losses.sum() if guarded and len(labels) == 0 else losses.mean()


def fault(name, operation, function, rule, shrinks_to, kind="violation", **settings):
    return Planted(
        name, operation, function, rule, kind, {"arrays": "torch", **settings}, shrinks_to
    )


def variant(name, operation, function, conventions=(), **settings):
    settings = {"arrays": "torch", "dtypes": ["float32", "float16"], **settings}
    return Planted(name, operation, function, settings=settings, conventions=dict(conventions))


ELEMENT, ROW = {"anchors": 1, "classes": 1}, {"predictions": 1}
DERIVATIVE, FINITE = "gradient-is-the-derivative", "gradient-is-finite"
PER_POSITIVE, OWN_CLASS = "is-the-sum-per-positive", "is-the-mean-over-own-classes"

FAULTS = [
    fault("root of zero", "focal_loss", partial(focal, fault="power"), FINITE, ELEMENT),
    fault("detached factor", "focal_loss", partial(focal, fault="detached"), DERIVATIVE, ELEMENT),
    fault("clamped", "focal_loss", partial(focal, fault="clamped"), "is-the-focal-loss", ELEMENT),
    fault(
        "no positives",
        "normalised_focal_loss",
        partial(focal_sum, least=0),
        PER_POSITIVE,
        {"images": 1},
    ),
    fault(
        "ignores none",
        "normalised_focal_loss",
        partial(focal_sum, ignored=-9),
        PER_POSITIVE,
        {"images": 1},
    ),
    fault(
        "Huber",
        "smooth_l1_loss",
        lambda predictions, targets, beta: (beta or 1) * smooth_l1(predictions, targets, beta),
        "is-smooth-l1",
        {"boxes": 1},
    ),
    fault(
        "untaken branch", "smooth_l1_loss", partial(smooth_l1, guarded=False), FINITE, {"boxes": 1}
    ),
    fault(
        "smoothed labels",
        "cross_entropy",
        lambda logits, labels: F.cross_entropy(
            logits, labels, reduction="none", label_smoothing=0.1
        ),
        "is-cross-entropy",
        ROW,
    ),
    fault(
        "log of the softmax",
        "cross_entropy",
        lambda logits, labels: F.nll_loss(logits.softmax(1).log(), labels, reduction="none"),
        "",  # the underflow spoils both value and gradient, and is one finding under either rule
        ROW,
        "precision",
    ),
    fault(
        "backward ignores its argument",
        "cross_entropy",
        lambda logits, labels: IgnoresWhatReachesIt.apply(logits, labels),
        DERIVATIVE,
        ROW,
    ),
    fault(
        "shifts in place",
        "cross_entropy",
        lambda logits, labels: entropy(logits.sub_(logits.detach().amax(1, keepdim=True)), labels),
        "leaves-inputs-unchanged",
        ROW,
        "mutation",
    ),
    fault(
        "IoU on background too",
        "objectness_loss",
        lambda logits, ious, positive: bce(logits, ious),
        "is-binary-cross-entropy",
        ROW,
    ),
    fault(
        "regresses background",
        "detection_loss",
        partial(whole_loss, regress_all=True),
        "is-the-weighted-sum",
        ROW,
    ),
    fault(
        "pools the divisor",
        "dice_loss",
        partial(dice, over=(0, 1, 2)),
        "is-one-less-soft-dice",
        {"masks": 2},
    ),
    fault(
        "undeclared smoothing",
        "dice_loss",
        partial(dice, above=1, below=1),
        "is-one-less-soft-dice",
        {"masks": 1},
        "deviation",
    ),
    fault("mean of no masks", "mask_loss", partial(mask, guarded=False), OWN_CLASS, {"masks": 0}),
    fault(
        "the first class for all",
        "mask_loss",
        lambda logits, labels, targets: mask(logits, 0 * labels, targets),
        OWN_CLASS,
        {"masks": 1, "height": 1},
    ),
]

VARIANTS = [
    variant("through softplus", "focal_loss", focal, {"alpha_off": "negative"}),
    variant("in NumPy", "focal_loss", focal_in_numpy, {"alpha_off": "zero"}, arrays="numpy"),
    variant(
        "leaves autograd",
        "focal_loss",
        lambda logits, targets, *rest: focal_in_numpy(logits.numpy(), targets.numpy(), *rest),
        dtypes=["float32"],
    ),
    variant(
        "per batch", "normalised_focal_loss", focal_sum, {"normaliser": "batch"}, dtypes=["float32"]
    ),
    variant("two branches", "smooth_l1_loss", smooth_l1, dtypes=["float32", "bfloat16"]),
    variant("through logsumexp", "cross_entropy", entropy),
    variant(
        "IoU as the target",
        "objectness_loss",
        lambda logits, ious, positive: bce(logits, ious * positive),
        {"objectness_target": "iou"},
    ),
    variant(
        "per positive",
        "detection_loss",
        whole_loss,
        {"normaliser": "positives"},
        dtypes=["float32"],
    ),
    variant(
        "squares and eps",
        "dice_loss",
        partial(dice, below=1e-6, power=2),
        {"squared": True},
        dtypes=["float32"],
    ),
    variant(
        "the largest eps",
        "dice_loss",
        dice_with_an_eps,
        domain={"max_side": 64},
    ),
    Planted(
        "declared smoothing",
        "dice_loss",
        partial(dice, above=0.5, below=0.5),
        settings={"arrays": "torch", "conventions": {"smoothing": 0.5}},
    ),
    variant("through a one-hot product", "mask_loss", mask, dtypes=["float32"]),
]
