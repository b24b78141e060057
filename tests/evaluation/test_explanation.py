import numpy as np
import pytest
import torch

from detspec import evaluate_files
from detspec.libraries import stay_offline
from tests.evaluation import samples
from tests.evaluation.samples import by_pycocotools, close, coco_documents, write_json


def explained(folder, predictions, targets, protocol="coco"):
    paths = write_json(folder, *coco_documents(predictions, targets))
    evaluation = evaluate_files(*paths, protocol, explain=True)
    return evaluation, {one.evaluator: one for one in evaluation.explanation}


def image(objects, boxes, crowds=(), scores=None):
    scores = -np.arange(len(boxes)) if scores is None else scores
    found = {"boxes": np.array(boxes), "labels": [0] * len(boxes), "scores": scores}
    crowd = [row in crowds for row in range(len(objects))]
    return [found], [{"boxes": np.array(objects), "labels": [0] * len(objects), "iscrowd": crowd}]


ROW = [[20 * i, 0, 20 * i + 10, 10] for i in range(10)]
NEIGHBOURS = [[0, 0, 10, 10], [2, 0, 12, 10]]
EQUIDISTANT = [[0, 0, 10, 10], [4, 0, 14, 10]], [[2, 0, 12, 10], [-1, 0, 9, 10]]


@pytest.mark.parametrize(
    ("scene", "evaluator", "axis", "figure", "change"),
    [
        (image(ROW[:1], ROW[:1]), "ultralytics", "integration", "AP", -0.005),
        (image(ROW[:5], ROW[:3]), "torchmetrics", "recall_grid", "AP", -1 / 101),
        (image(ROW[:1], [[0, 0, 6, 10]]), "torchmetrics", "iou_grid", "AP", -0.1),
        (image(ROW, ROW[:7]), "voc10", "recall_grid", "AP", 1 / 101),
        (image(NEIGHBOURS, NEIGHBOURS[:1] * 2), "voc10", "match", "AP50", -50 / 101),
        (image(*EQUIDISTANT), "ultralytics", "gt_tie", "AP50", -50 / 101),
        (image(ROW[:2], ROW[:2], crowds=[0]), "ultralytics", "crowd", "AP", -0.5),
        (image(ROW[:1], [[0, 0, 4.6, 10]]), "voc07", "pixel_offset", "AP", 1),
        (image([[0, 0, 1, 1]], [[0, 0, 1, 0.5]]), "ultralytics", "arithmetic", "AP50", -1),
        (image(ROW[:1], ROW[1:2] * 100 + ROW[:1]), "voc10", "max_dets", "AP", 1 / 101),
    ],
)
def test_a_gap_is_put_down_to_its_axis(scene, evaluator, axis, figure, change, tmp_path):
    steps = {step.axis: step for step in explained(tmp_path, *scene)[1][evaluator].steps}
    assert steps[axis].change[figure] == close(change)


def test_voc_keeps_tied_scores_in_the_order_of_the_file(tmp_path):
    (hit,), (target,) = image(ROW[:1], ROW[:1])
    truth, results = coco_documents([hit, hit | {"boxes": np.array(ROW[1:2])}], [target, target])
    result = samples.command(*write_json(tmp_path, truth, results[::-1]), "--explain")
    assert ["score_tie:", "image_order", "->", "file_order", *[f"{-51 / 202:+.6f}"] * 2] in [
        line.split() for line in result.stdout.splitlines()
    ]


def test_the_steps_add_up_and_either_end_agrees(tmp_path):
    scene = samples.scene(crowds=0.2, levels=4, most=12)
    (coco, from_coco), (voc, from_voc) = (explained(tmp_path, *scene, p) for p in ("coco", "voc07"))
    assert from_voc["pycocotools"].metrics == close({key: coco[key] for key in ("AP", "AP50")})
    assert from_coco["voc07"].metrics == close(dict(voc))
    for ours in (coco, voc):
        for other in ours.explanation:
            gap = sum(step.change["AP"] for step in other.steps)
            assert ours["AP"] + gap == close(other.metrics["AP"])


@pytest.mark.parametrize("renumber", [lambda i: i - 3, lambda i: i // 2, lambda i: i % 5 + 1])
def test_the_real_pycocotools_is_foretold_even_where_it_is_wrong(renumber, tmp_path):
    truth, results = coco_documents(*samples.scene(crowds=0.2, levels=4))
    for annotation in truth["annotations"]:
        annotation["id"] = renumber(annotation["id"])
    paths = write_json(tmp_path, truth, results)
    ours, theirs = evaluate_files(*paths, explain=True), by_pycocotools(*paths).stats[:2]
    assert list(ours.explanation[0].metrics.values()) == close(theirs)
    assert ours["AP"] != close(theirs[0])


def as_tensors(images):
    return [
        {
            key: torch.tensor(array, dtype=torch.float32 if array.dtype == float else torch.int64)
            for key, array in image.items()
        }
        for image in images
    ]


def inexact_scene(seed, **options):
    """Scaled, so that float32 rounds the boxes and IoUs fall on either side of thresholds."""
    sides = samples.scene(seed, images=12, crowds=0.15, most=[6, 15, 160][seed % 3], **options)
    scale = 1.1 if seed % 2 else 1
    return [[one | {"boxes": one["boxes"] * scale} for one in side] for side in sides]


@pytest.mark.libraries
@pytest.mark.parametrize("number", range(4))
def test_the_real_torchmetrics_is_foretold(number, tmp_path):
    from torchmetrics.detection import MeanAveragePrecision

    scene = inexact_scene(number, levels=8)
    metric = MeanAveragePrecision(backend="pycocotools")
    metric.warn_on_many_detections = False
    theirs = metric(*map(as_tensors, scene))
    expected = {"AP": theirs["map"].item(), "AP50": theirs["map_50"].item()}
    assert explained(tmp_path, *scene)[1]["torchmetrics"].metrics == close(expected, 2**-24)


@pytest.mark.libraries
@pytest.mark.parametrize("number", range(6))
def test_the_real_ultralytics_is_foretold(number, tmp_path):
    stay_offline()
    from types import SimpleNamespace

    from ultralytics.engine.validator import BaseValidator
    from ultralytics.utils import metrics

    scene, rows = inexact_scene(number), []
    validator = SimpleNamespace(iouv=torch.linspace(0.5, 0.95, 10))
    for found, true in zip(*map(as_tensors, scene), strict=True):
        boxes, labels = (true[key][true["iscrowd"] == 0] for key in ("boxes", "labels"))
        scores, order = found["scores"].sort(descending=True)
        ious, predicted = metrics.box_iou(boxes, found["boxes"][order]), found["labels"][order]
        hits = BaseValidator.match_predictions(validator, predicted, labels, ious)
        rows.append((hits, scores, predicted, labels))
    columns = (torch.cat(column).numpy() for column in zip(*rows, strict=True))
    theirs = metrics.ap_per_class(*columns)[5]
    expected = {"AP": theirs.mean(), "AP50": theirs[:, 0].mean()}
    assert explained(tmp_path, *scene)[1]["ultralytics"].metrics == close(expected)
