import json

import numpy as np
import pytest
from PIL import Image

from detspec import Evaluator, evaluate_files
from detspec.evaluation.readers import common
from detspec.implementations import coco_eval
from tests.evaluation import samples
from tests.evaluation.samples import close, refusal, result_of, write_pngs

PREDICTIONS, TARGETS = samples.scene()
CLEAN = coco_eval(PREDICTIONS, TARGETS)


def written(folder, true_form, predicted_form):
    """The arguments of a command."""
    truth, results = samples.write_json(folder, *samples.coco_documents(PREDICTIONS, TARGETS))
    options = ["--names", samples.write_names(folder)]
    if true_form == "xml":
        truth = samples.write_xml(folder / "true", TARGETS)
    elif true_form != "json":
        truth = samples.write_text(folder / "true", TARGETS, true_form)
        blank = np.zeros((samples.HEIGHT, samples.WIDTH))
        images = write_pngs(folder / "images", {f"picture{i}": blank for i in range(8, 14)})
        options += ["--truth-format", true_form, "--images", images]
    if predicted_form == "voc":
        results = samples.write_voc_results(folder / "found", PREDICTIONS)
    else:
        results = samples.write_text(folder / "found", PREDICTIONS, predicted_form)
        options += ["--predictions-format", predicted_form] * (predicted_form != "yolo")
    return truth, results, *options


@pytest.mark.parametrize("true_form", ["json", "xml", "yolo", "xywh"])
@pytest.mark.parametrize("predicted_form", ["yolo", "voc", "xywh", "xyxy"])
def test_any_two_forms_agree_as_windows_saves_them(true_form, predicted_form, tmp_path):
    arguments = written(tmp_path, true_form, predicted_form)
    for path in [*tmp_path.glob("*/*.txt"), *tmp_path.glob("*/*.xml")]:
        path.write_text(path.read_text().replace("\n", " \n\n"), "utf-8-sig", newline="\r\n")
        path.with_name(f"._{path.name}").write_bytes(b"\0\xff")
    result = result_of(*arguments)
    assert result["metrics"] == close(CLEAN)
    assert sorted(one["name"] for one in result["classes"]) == sorted(samples.NAMES)
    evaluator = Evaluator("voc07")
    evaluator.update(PREDICTIONS, TARGETS)
    assert result_of(*arguments, "--protocol", "voc07")["metrics"] == close(evaluator.compute())


def test_yolo_without_images_says_what_it_lacks(tmp_path):
    truth, results, *_ = written(tmp_path, "yolo", "yolo")
    samples.write_names(truth).rename(truth / "classes.txt")
    evaluation = evaluate_files(truth, results)
    assert evaluation == close(CLEAN | {key: -1 for key in CLEAN if key[-1] in "sml"})
    assert {one.name for one in evaluation.classes} == set(samples.NAMES)
    assert "count as empty: 'picture9'" in evaluation.notes[0]
    assert "give --images" in evaluation.notes[1]
    assert "+1 pixel" in evaluate_files(truth, results, "voc10").notes[1]
    voc = samples.write_voc_results(tmp_path / "voc", PREDICTIONS)
    assert "give --images" in refusal(truth, voc)


@pytest.mark.parametrize("true_form", ["json", "xml"])
def test_class_numbers_are_not_guessed(true_form, tmp_path):
    assert "Give --names" in refusal(*written(tmp_path, true_form, "yolo")[:2])


def test_a_heading_numbered_0_is_not_taken_for_the_first_class(tmp_path):
    truth, results, *_ = written(tmp_path, "json", "yolo")
    document = json.loads(truth.read_text())
    document["categories"].append({"id": 0, "name": "animals"})
    truth.write_text(json.dumps(document))
    assert "Give --names" in refusal(truth, results)


def test_names_that_look_alike_are_one(tmp_path):
    truth, results, *_ = written(tmp_path, "xml", "xywh")
    for folder, accented in ((truth, "caf\u00e9"), (results, "cafe\u0301")):
        path = next(folder.glob("picture8.*"))
        path.rename(path.with_stem(f"picture8{accented}"))
    for path in truth.iterdir():
        path.write_text(path.read_text().replace("traffic ", "traffic\u00a0"), "utf-8")
    assert evaluate_files(truth, results, predictions_format="xywh") == close(CLEAN)


def test_an_image_set_chooses_the_images(tmp_path):
    truth = samples.write_xml(tmp_path / "true", TARGETS)
    results = samples.write_voc_results(tmp_path / "found", PREDICTIONS[:2])
    (tmp_path / "test.txt").write_text("picture8\npicture9\n")
    evaluation = evaluate_files(truth, results, image_set=tmp_path / "test.txt")
    assert evaluation == close(coco_eval(PREDICTIONS[:2], TARGETS[:2]))


def test_a_photograph_on_its_side_has_its_shown_size(tmp_path):
    arguments = written(tmp_path, "yolo", "voc")
    exif = Image.Exif()
    exif[0x0112] = 6
    for path in list((tmp_path / "images").iterdir()):
        Image.new("L", (samples.HEIGHT, samples.WIDTH)).save(path.with_suffix(".JPG"), exif=exif)
        path.unlink()
    assert result_of(*arguments)["metrics"] == close(CLEAN)


