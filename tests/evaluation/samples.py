"""One small data set, in each form that the evaluator reads."""

import contextlib
import io
import json

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from detspec.cli import main

# Powers of two, so that fractions of the image are exact.
HEIGHT, WIDTH = 128, 256
NAMES = ["cat", "traffic light", "dog"]
CATEGORY_IDS = [1, 5, 7]


def scene(seed=0, images=6, crowds=0.0, levels=None, most=6):
    """Boxes on a coarse grid, so that IoUs tie and sit on thresholds. Image 1 has no object."""
    rng = np.random.default_rng(seed)

    def boxes(count):
        corners, sides = rng.integers(1, 3, (count, 2)) * 5, rng.choice([10, 32, 40, 100], count)
        return np.hstack([corners, corners + sides[:, None]]).astype(float)

    predictions, targets = [], []
    for image in range(images):
        count = 0 if image == 1 else rng.integers(1, most)
        objects, labels = boxes(count), rng.integers(3, size=count)
        copies = rng.integers(count, size=2 * count) if count else []
        found = np.vstack([objects[copies] + rng.integers(-2, 3, (len(copies), 4)), boxes(3)])
        scores = rng.integers(1, levels, len(found)) / levels if levels else rng.random(len(found))
        found_labels = np.concatenate([labels[copies], rng.integers(3, size=3)])
        predictions.append({"boxes": found, "labels": found_labels, "scores": scores})
        targets.append({"boxes": objects, "labels": labels, "iscrowd": rng.random(count) < crowds})
    return predictions, targets


def coco_documents(predictions, targets):
    def records(images):
        for image_id, image in enumerate(images, 8):
            for row, (x1, y1, x2, y2) in enumerate(image["boxes"].tolist()):
                label = CATEGORY_IDS[image["labels"][row]]
                record = {"image_id": image_id, "category_id": label}
                record["bbox"] = [x1, y1, x2 - x1, y2 - y1]
                if "scores" in image:
                    yield record | {"score": float(image["scores"][row])}
                else:
                    crowd = int(image["iscrowd"][row])
                    yield record | {"area": (x2 - x1) * (y2 - y1), "iscrowd": crowd}

    truth = {
        "info": {},
        "images": [
            {"id": i, "file_name": f"picture{i}.jpg", "height": HEIGHT, "width": WIDTH}
            for i in range(8, 8 + len(targets))
        ],
        "categories": [{"id": i, "name": n} for i, n in zip(CATEGORY_IDS, NAMES, strict=True)],
        "annotations": [one | {"id": i} for i, one in enumerate(records(targets), 1)],
    }
    return truth, list(records(predictions))


def with_polygons(records):
    """A triangle in each box."""
    for record in records:
        x, y, width, height = record["bbox"]
        record["segmentation"] = [[x, y, x + width, y, x, y + height]]


def write_json(folder, truth, results):
    paths = folder / "truth.json", folder / "results.json"
    for path, document in zip(paths, (truth, results), strict=True):
        path.write_text(json.dumps(document, indent=1))
    return paths


def _write(folder, texts):
    folder.mkdir()
    for name, lines in texts.items():
        (folder / name).write_text("".join(f"{line}\n" for line in lines))
    return folder


def _rows(images):
    for number, image in enumerate(images, 8):
        scores = image["scores"].tolist() if "scores" in image else [""] * len(image["labels"])
        rows = zip(image["labels"], scores, image["boxes"].tolist(), strict=True)
        yield f"picture{number}", list(rows)


def write_xml(folder, targets):
    def lines(rows):
        yield f"<annotation><size><width>{WIDTH}</width><height>{HEIGHT}</height></size>"
        for label, _, box in rows:
            tags = zip(("xmin", "ymin", "xmax", "ymax"), box, strict=True)
            yield f"<object><name>{NAMES[label]}</name><difficult>0</difficult><bndbox>"
            yield "".join(f"<{tag}>{value:g}</{tag}>" for tag, value in tags) + "</bndbox></object>"
        yield "</annotation>"

    return _write(folder, {f"{name}.xml": lines(rows) for name, rows in _rows(targets)})


def write_voc_results(folder, predictions):
    texts = {f"comp4_det_test_{name}.txt": [] for name in NAMES}
    for image, rows in _rows(predictions):
        for label, score, box in rows:
            texts[f"comp4_det_test_{NAMES[label]}.txt"].append(
                " ".join(map(str, [image, score, *box]))
            )
    return _write(folder, texts)


def write_text(folder, images, form="yolo"):
    """An image with no box has no file."""

    def line(label, score, box):
        x1, y1, x2, y2 = box
        centred = (
            np.divide([x1 + x2, y1 + y2, 2 * (x2 - x1), 2 * (y2 - y1)], [WIDTH, HEIGHT] * 2) / 2
        )
        fields = {
            "yolo": [label, *centred, score],
            "xywh": [NAMES[label], score, x1, y1, x2 - x1, y2 - y1],
            "xyxy": [NAMES[label], score, *box],
        }
        return " ".join(map(str, fields[form]))

    texts = {f"{name}.txt": [line(*row) for row in rows] for name, rows in _rows(images) if rows}
    return _write(folder, texts)


def write_names(folder):
    (folder / "names.txt").write_text("\n".join(NAMES))
    return folder / "names.txt"


def write_pngs(folder, maps):
    folder.mkdir()
    for name, pixels in maps.items():
        Image.fromarray(np.asarray(pixels, np.uint8)).save(folder / f"{name}.png")
    return folder


def write_panoptic(path, ids, segments):
    """One image. `segments` gives each id's category: 1 is a thing and 2 is stuff."""
    write_pngs(path.with_suffix(""), {"a": np.array(ids)[..., None] >> np.array([0, 8, 16]) & 255})
    listed = [{"id": key, "category_id": label, "iscrowd": 0} for key, label in segments.items()]
    document = {
        "annotations": [{"image_id": 3, "file_name": "a.png", "segments_info": listed}],
        "categories": [{"id": 1, "name": "cat", "isthing": 1}, {"id": 2, "isthing": 0}],
    }
    path.write_text(json.dumps(document))
    return path


def panoptic_pair(folder):
    """The thing matches with IoU 3/4 and has a false twin. The stuff matches with IoU 2/3."""
    big = 70000
    return (
        write_panoptic(folder / "true.json", [[big] * 4 + [2] * 3 + [0]], {big: 1, 2: 2}),
        write_panoptic(folder / "found.json", [[5, 5, 5, 6, 6, 9, 9, 9]], {5: 1, 6: 1, 9: 2}),
    )


def command(*arguments):
    return CliRunner().invoke(main, ["eval", *map(str, arguments)], catch_exceptions=False)


def result_of(*arguments):
    outcome = command(*arguments, "--json", "-")
    assert outcome.exit_code == 0, outcome.output
    return json.loads(outcome.stdout)


def refusal(*arguments):
    outcome = command(*arguments)
    assert outcome.exit_code == 2, outcome.output
    return outcome.stderr


def by_pycocotools(truth, results, iou_type="bbox", max_dets=(1, 10, 100)):
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    with contextlib.redirect_stdout(io.StringIO()):
        coco = COCO(truth)
        evaluation = COCOeval(coco, coco.loadRes(str(results)), iou_type)
        evaluation.params.maxDets = list(max_dets)
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
    return evaluation


def close(expected, tolerance=1e-12):
    return pytest.approx(expected, rel=0, abs=tolerance)
