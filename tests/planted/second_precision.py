"""Shortcuts in matching detections and in average precision."""

import numpy as np

from detspec import implementations as ours
from tests.planted.batches import Batch

FAULTS = Batch("second")


def _rows(image, chosen):
    return {key: column[chosen] for key, column in image.items()}


def _best(predictions, most):
    return [_rows(one, np.argsort(-one["scores"], kind="stable")[:most]) for one in predictions]


@FAULTS.add("average_precision", arrays="numpy")
def bins_scores_in_a_histogram(predictions, targets, iou_threshold):
    binned = [one | {"scores": np.floor(one["scores"] * 10_000)} for one in predictions]
    return ours.average_precision(binned, targets, iou_threshold)


@FAULTS.add("average_precision", arrays="numpy")
def drops_scores_below_a_thousandth(predictions, targets, iou_threshold):
    sure = [_rows(one, one["scores"] >= 0.001) for one in predictions]
    return ours.average_precision(sure, targets, iou_threshold)


@FAULTS.add("average_precision", arrays="numpy")
def keeps_300_predictions_an_image(predictions, targets, iou_threshold):
    return ours.average_precision(_best(predictions, 300), targets, iou_threshold)


@FAULTS.add("average_precision", arrays="numpy")
def merges_objects_with_one_box(predictions, targets, iou_threshold):
    firsts = [np.sort(np.unique(one["boxes"], axis=0, return_index=True)[1]) for one in targets]
    return ours.average_precision(predictions, [*map(_rows, targets, firsts)], iou_threshold)


@FAULTS.add("coco_eval", arrays="numpy")
def exports_boxes_with_two_decimals(predictions, targets):
    exported = [one | {"boxes": one["boxes"].astype(float).round(2)} for one in predictions]
    return ours.coco_eval(exported, targets)


@FAULTS.add("coco_eval", arrays="numpy", options=["area"])
def takes_an_area_of_zero_for_unset(predictions, targets):
    def filled(image):
        sides = image["boxes"][:, 2:] - image["boxes"][:, :2]
        return image | {"area": np.where(image["area"], image["area"], sides.prod(1))}

    return ours.coco_eval(predictions, [*map(filled, targets)])


@FAULTS.add("coco_eval", arrays="numpy", options=["max_dets"])
def caps_an_image_across_its_classes(predictions, targets, max_dets):
    return ours.coco_eval(_best(predictions, max(100, *max_dets)), targets, max_dets=max_dets)


@FAULTS.add("coco_eval", arrays="numpy", options=["iscrowd"])
def skips_images_that_have_only_crowds(predictions, targets):
    def counted(found, truth):
        return _rows(found, slice(0)) if len(truth["boxes"]) and truth["iscrowd"].all() else found

    return ours.coco_eval([*map(counted, predictions, targets)], targets)


def _matched(boxes, scores, labels, target_boxes, target_labels, iou_threshold, slots, shortlist):
    ious = np.where(labels[:, None] == target_labels, ours.box_iou(boxes, target_boxes), -1)
    hits, taken = np.zeros(len(boxes), bool), set()
    for row in np.argsort(-scores, kind="stable"):
        for column in np.argsort(ious[row], kind="stable")[::-1][:shortlist]:
            if float(ious[row, column]) < iou_threshold:
                break
            if column % slots not in taken:
                hits[row] = True
                taken.add(column % slots)
                break
    return hits


@FAULTS.add("match_detections", arrays="numpy")
def marks_taken_objects_in_one_word(*arguments):
    return _matched(*arguments, slots=64, shortlist=None)


@FAULTS.add("match_detections", arrays="numpy")
def tries_the_eight_best_objects(*arguments):
    return _matched(*arguments, slots=2**31, shortlist=8)


@FAULTS.add("precision_recall_curve", arrays="numpy")
def counts_hits_in_half_precision(hits, objects):
    found = hits.cumsum().astype(np.float16).astype(float)
    return found / np.arange(1, len(hits) + 1), found / objects


@FAULTS.add("precision_envelope", arrays="numpy")
def carries_from_the_next_block_only(precisions):
    starts = range(0, len(precisions), 1024)
    blocks = [ours.precision_envelope(precisions[at : at + 2048])[:1024] for at in starts]
    return np.concatenate([precisions[:0], *blocks])
