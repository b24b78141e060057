import subprocess
import sys

import numpy as np
import pytest
import torch

from detspec.implementations import _threads, coco_eval, masks_to_rles
from detspec.implementations.precision import engine
from tests.evaluation.samples import by_pycocotools, close, coco_documents, scene, write_json


def flat(images, image_ids):
    columns = {key: np.concatenate([image[key] for image in images]) for key in images[0]}
    return columns | {"image_ids": np.repeat(image_ids, [len(image["labels"]) for image in images])}


def with_masks(images):
    """Each box filled in."""
    y, x = np.mgrid[:120, :120]
    for image in images:
        x1, y1, x2, y2 = image["boxes"].T[..., None, None]
        yield image | {"masks": (x1 <= x) & (x < x2) & (y1 <= y) & (y < y2)}


@pytest.mark.parametrize(("images", "most"), [(5, 6), (12, 20), (3, 250)])
def test_pycocotools_agrees_with_ties_crowds_and_full_caps(images, most, tmp_path, monkeypatch):
    predictions, targets = scene(images, images, crowds=0.2, levels=8, most=most)
    theirs = by_pycocotools(*write_json(tmp_path, *coco_documents(predictions, targets))).stats
    assert list(coco_eval(predictions, targets).values()) == close(theirs)
    monkeypatch.setattr(_threads, "thread_count", lambda: 3)
    monkeypatch.setattr(_threads, "_NANOSECONDS_PER_THREAD", 1)
    monkeypatch.setattr(engine, "_STRETCH", 7)
    assert list(coco_eval(predictions, targets).values()) == close(theirs)


def test_flat_rows_may_come_in_any_order_with_any_ids_and_labels():
    predictions, targets = scene()
    expected, rng = coco_eval(predictions, targets), np.random.default_rng(0)
    sides = [flat(side, [9, -4, 2**40, 0, 77, 3]) for side in (predictions, targets)]
    order = rng.permutation(len(sides[0]["labels"]))
    sides[0] = {key: column[order] for key, column in sides[0].items()}
    for labels in ([0, 1, 2], [-5, 2**50, 3]):
        renamed = (side | {"labels": np.take(labels, side["labels"])} for side in sides)
        assert coco_eval(*renamed) == close(expected)


def test_tensors_lists_and_uneven_images_give_the_same(device):
    predictions, targets = scene(levels=16, crowds=0.3)
    expected = coco_eval(predictions, targets)
    for convert in (
        lambda array: torch.tensor(array, device=device),
        lambda array: torch.tensor(array.tolist(), device=device, dtype=torch.bfloat16),
        lambda array: array.tolist(),
        lambda array: np.repeat(array, 2, -1)[..., ::2],
    ):
        sides = (
            [{key: convert(array) for key, array in image.items()} for image in side]
            for side in (predictions, targets)
        )
        assert coco_eval(*sides) == expected
    for target in targets:
        if not target["iscrowd"].any():
            del target["iscrowd"]
    targets[0]["area"] = np.prod(targets[0]["boxes"][:, 2:] - targets[0]["boxes"][:, :2], 1)
    assert coco_eval(predictions, targets) == expected


@pytest.mark.parametrize("scores", [(0.5 + 1e-16, 0.5), (-1, -2), (5e-324, -0.0), (np.inf, 1e308)])
def test_scores_rank_by_their_last_bit(scores):
    targets = [{"boxes": [[0, 0, 1, 1]], "labels": [0]}]
    image = {"boxes": [[5, 5, 6, 6], [0, 0, 1, 1]], "labels": [0, 0]}
    assert coco_eval([image | {"scores": scores}], targets)["AP"] == 0.5
    assert coco_eval([image | {"scores": scores[::-1]}], targets)["AP"] == 1
    assert coco_eval([image | {"scores": (-0.0, 0.0)}], targets)["AP"] == 0.5


def test_filled_boxes_score_as_the_boxes_do():
    predictions, targets = (list(with_masks(side)) for side in scene(crowds=0.3, levels=8))
    expected = coco_eval(predictions, targets)
    assert coco_eval(predictions, targets, iou_type="segm") == expected
    encoded = [image | {"masks": masks_to_rles(image["masks"])} for image in predictions]
    assert coco_eval(encoded, targets, iou_type="segm") == expected


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({"scores": [np.nan]}, {}, r"predictions\[1\]\['scores'\]\[0\]"),
        ({"boxes": [[5, 0, 1, 1]]}, {}, r"x1 <= x2 .* predictions\[1\]\['boxes'\]\[0\]"),
        ({"boxes": [[0, 0, np.inf, 1]]}, {}, "finite boxes"),
        ({"boxes": [0, 0, 1, 1]}, {}, r"\['boxes'\] must have shape"),
        ({"labels": [0.5]}, {}, "must hold integers, not 0.5"),
        ({"labels": [0, 0]}, {}, r"\['labels'\] must have shape \(1,\)"),
        ({}, {"max_dets": (10, 1)}, "max_dets must be positive and rise"),
        ({}, {"iou_type": "mask"}, "iou_type"),
        ({"masks": np.ones((1, 1, 2, 2))}, {"iou_type": "segm"}, r"\(N, H, W\)"),
        ({"masks": np.full((1, 2, 2), 0.3)}, {"iou_type": "segm"}, "not probabilities"),
        ({"masks": np.ones((1, 3, 2))}, {"iou_type": "segm"}, "one size in image 1"),
        ({"masks": [{"size": [2, 2], "counts": [1]}]}, {"iou_type": "segm"}, r"\[0\] .* add up"),
    ],
)
def test_a_bad_argument_is_named(changes, options, message):
    image = {"boxes": [[0, 0, 1, 1]], "labels": [0], "scores": [1], "masks": np.ones((1, 2, 2))}
    images = [
        {key: np.array(value) for key, value in one.items()} for one in (image, image | changes)
    ]
    with pytest.raises(ValueError, match=message):
        coco_eval(images, [image, image], **options)


def test_absurd_sizes_are_refused(monkeypatch):
    def identical(count):
        boxes = np.tile([0.0, 0, 1, 1], (count, 1))
        return [{"boxes": boxes, "labels": np.zeros(count, int), "scores": np.ones(count)}]

    with pytest.raises(ValueError, match="at most 10,000,000,000 pairs"):
        coco_eval(identical(100_001), identical(100_000))
    monkeypatch.setattr(engine, "MOST_PAIRS", 100)
    assert coco_eval(identical(10), identical(10))["AP"] == 1
    with pytest.raises(ValueError, match="at most 100 times"):
        coco_eval(identical(11), identical(10))


def test_numpy_input_does_not_import_torch():
    program = """
import sys, detspec
image = {"boxes": [[0, 0, 1, 1]], "labels": [0], "scores": [1]}
assert detspec.implementations.coco_eval([image], [image])["AP"] == 1
assert detspec.Evaluator().compute()["AP"] == -1 and detspec.evaluate_files
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)
