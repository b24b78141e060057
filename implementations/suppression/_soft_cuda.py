"""Soft-NMS on CUDA. It holds the decay of every pair of boxes that pass: (N, N) numbers."""

import torch
from torch import Tensor

from detspec.implementations.boxes.iou import box_iou

# Asking whether any box is left makes the host wait for the device, so it is asked seldom.
_PICKS_PER_LOOK = 16


def pick_and_decay(
    boxes: Tensor, scores: Tensor, score_threshold: float, gaussian: bool, parameter: float
) -> tuple[Tensor, Tensor]:
    passing = torch.nonzero(scores > score_threshold)[:, 0]
    left = scores[passing].nan_to_num()
    iou = box_iou(boxes[passing], boxes[passing]).nan_to_num(0)
    factors = (iou * iou / -parameter).exp() if gaussian else (1 - iou).where(iou > parameter, 1)
    factors.fill_diagonal_(0)  # a pick leaves the race by decaying itself to nothing
    picks, decayed = [passing[:0]], [left[:0]]
    for turn in range(len(passing)):
        if turn % _PICKS_PER_LOOK == 0 and not left.max() > score_threshold:
            break
        score, best = left.max(0, keepdim=True)
        picks.append(best)
        decayed.append(score)
        left *= factors.index_select(0, best)[0]
    final = torch.cat(decayed)
    kept = final > score_threshold
    return passing[torch.cat(picks)[kept]], final[kept]
