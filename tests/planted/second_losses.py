"""Shortcuts in losses and their gradients."""

import torch

from detspec import implementations as ours
from tests.planted.batches import Batch

FAULTS = Batch("second")


@FAULTS.add("cross_entropy")
def ignores_label_255(logits, labels):
    return torch.nn.functional.cross_entropy(logits, labels, ignore_index=255, reduction="none")


@FAULTS.add("cross_entropy")
def takes_the_maximum_of_the_first_tile(logits, labels):
    shifted = logits - logits[:, :1024].amax(1, keepdim=True).detach()
    return shifted.exp().sum(1).log() - shifted.gather(1, labels[:, None])[:, 0]


@FAULTS.add("objectness_loss")
def differentiates_the_stable_form(logits, ious, positive):
    return logits.relu() - logits * positive + (-logits.abs()).exp().log1p()


@FAULTS.add("objectness_loss")
def skips_easy_background(logits, ious, positive):
    return ours.objectness_loss(logits, ious, positive) * ((logits > -10) | (positive > 0))


@FAULTS.add("detection_loss")
def returns_early_without_positives(predictions, labels, *rest):
    return ours.detection_loss(predictions, labels, *rest) * (labels >= 0).any()


@FAULTS.add("detection_loss")
def takes_a_weight_of_zero_for_unset(predictions, labels, offsets, lambda_coord, lambda_noobj):
    return ours.detection_loss(predictions, labels, offsets, lambda_coord, lambda_noobj or 0.5)


@FAULTS.add("focal_loss")
def forgets_alpha_at_gamma_zero(logits, targets, alpha, gamma):
    return ours.sigmoid_focal_loss(logits, targets, alpha if gamma else -1, gamma)


@FAULTS.add("focal_loss")
def keeps_one_positive_class_an_anchor(logits, targets, alpha, gamma):
    return ours.sigmoid_focal_loss(logits, targets * (targets.cumsum(-1) == 1), alpha, gamma)


@FAULTS.add("normalised_focal_loss")
def leaves_ignored_images_out_of_the_mean(logits, labels, alpha, gamma):
    counted = (labels > -2).any(1).sum().clamp(min=1)
    return ours.normalised_focal_loss(logits, labels, alpha, gamma) * len(labels) / counted


@FAULTS.add("normalised_focal_loss")
def counts_positives_in_bfloat16(logits, labels, alpha, gamma):
    loss = ours.normalised_focal_loss(logits, labels, alpha, gamma, normaliser="batch")
    positives = (labels >= 0).sum().clamp(min=1)
    return loss * (positives / positives.bfloat16().float())


@FAULTS.add("dice_loss")
def sums_the_target_in_half_precision(logits, targets):
    probabilities, area = logits.double().sigmoid(), targets.half().sum((1, 2))
    shared = (probabilities * targets).sum((1, 2))
    return 1 - 2 * shared / (probabilities.sum((1, 2)) + area)


@FAULTS.add("mask_loss")
def averages_the_means_of_chunks(logits, labels, targets):
    chunks = zip(logits.split(128), labels.split(128), targets.split(128), strict=True)
    return torch.stack([ours.mask_loss(*chunk) for chunk in chunks]).mean()


@FAULTS.add("smooth_l1_loss")
def takes_zero_targets_for_padding(predictions, targets, beta):
    return ours.smooth_l1_loss(predictions, targets, beta) * targets.any(1, keepdim=True)
