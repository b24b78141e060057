"""Whatever is done to a file, the command gives a result or a message, never a traceback."""

import re
from random import Random

import pytest

from tests.evaluation import samples

_TOKEN = re.compile(rb'-?[\d.]+|"[^"]*"|\w+|\[[^\[\]]*\]')
_STRANGE = b'NaN -1 0 1e999 1e18 0.5 null true "" "x" "\\u0000" "\\ud800" [] {} [[]] \xff'.split()


def damaged(data, random):
    place = random.randrange(len(data))
    if random.random() < 0.3:
        return random.choice([data[:place], data[:place] + random.randbytes(1) + data[place + 1 :]])
    token = random.choice(list(_TOKEN.finditer(data)))
    return data[: token.start()] + random.choice([*_STRANGE, b"", b"9" * 30]) + data[token.end() :]


def coco(folder, *options):
    truth, results = samples.coco_documents(*samples.scene(images=2, most=2))
    samples.with_polygons([*truth["annotations"], *results])
    results[0]["segmentation"] = {"size": [128, 256], "counts": [9, 9, 32750]}
    results[1]["segmentation"] = {"size": [128, 256], "counts": "PPP1"}
    return *samples.write_json(folder, truth, results), *options


def voc(folder):
    predictions, targets = samples.scene(images=2)
    truth = samples.write_xml(folder / "true", targets)
    return truth, samples.write_voc_results(folder / "found", predictions), "--protocol=voc07"


def yolo(folder):
    predictions, targets = samples.scene(images=2)
    truth = samples.write_text(folder / "true", targets)
    results = samples.write_text(folder / "found", predictions)
    return truth, results, "--names", samples.write_names(folder)


def semantic(folder):
    maps = {"a": [[0, 1], [2, 255]]}
    return *(samples.write_pngs(folder / name, maps) for name in "tf"), "--protocol=semantic"


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(
    "write",
    [
        coco,
        pytest.param(lambda folder: coco(folder, "--iou-type=segm"), id="segm"),
        voc,
        yolo,
        semantic,
        pytest.param(lambda f: (*samples.panoptic_pair(f), "--protocol=panoptic"), id="panoptic"),
    ],
)
def test_damage_gives_a_result_or_a_message(write, seed, tmp_path):
    arguments, random = write(tmp_path), Random(seed)
    assert samples.command(*arguments).exit_code == 0
    files = {path: path.read_bytes() for path in sorted(tmp_path.rglob("*.*"))}
    for _ in range(100):
        path = random.choice([path for path in files if files[path]])
        path.write_bytes(damaged(files[path], random))
        outcome = samples.command(*arguments, "--json", "-")
        assert outcome.exit_code == 0 or (
            outcome.exit_code == 2 and str(tmp_path) in outcome.stderr
        )
        path.write_bytes(files[path])
