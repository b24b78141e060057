"""The training losses, each with its gradient by the network's output.

A formula runs on nested lists of exact numbers, or on one `Tracked` array. Targets are numbers,
1 for yes and 0 for no, so that a product stands where a case distinction would.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from detspec.reference.heads import sigmoid
from detspec.reference.numbers import Real, absolute, clamp, exact, exp, log, minimum

__all__ = [
    "cross_entropy",
    "cross_entropy_gradient",
    "detection_loss",
    "detection_loss_gradient",
    "dice_loss",
    "dice_loss_gradient",
    "focal_loss",
    "focal_loss_gradient",
    "mask_loss",
    "mask_loss_gradient",
    "normalised_focal_loss",
    "normalised_focal_loss_gradient",
    "objectness_loss",
    "objectness_loss_gradient",
    "smooth_l1_loss",
    "smooth_l1_loss_gradient",
]

BACKGROUND, IGNORED = -1, -2
"""The labels of a prediction that has no object, and of one that takes no part."""


def each(term: Callable[..., Real], *arrays: Any) -> Any:
    """`term` of the elements that stand in the same place."""
    if isinstance(arrays[0], list):
        return [each(term, *items) for items in zip(*arrays, strict=True)]
    return term(*arrays)


def total(terms: Any) -> Real:
    """The sum of all the numbers of nested lists, or along the last axis of a `Tracked` array."""
    if isinstance(terms, list):
        return sum(total(item) if isinstance(item, list) else item for item in terms)
    return terms.total()


def reduced(losses: Any, gradient: Any, reduction: str) -> tuple[Any, Any]:
    """The losses as they are ("none"), their "sum" or their "mean", with its gradient."""
    if reduction == "none":
        return losses, gradient
    divisor = max(total(each(lambda _: 1, losses)), 1) if reduction == "mean" else 1
    return exact(total(losses)) / divisor, each(lambda slope: exact(slope) / divisor, gradient)


def one_hot(label: int, classes: int) -> list[int]:
    return [int(label == index) for index in range(classes)]


def log_sigmoid(logit: Real) -> Real:
    """log(1 / (1 + e^-x)), arranged so that no exponent is positive."""
    return minimum(logit, 0) - log(1 + exp(-absolute(logit)))


def binary_entropy(logit: Real, target: Real) -> Real:
    """BCE = -t log p - (1 - t) log(1 - p), with p = sigmoid(logit)."""
    return -target * log_sigmoid(logit) - (1 - target) * log_sigmoid(-logit)


def binary_entropy_slope(logit: Real, target: Real) -> Real:
    return exp(log_sigmoid(logit)) - target


def objectness_loss(logits: Any, ious: Any, positive: Any, *, target: str = "one") -> Any:
    """BCE against 0 on background, and against 1 or the "iou" on positives."""
    return each(binary_entropy, exact(logits), _objectness_targets(ious, positive, target))


def objectness_loss_gradient(logits: Any, ious: Any, positive: Any, *, target: str = "one") -> Any:
    return each(binary_entropy_slope, exact(logits), _objectness_targets(ious, positive, target))


def _objectness_targets(ious: Any, positive: Any, target: str) -> Any:
    return each(lambda iou, yes: yes * (iou if target == "iou" else 1), *exact([ious, positive]))


def focal_factor(log_miss: Real, gamma: Real) -> Real:
    """(1 - p_t)^gamma, from log(1 - p_t)."""
    return exp(gamma * log_miss)


def balance(target: Real, alpha: Real | None) -> Real:
    """alpha_t: alpha on positives and 1 - alpha on background. None weighs both by 1."""
    return 1 if alpha is None else target * alpha + (1 - target) * (1 - alpha)


def focal(logit: Real, target: Real, alpha: Real | None, gamma: Real) -> Real:
    """FL = -alpha_t (1 - p_t)^gamma log p_t, where p_t is the probability of the truth."""
    towards = (2 * target - 1) * logit
    factor = focal_factor(log_sigmoid(-towards), gamma)
    return -balance(target, alpha) * factor * log_sigmoid(towards)


def focal_slope(logit: Real, target: Real, alpha: Real | None, gamma: Real) -> Real:
    """dFL/dx = +-alpha_t (1 - p_t)^gamma (gamma p_t log p_t - (1 - p_t))."""
    sign = 2 * target - 1
    log_hit, log_miss = log_sigmoid(sign * logit), log_sigmoid(-sign * logit)
    miss = exp(log_miss)
    pull = gamma * (1 - miss) * log_hit - miss
    return sign * balance(target, alpha) * focal_factor(log_miss, gamma) * pull


def _over_hard_targets(term: Any, logits: Any, targets: Any, alpha: Any, gamma: Any) -> Any:
    alpha, gamma = None if alpha is None else exact(alpha), exact(gamma)
    return each(lambda x, t: term(x, t, alpha, gamma), exact(logits), exact(targets))


def focal_loss(logits: Any, targets: Any, alpha: Real | None, gamma: Real) -> Any:
    """The focal loss of each element."""
    return _over_hard_targets(focal, logits, targets, alpha, gamma)


def focal_loss_gradient(logits: Any, targets: Any, alpha: Real | None, gamma: Real) -> Any:
    return _over_hard_targets(focal_slope, logits, targets, alpha, gamma)


def focal_divisors(labels: Sequence[Sequence[int]], normaliser: str) -> list[int]:
    """What each image's sum is divided by: positives of that "image", or of the "batch"."""
    positives = [sum(int(label >= 0) for label in image) for image in labels]
    if normaliser == "batch":
        return [max(sum(positives), 1)] * len(labels)
    return [max(count, 1) * len(labels) for count in positives]


