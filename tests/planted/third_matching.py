"""Faults in assignment, average precision and COCO's evaluation."""

import numpy as np
import torch

from detspec import implementations as ours
from tests.planted.batches import Batch

FAULTS = Batch("third")


@FAULTS.add("assignment", arrays="numpy")
def costs_are_scaled_to_integers_for_the_solver(cost):
    return ours.assignment(np.rint(cost.astype(np.float64) * 1000))


@FAULTS.add("assignment", arrays="numpy")
def only_the_eight_cheapest_rows_of_each_column_compete(cost):
    if cost.shape[0] <= cost.shape[1] or not cost.size:
        return ours.assignment(cost)
    shortlist = np.unique(cost.argsort(0, kind="stable")[:8])
    if len(shortlist) < cost.shape[1]:
        return ours.assignment(cost)
    rows, columns = ours.assignment(cost[shortlist])
    return shortlist[rows], columns


@FAULTS.add("padded_assignment")
def no_object_costs_the_same_for_every_query(cost, no_object):
    return ours.padded_assignment(cost, torch.zeros_like(no_object))


@FAULTS.add("detr_match")
def zero_weights_fall_back_to_the_defaults(logits, boxes, labels, targets, weights):
    weights = [given or usual for given, usual in zip(weights, (1, 5, 2), strict=True)]
    return ours.detr_match(logits, boxes, labels, targets, weights)


@FAULTS.add("match_detections", arrays="numpy")
def the_first_free_object_above_the_threshold_is_taken(boxes, scores, labels, *truth):
    targets, target_labels, threshold = truth
    ious = ours.box_iou(boxes.astype(float), targets.astype(float))
    fits, hits = (
        (ious >= threshold) & (labels[:, None] == target_labels),
        np.zeros(len(boxes), bool),
    )
    for index in np.argsort(-scores, kind="stable"):
        if fits[index].any():
            hits[index] = True
            fits[:, fits[index].argmax()] = False
    return hits


@FAULTS.add("match_detections", arrays="numpy")
def each_prediction_remembers_its_three_best_objects(boxes, scores, labels, *truth):
    targets, target_labels, threshold = truth
    ious = ours.box_iou(boxes.astype(float), targets.astype(float))
    ious[labels[:, None] != target_labels] = -1
    best = ious.argsort(1, kind="stable")[:, ::-1][:, :3]
    hits, taken = np.zeros(len(boxes), bool), set()
    for index in np.argsort(-scores, kind="stable"):
        free = [one for one in best[index] if ious[index, one] >= threshold and one not in taken]
        hits[index] = bool(free)
        taken.update(free[:1])
    return hits


def _rows(image, rows):
    return {key: values[rows] for key, values in image.items()}


@FAULTS.add("average_precision", arrays="numpy")
def predictions_of_a_class_that_the_image_lacks_are_skipped(predictions, targets, threshold):
    pairs = zip(predictions, targets, strict=True)
    kept = [_rows(found, np.isin(found["labels"], true["labels"])) for found, true in pairs]
    return ours.average_precision(kept, targets, threshold)


@FAULTS.add("average_precision", arrays="numpy")
def classes_without_predictions_leave_the_mean(predictions, targets, threshold):
    seen = np.concatenate([image["labels"] for image in predictions])
    kept = [_rows(image, np.isin(image["labels"], seen)) for image in targets]
    if not any(len(image["labels"]) for image in kept):
        return 0.0
    return ours.average_precision(predictions, kept, threshold)


@FAULTS.add("average_precision", arrays="numpy")
def scores_are_accumulated_in_half_precision(predictions, targets, threshold):
    stored = [one | {"scores": one["scores"].astype("f2").astype("f4")} for one in predictions]
    return ours.average_precision(stored, targets, threshold)


@FAULTS.add("average_precision", arrays="numpy", options=["difficult"])
def difficult_objects_are_removed_before_matching(predictions, targets, threshold):
    easy = [_rows(image, image["difficult"] == 0) for image in targets]
    return ours.average_precision(predictions, easy, threshold)


@FAULTS.add("average_precision", arrays="numpy", options=["batches"])
class image_ids_restart_with_each_batch:
    def __init__(self, threshold):
        self.threshold, self.predictions, self.targets = threshold, {}, {}

    def update(self, predictions, targets):
        for store, images in ((self.predictions, predictions), (self.targets, targets)):
            for index, image in enumerate(images):
                store.setdefault(index, []).append(image)

    def compute(self):
        sides = (
            [{key: np.concatenate([one[key] for one in same]) for key in same[0]} for same in side]
            for side in (self.predictions.values(), self.targets.values())
        )
        return ours.average_precision(*sides, self.threshold)


@FAULTS.add("coco_eval", arrays="numpy")
def the_cap_of_100_spans_the_classes_of_an_image(predictions, targets):
    best = [_rows(one, np.argsort(-one["scores"], kind="stable")[:100]) for one in predictions]
    return ours.coco_eval(best, targets)


@FAULTS.add("coco_eval", arrays="numpy")
def the_cap_of_100_comes_before_the_sort(predictions, targets):
    def first_hundred(labels):
        return np.tril(labels[:, None] == labels).sum(1) <= 100

    return ours.coco_eval(
        [_rows(one, first_hundred(one["labels"])) for one in predictions], targets
    )


@FAULTS.add("coco_eval", arrays="numpy")
def exported_boxes_keep_two_decimals(predictions, targets):
    return ours.coco_eval([one | {"boxes": one["boxes"].round(2)} for one in predictions], targets)


@FAULTS.add("coco_eval", arrays="numpy", options=["area"])
def areas_are_truncated_to_whole_pixels(predictions, targets):
    return ours.coco_eval(predictions, [one | {"area": one["area"] // 1} for one in targets])


@FAULTS.add("coco_eval", arrays="numpy", options=["iscrowd"])
def images_with_only_crowds_are_skipped(predictions, targets):
    kept = [
        i for i, one in enumerate(targets) if not 0 < one["iscrowd"].sum() == len(one["labels"])
    ]
    kept = kept or range(len(targets))
    return ours.coco_eval([predictions[i] for i in kept], [targets[i] for i in kept])


@FAULTS.add("coco_eval", arrays="numpy")
def a_figure_of_zero_is_taken_for_missing(predictions, targets):
    return {name: value or -1.0 for name, value in ours.coco_eval(predictions, targets).items()}


@FAULTS.add("precision_recall_curve")
def hits_are_counted_in_half_precision(hits, objects):
    found = hits.half().cumsum(0).double()
    return found / torch.arange(1, len(hits) + 1), found / objects
