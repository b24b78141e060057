import json
import os

import numpy as np
import pytest
from PIL import Image
from pycocotools import mask

from detspec import UsageError, evaluate_files
from detspec.implementations import coco_eval
from tests.evaluation import samples
from tests.evaluation.samples import by_pycocotools, close, refusal, result_of, write_json

SCENE = samples.scene(levels=4)
CLEAN = coco_eval(*SCENE)


@pytest.fixture
def documents():
    return samples.coco_documents(*SCENE)


def respell_ids(spell):
    def change(truth, results):
        for record in (*truth["annotations"], *results):
            record.update({key: spell(record[key]) for key in ("image_id", "category_id")})

    return change


def drop(key):
    return lambda truth, results: [one.pop(key, None) for one in (truth, *truth["annotations"])]


def name_ids(truth, results):
    for record in results:
        name = samples.NAMES[samples.CATEGORY_IDS.index(record["category_id"])]
        record.update(image_id=f"picture{record['image_id']}", category_id=name)


@pytest.mark.parametrize(
    "change",
    [
        *map(respell_ids, (str, float, "{:06}".format, "{:.1f}".format)),
        *map(drop, ("info", "area", "iscrowd", "id", "categories")),
        name_ids,
        lambda truth, results: [one.update(id=str(one["id"])) for one in truth["images"]],
        lambda truth, results: [
            one.update(iscrowd=False, area=None) for one in truth["annotations"]
        ],
        lambda truth, results: [one.update(score=str(one["score"])) for one in results],
        lambda truth, results: truth["images"].reverse(),
        lambda truth, results: truth["info"].update(loss=float("nan")),
    ],
)
def test_another_spelling_gives_the_clean_result(change, documents, tmp_path):
    change(*documents)
    assert evaluate_files(*write_json(tmp_path, *documents)) == close(CLEAN)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_byte_order_mark_crlf_and_blank_lines_change_nothing(encoding, documents, tmp_path):
    paths = write_json(tmp_path, *documents)
    for path in paths:
        path.write_bytes(f"\n{path.read_text()}\n".replace("\n", "\r\n\r\n").encode(encoding))
    assert evaluate_files(*paths) == CLEAN


def test_results_in_a_full_document_are_matched_by_their_names(documents, tmp_path):
    truth, results = documents
    whole = json.loads(json.dumps(truth | {"annotations": results}))
    assert evaluate_files(*write_json(tmp_path, truth, whole)) == CLEAN
    assert evaluate_files(*write_json(tmp_path, truth, {"annotations": results})) == CLEAN
    for entry in (*whole["images"], *whole["categories"]):
        entry["id"] = 21 - entry["id"]
    respell_ids(lambda old: 21 - old)({"annotations": []}, whole["annotations"])
    assert evaluate_files(*write_json(tmp_path, truth, whole)) == CLEAN


def test_no_results_score_0_where_pycocotools_fails(documents, tmp_path):
    paths = write_json(tmp_path, documents[0], [])
    assert set(evaluate_files(*paths).values()) == {0}
    with pytest.raises(IndexError):
        by_pycocotools(*paths)


def test_id_0_and_other_caps_are_right_where_pycocotools_is_wrong(documents, tmp_path):
    truth = documents[0] | {"annotations": [documents[0]["annotations"][0] | {"id": 0}]}
    paths = write_json(tmp_path, truth, [truth["annotations"][0] | {"score": 1}])
    assert (evaluate_files(*paths)["AP"], by_pycocotools(*paths).stats[0]) == (1, 0)
    assert "pycocotools would be wrong" in evaluate_files(*paths).notes[0]
    assert by_pycocotools(*paths, max_dets=(1, 10, 300)).stats[0] == -1
    metrics = result_of(*paths, "--max-dets", "1,10,300")["metrics"]
    assert metrics["AP"] == metrics["AR300"] == 1


@pytest.mark.parametrize(("iou_type", "boxes"), [("segm", True), ("segm", False), ("bbox", False)])
def test_polygons_and_rle_score_as_in_pycocotools(iou_type, boxes, tmp_path):
    truth, results = samples.coco_documents(*samples.scene(crowds=0.2))
    samples.with_polygons([*truth["annotations"], *results])
    size = [samples.HEIGHT, samples.WIDTH]
    truth["annotations"][0]["segmentation"] = {"size": size, "counts": [9, 500, 128 * 256 - 509]}
    for record in results:
        (rle,) = mask.frPyObjects(record["segmentation"], *size)
        record["segmentation"] = {"size": size, "counts": rle["counts"].decode()}
        if not boxes:
            del record["bbox"]
    paths = write_json(tmp_path, truth, results)
    metrics = result_of(*paths, "--iou-type", iou_type)["metrics"]
    assert list(metrics.values()) == close(by_pycocotools(*paths, iou_type).stats)


