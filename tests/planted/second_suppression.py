"""Shortcuts in NMS and Soft-NMS."""

import numpy as np

from detspec import implementations as ours
from tests.planted.batches import Batch

FAULTS = Batch("second")


def _ranked(boxes, scores):
    order = np.argsort(-scores, kind="stable")
    return order, boxes[order]


def _greedy(overlaps, most_suppressors=None):
    """Which ranked boxes are kept."""
    kept, suppressors = np.ones(len(overlaps), bool), 0
    for rank, row in enumerate(overlaps):
        if kept[rank] and suppressors != most_suppressors:
            kept[rank + 1 :] &= ~row[rank + 1 :]
            suppressors += 1
    return kept


def _among_pairs(boxes, scores, iou_threshold, compared):
    order, boxes = _ranked(boxes, scores)
    overlaps = ours.box_iou(boxes, boxes) > np.float64(iou_threshold)
    return order[_greedy(overlaps & compared(boxes, (boxes[:, :2] + boxes[:, 2:]) / 2))]


@FAULTS.add("nms", arrays="numpy")
def remembers_one_tile_back(boxes, scores, iou_threshold):
    tile = np.arange(len(boxes)) // 256
    return _among_pairs(boxes, scores, iou_threshold, lambda *_: tile - tile[:, None] <= 1)


@FAULTS.add("nms", arrays="numpy")
def looks_in_neighbouring_grid_cells(boxes, scores, iou_threshold):
    def near(_, centres):
        x, y = (centres // 256).T
        return (abs(x - x[:, None]) <= 1) & (abs(y - y[:, None]) <= 1)

    return _among_pairs(boxes, scores, iou_threshold, near)


@FAULTS.add("nms", arrays="numpy")
def skips_boxes_of_very_different_size(boxes, scores, iou_threshold):
    def alike(boxes, _):
        areas = (boxes[:, 2:] - boxes[:, :2]).prod(1)
        return areas * 100 >= areas[:, None]

    return _among_pairs(boxes, scores, iou_threshold, alike)


@FAULTS.add("nms", arrays="numpy")
def sorts_by_a_16_bit_key(boxes, scores, iou_threshold):
    return ours.nms(boxes, np.floor(scores * 65535), iou_threshold)


@FAULTS.add("nms", arrays="numpy")
def iterates_the_matrix_ten_times(boxes, scores, iou_threshold):
    order, boxes = _ranked(boxes, scores)
    overlaps = np.triu(ours.box_iou(boxes, boxes) > np.float64(iou_threshold), 1)
    kept = np.ones(len(boxes), bool)
    for _ in range(10):
        kept = ~overlaps[kept].any(0)
    return order[kept]


@FAULTS.add("nms", arrays="numpy")
def buffers_1024_kept_boxes(boxes, scores, iou_threshold):
    order, boxes = _ranked(boxes, scores)
    return order[_greedy(ours.box_iou(boxes, boxes) > np.float64(iou_threshold), 1024)]


@FAULTS.add("batched_nms", arrays="numpy")
def shifts_classes_by_7680(boxes, scores, labels, iou_threshold):
    return ours.nms(boxes + labels[:, None] * 7680.0, scores, iou_threshold)


@FAULTS.add("batched_nms", arrays="numpy")
def packs_labels_in_ten_bits(boxes, scores, labels, iou_threshold):
    return ours.batched_nms(boxes, scores, labels & 1023, iou_threshold)


@FAULTS.add("batched_nms", arrays="numpy")
def takes_equal_ends_for_one_class(boxes, scores, labels, iou_threshold):
    if len(labels) and labels[0] == labels[-1]:  # as if the labels were sorted
        return ours.nms(boxes, scores, iou_threshold)
    return ours.batched_nms(boxes, scores, labels, iou_threshold)


def _soft(boxes, scores, score_threshold, decay):
    """`decay` takes a pick's IoUs and the number of picks before it."""
    ious, scores = ours.box_iou(boxes, boxes), scores.astype(float)
    left, picks = np.flatnonzero(scores > score_threshold), []
    while len(left):
        pick = left[scores[left].argmax()]
        left = left[left != pick]
        scores[left] *= decay(ious[pick, left].astype(float), len(picks))
        left = left[scores[left] > score_threshold]
        picks.append(pick)
    return np.array(picks, int), scores[picks]


@FAULTS.add("soft_nms", arrays="numpy")
def ignores_overlaps_below_a_hundredth(boxes, scores, sigma, score_threshold):
    def decay(ious, _):
        return np.where(ious < 0.01, 1, np.exp(-(ious**2) / sigma))

    return _soft(boxes, scores, score_threshold, decay)


@FAULTS.add("soft_nms", arrays="numpy")
def decays_for_300_picks(boxes, scores, sigma, score_threshold):
    def decay(ious, picks):
        return np.exp(-(ious**2) / sigma) if picks < 300 else 1

    return _soft(boxes, scores, score_threshold, decay)


@FAULTS.add("linear_soft_nms", arrays="numpy")
def prunes_at_a_floor_of_its_own(boxes, scores, iou_threshold, score_threshold):
    return ours.linear_soft_nms(boxes, scores, iou_threshold, max(score_threshold, 1e-4))