@pytest.mark.parametrize(
    ("form", "line", "cause"),
    [
        ("yolo", "0 0.5 0.5 0.1 0.1", "yolo lines are `class cx cy width height score`"),
        ("yolo", "0 0.5 0.5 0.1 0.1 0.9 7", "yolo lines are"),
        ("yolo", "0 50 50 10 10 0.9", "not in fractions of the image"),
        ("yolo", "0 0.5 0.5 -0.1 0.1 0.9", "negative width"),
        ("yolo", "0 0.5 0.5 0.1 0.1 nan", "the score is NaN"),
        ("yolo", "3 0.5 0.5 0.1 0.1 0.9", "the class is 3, but the names are those of 0 to 2"),
        ("xywh", "cat 0,9 1 1 2 2", "xywh lines are"),
        ("xywh", "cat 0.9 1 1 2 2 7", "xywh lines are"),
        ("voc", "stranger 0.9 1 1 2 2", "the image 'stranger' is unknown"),
        ("voc", "picture8 0.9 1 5 2 2", "negative height"),
    ],
)
def test_a_broken_line_is_named(form, line, cause, tmp_path):
    arguments = written(tmp_path, "xml", form)
    path = min(arguments[1].iterdir())
    path.write_text(f"\n{line}\n{path.read_text()}")
    message = refusal(*arguments)
    assert f"{path}, line 2: " in message
    assert cause in message


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("</annotation>", "", "truncated"),
        ("<annotation>", '<!DOCTYPE a [<!ENTITY b "c">]><annotation>', "not plain XML"),
        ("<xmin>", "<xmin>x", "object 1: <bndbox/xmin> is 'x"),
        ("<xmin>", "<xmin>99", "object 1: the box has a negative width"),
        ("name>", "label>", "object 1: <name> is missing"),
        ("<difficult>0", "<difficult>2", "object 1: <difficult> is '2'"),
    ],
)
def test_broken_xml_is_named(old, new, cause, tmp_path):
    arguments = written(tmp_path, "xml", "voc")
    path = arguments[0] / "picture8.xml"
    path.write_text(path.read_text().replace(old, new))
    message = refusal(*arguments)
    assert str(path) in message
    assert cause in message


@pytest.fixture
def label_maps(tmp_path):
    truth = write_pngs(tmp_path / "true", {"a": [[0, 0, 0, 1, 255]], "b": [[1, 1, 1, 1]]})
    results = write_pngs(tmp_path / "found", {"a": [[0, 0, 0, 0, 2]], "b": [[1, 1, 1, 1]]})
    return truth, results, "--protocol", "semantic"


@pytest.mark.parametrize("mode", ["L", "P", "I;16", "RGB", "LA"])
def test_label_maps_in_any_mode(mode, label_maps):
    path = label_maps[0] / "a.png"
    with Image.open(path) as image:
        converted = image.convert(mode)
    if mode == "P":
        converted.putpalette(np.random.default_rng(0).bytes(768))
    converted.save(path)
    result = result_of(*label_maps)
    assert result["metrics"]["mIoU"] == close(0.775)
    assert [one["metrics"]["IoU"] for one in result["classes"]] == close([0.75, 0.8])
    assert result["notes"] == ["Pixels left out for the label 255: 1 of 9."]


def test_broken_label_maps_are_named(label_maps, monkeypatch):
    path = label_maps[1] / "a.png"
    assert "is 1, but the classes are 0 to 0" in refusal(*label_maps, "--num-classes", 1)
    assert "does not take explain" in refusal(*label_maps, "--explain")
    for image, cause in (
        (Image.new("L", (2, 2)), "must have shape (1, 5)"),
        (Image.new("RGB", (5, 1), "red"), "holds colours"),
    ):
        image.save(path)
        assert str(path) in refusal(*label_maps)
        assert cause in refusal(*label_maps)
    monkeypatch.setattr(common, "MOST_PIXELS", 4)
    assert "limit of 4 pixels" in refusal(*label_maps)
    path.rename(path.with_stem("c"))
    assert "unknown to" in refusal(*label_maps)
    path.with_stem("c").unlink()
    assert "lacks images" in refusal(*label_maps)


def test_masks_of_0_and_255_are_ambiguous(tmp_path):
    truth = write_pngs(tmp_path / "true", {"a": [[0, 255, 255]]})
    arguments = truth, write_pngs(tmp_path / "found", {"a": [[0, 0, 255]]}), "--protocol=semantic"
    assert "If 255 is the foreground" in refusal(*arguments)
    assert result_of(*arguments, "--ignore-index", -1)["metrics"]["mIoU"] == 0.5
    assert result_of(*arguments, "--ignore-index", 255)["metrics"]["mIoU"] == 1


def test_panoptic_files(tmp_path):
    truth, results = samples.panoptic_pair(tmp_path)
    result = result_of(truth, results, "--protocol", "panoptic")
    expected = {"PQ": 7 / 12, "PQ_things": 1 / 2, "SQ_things": 3 / 4, "PQ_stuff": 2 / 3}
    assert {key: result["metrics"][key] for key in expected} == close(expected)
    assert [one["name"] for one in result["classes"]] == ["cat", "2"]
    truth.write_text(truth.read_text().replace('"iscrowd": 0', '"iscrowd": 0.0'))
    assert result_of(truth, results, "--protocol", "panoptic") == result
    truth.write_text(truth.read_text().replace("0.0", "NaN"))
    assert "segments_info[0].iscrowd" in refusal(truth, results, "--protocol", "panoptic")
    truth.write_text(truth.read_text().replace("NaN", "false"))
    document = json.loads(results.read_text())
    document["annotations"][0]["segments_info"].pop()
    results.write_text(json.dumps(document))
    message = refusal(truth, results, "--protocol", "panoptic")
    assert "image 3: the prediction has pixels of segment 9, which is not listed" in message