@pytest.mark.parametrize(
    ("side", "changes", "cause"),
    [
        (1, {"image_id": 999}, "the image_id 999 is unknown"),
        (1, {"image_id": 8.5}, "the image_id '8.5' is unknown"),
        (1, {"category_id": 0}, "the category 0 is unknown"),
        (1, {"score": float("nan")}, "the score is NaN"),
        (1, {"score": None}, "score: Expected `float`, got `null`"),
        (1, {"bbox": [1, 1, -3, 1]}, "negative width, -3"),
        (1, {"bbox": [1, 1, 1]}, "has 3 numbers"),
        (1, {"bbox": [1, 1, 1e300, 1]}, "within the limit of 1,000,000,000"),
        (1, {"bbox": None, "segmentation": None}, "it has no bbox"),
        (0, {"image_id": 999}, "the image_id 999 is unknown"),
        (0, {"category_id": 2}, "the category_id 2 is unknown"),
        (0, {"bbox": [1, 1, 1, float("nan")]}, "NaN"),
        (0, {"area": -1}, "the area is -1"),
        (0, {"iscrowd": 2}, "iscrowd is 2"),
        (1, {"segmentation": {"size": [128, 256], "counts": [5, 5]}}, "add up to 10 pixels"),
        (1, {"segmentation": {"size": [256, 128], "counts": [32768]}}, "its image is 128 by 256"),
        (1, {"segmentation": {"size": [10**9, 10**9], "counts": [10**18]}}, "at most"),
        (0, {"segmentation": []}, "it has no segmentation"),
        (0, {"segmentation": [[0, 0, 1, 1, 2]]}, "odd"),
        (0, {"segmentation": [[0, 0, 1e9, 0, 0, 1e9]]}, "limit of 1,000,000"),
        (0, {"segmentation": [[0, 0, 1e6, 1e6] * 100]}, "limit of 2,000,000 pixels"),
    ],
)
def test_a_broken_record_is_named(side, changes, cause, documents, tmp_path):
    truth, results = documents
    samples.with_polygons([*truth["annotations"], *results])
    (truth["annotations"], results)[side][3].update(changes)
    paths = write_json(tmp_path, truth, results)
    message = refusal(*paths, "--iou-type", "segm" if [*changes] == ["segmentation"] else "bbox")
    assert f"{paths[side]}, {('annotations', 'record ')[side]}[3]" in message
    assert cause in message


def test_a_broken_file_is_named(documents, tmp_path):
    truth, results = write_json(tmp_path, *documents)
    assert f"{results}: Expected `object`, got `array`" in refusal(results, truth)
    assert "annotations[0]: Object missing required field `score`" in refusal(truth, truth)
    with pytest.raises(UsageError, match=r"Cannot read .*absent"):
        evaluate_files(truth, tmp_path / "absent")
    results.write_text(results.read_text()[:500])
    assert f"{results}, line" in refusal(truth, results)
    assert "truncated" in refusal(truth, results)
    results.write_text('{"info":' + "[" * 100_000)
    assert str(results) in refusal(truth, results)
    os.truncate(results, 2**32 + 1)  # sparse
    assert "limit of 4 GiB" in refusal(truth, results)
    results.unlink()


def test_an_absurd_image_is_refused_before_a_polygon_is_drawn(documents, tmp_path):
    truth, _ = documents
    samples.with_polygons(truth["annotations"])
    truth["images"][0].update(height=10**6, width=10**6)
    assert "the limit is" in refusal(*write_json(tmp_path, truth, []), "--iou-type", "segm")


def test_unknown_classes_may_be_left_out_with_a_note(documents, tmp_path):
    truth, results = documents
    paths = write_json(tmp_path, truth, [*results, results[0] | {"category_id": 99}])
    result = result_of(*paths, "--allow-unknown-classes")
    assert result["metrics"] == CLEAN
    assert result["notes"] == [
        "Predictions that do not count, as their class has no object: 1 (99)."
    ]


def test_the_json_has_each_class_and_its_curve(documents, tmp_path):
    paths = write_json(tmp_path, *documents)
    outcome = samples.command(*paths, "--json", tmp_path / "out.json")
    result = json.loads((tmp_path / "out.json").read_text())
    assert (result["format"], result["protocol"], result["metrics"]) == (1, "coco", CLEAN)
    precision = by_pycocotools(*paths).eval["precision"][..., 0, -1]
    for place, one in enumerate(result["classes"]):
        assert (one["label"], one["name"]) == (samples.CATEGORY_IDS[place], samples.NAMES[place])
        assert one["metrics"]["AP"] == close(precision[..., place].mean())
        assert one["precision"] == close(precision[0, :, place])
        assert f"{one['metrics']['AP']:.6f}" in outcome.stdout
    assert "it is an input" in refusal(*paths, "--json", paths[1])


def test_names_stay_text_in_the_table_and_the_plot(documents, tmp_path):
    documents[0]["categories"][0]["name"] = "$\\bad$ \x1b[2J<b>"
    paths = write_json(tmp_path, *documents)
    outcome = samples.command(*paths, "--plot", tmp_path / "curves.png")
    assert "$\\bad$ \\x1b[2J<b>" in outcome.stdout
    with Image.open(tmp_path / "curves.png") as plot:
        assert np.ptp(np.asarray(plot.convert("RGB")), axis=2).any()  # coloured lines
    assert ".png, .svg or .pdf" in refusal(*paths, "--plot", tmp_path / "curves.doc")
