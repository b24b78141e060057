"""`detspec eval`, on each kind of file that it reads."""

from PIL import Image

from tests.evaluation import samples
from tests.fuzzing.samples import command


def evaluating(folder, *arguments):
    def read(path):
        ran = command("eval", *arguments, "--json", "-")
        assert ran.exit_code == 0 or str(folder) in ran.stderr, "the error names no file"
        return ran.exit_code == 0

    return read


def coco(folder):
    truth, results = samples.coco_documents(*samples.scene(images=2, most=2))
    samples.with_polygons([*truth["annotations"], *results])
    results[0]["segmentation"] = {"size": [128, 256], "counts": [9, 9, 32750]}
    results[1]["segmentation"] = {"size": [128, 256], "counts": "99^oo0"}
    del results[1]["bbox"]
    return samples.write_json(folder, truth, results)


def test_coco_boxes(fuzz, tmp_path):
    fuzz(evaluating(tmp_path, *coco(tmp_path)), 100)


def test_coco_masks(fuzz, tmp_path):
    fuzz(evaluating(tmp_path, *coco(tmp_path), "--iou-type=segm"), 100)


def test_voc(fuzz, tmp_path):
    predictions, targets = samples.scene(images=2)
    truth = samples.write_xml(tmp_path / "true", targets)
    results = samples.write_voc_results(tmp_path / "found", predictions)
    fuzz(evaluating(tmp_path, truth, results, "--protocol=voc07"), 100)


def test_yolo_with_images(fuzz, tmp_path):
    predictions, targets = samples.scene(images=2)
    truth = samples.write_text(tmp_path / "true", targets)
    results = samples.write_text(tmp_path / "found", predictions)
    images = samples.write_pngs(tmp_path / "images", {"picture8": [[0]]})
    (exif := Image.Exif())[274] = 6
    Image.new("L", (8, 4)).save(images / "picture9.jpg", exif=exif)
    names = samples.write_names(tmp_path)
    fuzz(evaluating(tmp_path, truth, results, "--names", names, "--images", images), 100)


def test_yolo_against_the_sizes_of_a_coco_file(fuzz, tmp_path):
    predictions, targets = samples.scene(images=1, most=2)
    truth, unused = samples.write_json(tmp_path, *samples.coco_documents(predictions, targets))
    unused.unlink()
    results = samples.write_text(tmp_path / "found", predictions)
    fuzz(evaluating(tmp_path, truth, results, "--names", samples.write_names(tmp_path)), 60)


def test_label_maps(fuzz, tmp_path):
    folders = [samples.write_pngs(tmp_path / name, {"a": [[0, 1], [2, 255]]}) for name in "tf"]
    fuzz(evaluating(tmp_path, *folders, "--protocol=semantic"), 100)


def test_panoptic_files(fuzz, tmp_path):
    fuzz(evaluating(tmp_path, *samples.panoptic_pair(tmp_path), "--protocol=panoptic"), 100)