def _normalised(term: Any, logits: Any, labels: Any, alpha: Any, gamma: Any, by: str) -> Any:
    def of_anchor(row: list[Real], label: int, divisor: int) -> Any:
        terms = _over_hard_targets(term, row, one_hot(label, len(row)), alpha, gamma)
        return [0 if label == IGNORED else value / divisor for value in terms]

    images = zip(exact(logits), exact(labels), focal_divisors(exact(labels), by), strict=True)
    return [
        [of_anchor(row, label, divisor) for row, label in zip(rows, marks, strict=True)]
        for rows, marks, divisor in images
    ]


def normalised_focal_loss(
    logits: Any, labels: Any, alpha: Real | None, gamma: Real, *, normaliser: str = "image"
) -> Real:
    """The focal loss of all anchors and classes, divided by the number of positive anchors."""
    return total(_normalised(focal, logits, labels, alpha, gamma, normaliser))


def normalised_focal_loss_gradient(
    logits: Any, labels: Any, alpha: Real | None, gamma: Real, *, normaliser: str = "image"
) -> Any:
    return _normalised(focal_slope, logits, labels, alpha, gamma, normaliser)


def smooth_l1(error: Real, beta: Real) -> Real:
    """e^2 / (2 beta) while |e| < beta, and |e| - beta / 2 from there on."""
    if beta == 0:
        return absolute(error)
    curved = minimum(absolute(error), beta)
    return curved * curved / (2 * beta) + (absolute(error) - curved)


def smooth_l1_slope(error: Real, beta: Real) -> Real:
    return (error > 0) - (error < 0) if beta == 0 else clamp(error / beta, -1, 1)


def smooth_l1_loss(predictions: Any, targets: Any, beta: Real) -> Any:
    """The smooth L1 loss of each element. With beta 0 it is the L1 loss."""
    return each(lambda x, t: smooth_l1(x - t, exact(beta)), *exact([predictions, targets]))


def smooth_l1_loss_gradient(predictions: Any, targets: Any, beta: Real) -> Any:
    return each(lambda x, t: smooth_l1_slope(x - t, exact(beta)), *exact([predictions, targets]))


def log_softmax(logits: Any) -> Any:
    log_sum = log(total(each(exp, logits)))
    return each(lambda logit: logit - log_sum, logits)


def entropy(logits: Any, targets: Any) -> Real:
    """CE = -sum of t log p, with p = softmax(logits)."""
    return -total(each(lambda log_p, t: t * log_p, log_softmax(logits), targets))


def entropy_slopes(logits: Any, targets: Any) -> Any:
    return each(lambda log_p, t: exp(log_p) - t, log_softmax(logits), targets)


def _over_rows(term: Any, logits: Any, labels: Any) -> list[Any]:
    rows = zip(exact(logits), exact(labels), strict=True)
    return [term(row, one_hot(label, len(row))) for row, label in rows]


def cross_entropy(logits: Any, labels: Any) -> list[Real]:
    """-log of the probability that each row's softmax gives to its label."""
    return _over_rows(entropy, logits, labels)


def cross_entropy_gradient(logits: Any, labels: Any) -> list[list[Real]]:
    return _over_rows(entropy_slopes, logits, labels)


def term_weights(positive: Real, lambda_coord: Real, lambda_noobj: Real) -> tuple[Real, Real, Real]:
    """Of one prediction's box, objectness and class terms. Background has only the second."""
    return positive * lambda_coord, positive + (1 - positive) * lambda_noobj, positive


def detection_divisor(labels: Sequence[int], normaliser: str) -> int:
    positives = sum(int(label != BACKGROUND) for label in labels)
    return max({"none": 1, "positives": positives, "predictions": len(labels)}[normaliser], 1)


