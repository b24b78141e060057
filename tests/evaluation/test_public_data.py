import json

import pytest

from detspec import evaluate_files
from tests.evaluation.samples import by_pycocotools, close


@pytest.mark.parametrize("iou_type", ["bbox", "segm"])
def test_all_24_coco_figures_are_those_of_pycocotools(iou_type, public):
    truth = public / "coco_val2014_100" / "instances_val2014_100.json"
    results = truth.with_name(f"instances_val2014_fake{iou_type}100_results.json")
    ours = list(evaluate_files(truth, results, iou_type=iou_type).values())
    recorded = json.loads((public / "expected_pycocotools.json").read_text())
    assert ours == close(recorded[f"coco_val2014_100:{iou_type}"])
    assert ours == close(by_pycocotools(truth, results, iou_type).stats)


@pytest.mark.parametrize(
    ("truth", "results"),
    [
        ("instances_default.json", "derived_results.json"),
        ("instances_default.json", "coco_dets.json"),  # which has ids of its own
        ("pascalvoc_format", "coco_dets.json"),
    ],
)
def test_voc_images_in_each_form(truth, results, public):
    ours = evaluate_files(public / "voc_100" / truth, public / "voc_100" / results)
    recorded = json.loads((public / "expected_pycocotools.json").read_text())
    assert list(ours.values()) == close(recorded["voc_100:bbox"])


@pytest.mark.parametrize(("protocol", "percent"), [("voc10", 24.57), ("voc07", 26.84)])
def test_the_published_worked_example(protocol, percent, public):
    folder = public / "padilla_worked_example"
    options = {"truth_format": "xywh", "predictions_format": "xywh", "iou_threshold": 0.3}
    ours = evaluate_files(folder / "groundtruths", folder / "detections", protocol, **options)
    assert round(100 * ours["AP"], 2) == percent


@pytest.mark.parametrize(
    ("protocol", "threshold", "percent"),
    [("voc10", 0.5, 89.58), ("voc07", 0.5, 88.64), ("voc10", 0.75, 50.97), ("voc07", 0.75, 49.24)],
)
def test_the_published_cats(protocol, threshold, percent, public):
    folder = public / "padilla_cats"
    paths = folder / "gts_vocpascal_format", folder / "dets_classname_abs_xywh"
    ours = evaluate_files(*paths, protocol, predictions_format="xywh", iou_threshold=threshold)
    assert round(100 * ours["AP"], 2) == percent


def test_panoptic_truth_is_perfect_against_itself(public):
    truth = public / "panoptic_2" / "panoptic_examples.json"
    evaluation = evaluate_files(truth, truth, "panoptic")
    assert set(evaluation.values()) == {1}
    assert sum(one.support for one in evaluation.classes) == 50 - 3  # crowds do not count
