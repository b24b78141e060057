import json
import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
import torch

from detspec import Evaluator, UsageError, reference
from detspec.implementations import coco_eval, masks_to_rles
from tests.evaluation.samples import close, scene

PREDICTIONS, TARGETS = scene(images=7, crowds=0.2, levels=4)


def evaluator_of(indices, protocol="coco"):
    evaluator = Evaluator(protocol)
    for index in indices:
        evaluator.update(
            [PREDICTIONS[index]], [TARGETS[index] | {"image_id": torch.tensor([index])}]
        )
    return evaluator


def test_batches_order_merging_and_repeats_change_nothing():
    expected = coco_eval(PREDICTIONS, TARGETS)
    whole = Evaluator()
    whole.update(PREDICTIONS, TARGETS)
    assert whole.compute() == expected
    assert evaluator_of([6, 2, 5, 2, 0, 4, 3, 1]).compute() == expected
    other = pickle.loads(pickle.dumps(evaluator_of([4, 0, 2])))
    other.update(PREDICTIONS[6:], TARGETS[6:], [6])
    merged = evaluator_of([5, 3]).merge(other, evaluator_of([1, 0]))
    assert merged.compute() == merged.compute() == expected
    assert merged.compute().images == 7
    merged.reset()
    assert set(merged.compute().values()) == {-1}


def test_the_caller_may_reuse_its_arrays():
    predictions, targets = scene()
    evaluator, expected = Evaluator(), coco_eval(predictions, targets)
    evaluator.update(predictions, targets, list("abcdef"))
    for image in (*predictions, *targets):
        for array in image.values():
            array.fill(0)
    assert evaluator.compute() == expected


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((PREDICTIONS[4:6], TARGETS[4:6], [4, 0]), "id 0 came twice, with different targets"),
        ((PREDICTIONS[4:6], TARGETS[4:6], [4]), "must have 2 ids"),
        ((PREDICTIONS[4:6], TARGETS[4:6], [4, [5, 6]]), "one integer or a string"),
        ((PREDICTIONS[4:6], TARGETS[4:5]), "as many images"),
        ((PREDICTIONS[4], TARGETS[4]), "lists of images"),
        (([PREDICTIONS[4], TARGETS[5]], TARGETS[4:6]), r"predictions\[1\] must have the key"),
    ],
)
def test_a_refused_batch_adds_nothing(arguments, message):
    evaluator = evaluator_of(range(4))
    before = evaluator.compute()
    with pytest.raises((TypeError, ValueError), match=message):
        evaluator.update(*arguments)
    assert evaluator.compute() == before
    assert evaluator.compute().images == 4


def test_wrong_settings_are_named():
    with pytest.raises(UsageError, match="Did you mean 'voc07'"):
        Evaluator("voc7")
    with pytest.raises(UsageError, match="takes iou_type and max_dets, not iou_threshold"):
        Evaluator(iou_threshold=0.5)
    with pytest.raises(UsageError, match="Cannot merge"):
        Evaluator("voc07").merge(Evaluator("voc10"))


@pytest.mark.parametrize(("protocol", "rule"), [("voc07", "11_points"), ("voc10", "all_points")])
def test_voc_is_the_reference(protocol, rule):
    predictions, targets = scene(images=8, levels=4, most=12)
    evaluator = Evaluator(protocol, iou_threshold=0.75)
    evaluator.update(predictions, targets)
    matching = reference.Matching(match="best_then_check", pixel_offset=1, gt_tie="first")
    exact = reference.average_precision(
        predictions, targets, 0.75, integration=rule, matching=matching
    )
    assert evaluator.compute() == close({"AP": float(exact), "AP75": float(exact)})


def test_a_difficult_object_is_not_missed_and_excuses_any_number():
    boxes = [[0, 0, 9, 9], [20, 0, 29, 9], [40, 0, 49, 9]]
    found = {"boxes": [boxes[0], boxes[0], boxes[1]], "labels": [0] * 3, "scores": [3, 2, 1]}
    evaluator = Evaluator("voc10")
    evaluator.update([found], [{"boxes": boxes, "labels": [0] * 3, "difficult": [1, 0, 1]}])
    assert evaluator.compute()["AP"] == 1


def test_masks_are_checked_as_they_come():
    image = {"masks": masks_to_rles(np.ones((1, 2, 2), bool)), "labels": [0], "scores": [1]}
    evaluator = Evaluator(iou_type="segm")
    evaluator.update([image, image], [image, image], [1, 1])
    with pytest.raises(ValueError, match="one size"):
        evaluator.update([image], [image | {"masks": np.ones((1, 3, 2), bool)}])
    assert evaluator.compute()["AP"] == 1


def test_label_maps_pool_their_pixels(device):
    targets = torch.tensor([[[0, 0, 0, 1, 255]], [[1, 1, 1, 1, 255]]], device=device)
    predictions = torch.tensor([[[0, 0, 0, 0, 2]], [[1, 1, 1, 1, 0]]], device=device)
    evaluator = Evaluator("semantic", num_classes=3)
    evaluator.update(predictions, targets, [0, 1])
    evaluator.update(predictions[:1], targets[:1], [0])
    expected = {"mIoU": 0.775, "mDice": (6 / 7 + 8 / 9) / 2, "mAcc": 0.9, "aAcc": 7 / 8}
    assert evaluator.compute() == close(expected)


_RANK = """
import json, pickle, sys
import torch.distributed as distributed
import detspec

rank, folder = int(sys.argv[1]), sys.argv[2]
distributed.init_process_group("gloo", f"file://{folder}/meeting", rank=rank, world_size=2)
predictions, targets = pickle.load(open(f"{folder}/scene", "rb"))
evaluator = detspec.Evaluator()
for index in [0, 1, 2, 3, 4, 5, 6, 0][rank::2]:  # padded, as DistributedSampler does
    evaluator.update([predictions[index]], [targets[index]], [index])
everything = evaluator.compute()
print(json.dumps([everything, everything.images, evaluator.compute(gather=False).images]))
distributed.destroy_process_group()
"""


def test_two_gloo_ranks_gather_and_count_a_shared_image_once(tmp_path):
    expected = coco_eval(PREDICTIONS, TARGETS)
    (tmp_path / "scene").write_bytes(pickle.dumps((PREDICTIONS, TARGETS)))
    loopback = os.environ | {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    ranks = [
        subprocess.Popen(
            [sys.executable, "-c", _RANK, rank, tmp_path], stdout=subprocess.PIPE, env=loopback
        )
        for rank in "01"
    ]
    try:
        outputs = [rank.communicate(timeout=240)[0] for rank in ranks]
    finally:
        for rank in ranks:
            rank.kill()
    assert [json.loads(output.splitlines()[-1]) for output in outputs] == [[expected, 7, 4]] * 2