def _weighed(
    predictions: Any, labels: Any, target_offsets: Any, lambdas: Sequence[Real], normaliser: str
) -> Iterator[tuple[Any, ...]]:
    """Each prediction, with the weights and the targets of its box, objectness and classes."""
    divisor = detection_divisor(exact(labels), normaliser)
    for row, label, offsets in zip(*exact([predictions, labels, target_offsets]), strict=True):
        positive = exact(label != BACKGROUND)
        weights = [weight / divisor for weight in term_weights(positive, *exact(lambdas))]
        yield row, weights, (offsets, positive, one_hot(label, len(row[5:])))


def detection_loss(
    predictions: Any,
    labels: Any,
    target_offsets: Any,
    lambda_coord: Real,
    lambda_noobj: Real,
    *,
    normaliser: str = "none",
) -> Real:
    """L = lambda_coord L_box + L_obj + lambda_noobj L_noobj + L_cls.

    A prediction is four box offsets, the objectness logit, and a logit for each class.
    """
    rows = _weighed(predictions, labels, target_offsets, (lambda_coord, lambda_noobj), normaliser)
    return sum(
        w_box * total(smooth_l1_loss(row[:4], t_box, beta=1))
        + w_object * binary_entropy(row[4], t_object)
        + w_class * entropy(row[5:], t_class)
        for row, (w_box, w_object, w_class), (t_box, t_object, t_class) in rows
    )


def detection_loss_gradient(
    predictions: Any,
    labels: Any,
    target_offsets: Any,
    lambda_coord: Real,
    lambda_noobj: Real,
    *,
    normaliser: str = "none",
) -> Any:
    rows = _weighed(predictions, labels, target_offsets, (lambda_coord, lambda_noobj), normaliser)
    return [
        [w_box * slope for slope in smooth_l1_loss_gradient(row[:4], t_box, beta=1)]
        + [w_object * binary_entropy_slope(row[4], t_object)]
        + [w_class * slope for slope in entropy_slopes(row[5:], t_class)]
        for row, (w_box, w_object, w_class), (t_box, t_object, t_class) in rows
    ]


def _dice_terms(p: Any, targets: Any, smoothing: Real, squared: bool) -> tuple[Real, Real]:
    shared = total(each(lambda p, t: p * t, p, targets))
    sizes = total(each(lambda p, t: (p * p if squared else p) + t, p, targets))
    return 2 * shared + smoothing, sizes + smoothing


def soft_dice(p: Any, targets: Any, smoothing: Real = 0, squared: bool = False) -> Real:
    """D = (2 sum(p t) + s) / (sum(p) + sum(t) + s), over the pixels of one mask."""
    dividend, divisor = _dice_terms(p, targets, smoothing, squared)
    return dividend / divisor


def dice_loss_slopes(p: Any, targets: Any, smoothing: Real = 0, squared: bool = False) -> Any:
    """The derivative of 1 - D by the logit of each p."""
    dividend, divisor = _dice_terms(p, targets, smoothing, squared)
    dice = dividend / divisor

    def slope(p: Real, t: Real) -> Real:
        return (dice * (2 * p if squared else 1) - 2 * t) / divisor * p * (1 - p)

    return each(slope, p, targets)


def dice_loss(logits: Any, targets: Any, *, smoothing: Real = 0, squared: bool = False) -> Any:
    """1 - the soft Dice of each mask's sigmoid with its target."""
    masks = zip(each(sigmoid, exact(logits)), exact(targets), strict=True)
    return [1 - soft_dice(p, target, exact(smoothing), squared) for p, target in masks]


def dice_loss_gradient(
    logits: Any, targets: Any, *, smoothing: Real = 0, squared: bool = False
) -> Any:
    masks = zip(each(sigmoid, exact(logits)), exact(targets), strict=True)
    return [dice_loss_slopes(p, target, exact(smoothing), squared) for p, target in masks]


def _over_own_class(term: Any, logits: Any, labels: Any, targets: Any) -> Any:
    """The mean's share of `term` on each region's own channel, and 0 on the others."""
    logits, labels, targets = exact([logits, labels, targets])
    pixels = total(each(lambda _: 1, targets))

    def of_channel(mask: Any, target: Any, own: bool) -> Any:
        return each(lambda x, t: term(x, t) / pixels if own else 0, mask, target)

    return [
        [of_channel(mask, target, index == label) for index, mask in enumerate(masks)]
        for masks, label, target in zip(logits, labels, targets, strict=True)
    ]


def mask_loss(logits: Any, labels: Any, targets: Any) -> Real:
    """The mean BCE of each region's mask for its own class. Without regions it is 0."""
    return total(_over_own_class(binary_entropy, logits, labels, targets))


def mask_loss_gradient(logits: Any, labels: Any, targets: Any) -> Any:
    return _over_own_class(binary_entropy_slope, logits, labels, targets)
