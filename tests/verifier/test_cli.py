"""The command, as a user runs it."""

import json
import subprocess
import sys

import pytest
from click.testing import CliRunner

from detspec.cli import main

MINE = """
import numpy as np
from helper import STRICT

def iou(a, b):
    sides = np.minimum(a[:, None, 2:], b[:, 2:]) - np.maximum(a[:, None, :2], b[:, :2])
    shared = np.prod(sides.clip(0) if STRICT else sides, axis=-1)
    return shared / (area(a)[:, None] + area(b) - shared)

def area(boxes):
    return np.prod(boxes[:, 2:] - boxes[:, :2], axis=-1)

def transposed(a, b):
    return iou(b, a)

def nothing(a, b):
    pass

def torch_only(a, b):
    return a.unsqueeze(0)

def shouting(a, b):
    print("chatter")
    if len(a) == 1:
        raise ValueError("\\x1b[2J[bold]'''\\"\\"\\"")
    return iou(a, b)

constant = 3
"""


def project(folder, strict):
    (folder / "mine.py").write_text(MINE)
    (folder / "helper.py").write_text(f"STRICT = {strict}")


def detspec(folder, *arguments):
    command = [sys.executable, "-B", "-m", "detspec", *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def run_without_detspec(script):
    program = "import sys; sys.modules['detspec'] = None\n" + script
    return subprocess.run([sys.executable, "-B", "-c", program], capture_output=True, text=True)


def verify_iou(folder, function, *more):
    return detspec(folder, "verify", "box_iou", f"mine.py:{function}", "--examples", "30", *more)


def test_pass_prints_the_conventions(tmp_path):
    project(tmp_path, strict=True)
    run = verify_iou(tmp_path, "iou")
    assert run.returncode == 0, run.stdout + run.stderr
    assert "pixel_offset = 0" in run.stdout
    assert "empty_pair = nan" in run.stdout


def test_finding_comes_with_a_test_that_fails_until_the_fault_is_fixed(tmp_path):
    project(tmp_path, strict=False)
    run = verify_iou(tmp_path, "iou", "--json", "result.json", "--seed", "7")
    assert run.returncode == 1
    document = json.loads((tmp_path / "result.json").read_text())
    assert (document["format"], document["status"], document["seed"]) == (1, "fail", 7)
    (result,) = document["results"]
    assert (result["operation"], result["subject"]) == ("box_iou", "mine.py:iou")
    assert result["calls"] > 30
    (finding,) = result["findings"]
    assert finding["rule"] == "box_iou.is-intersection-over-union"
    assert finding["kind"] == "violation"
    assert list(finding["input"]) == ["boxes1", "boxes2"]
    assert finding["input"]["boxes1"]["dtype"] == "float32"
    assert finding["input"]["boxes1"]["shape"] == [1, 4]
    assert finding["script"] in run.stdout

    assert "AssertionError" in run_without_detspec(finding["script"]).stderr
    project(tmp_path, strict=True)
    assert run_without_detspec(finding["script"]).returncode == 0


def test_a_subjects_text_stays_text_and_out_of_the_json(tmp_path):
    project(tmp_path, strict=True)
    run = verify_iou(tmp_path, "shouting", "--json", "-")
    (finding,) = json.loads(run.stdout)["results"][0]["findings"]
    assert finding["kind"] == "crash"
    assert "\x1b" not in run.stderr
    assert "[bold]" in run.stderr
    compile(finding["script"], "script", "exec")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("box_iou absent.py:iou", "There is no file absent.py"),
        ("box_iou absent.module:iou", "No module named 'absent'"),
        ("box_iou mine.py", "names no function"),
        ("box_iou mine.py:iuo", "Did you mean 'iou'?"),
        ("box_iou mine.py:constant", "not a function"),
        ("box_iou broken.py:iou", "SyntaxError"),
        ("box_iou", "Name one function"),
        ("box_oiu mine.py:iou", "Did you mean 'box_iou'?"),
        ("nms mine.py:iou", "cannot be called as nms(boxes, scores, iou_threshold)"),
        ("box_iou mine.py:transposed", "expected numbers of shape (2, 3), got float32 (3, 2)"),
        ("box_iou mine.py:nothing", "of type NoneType"),
        ("box_iou mine.py:torch_only", "--arrays torch"),
        ("box_iou mine.py:iou --convention pixel_ofset=0", "Did you mean 'pixel_offset'?"),
        ("box_iou mine.py:iou --convention pixel_offset=2", "Its values: 0, 1"),
        ("box_iou mine.py:iou --convention pixel_offset", "AXIS=VALUE"),
        ("box_iou mine.py:iou --domain min_cordinate=0", "Did you mean 'min_coordinate'?"),
        ("box_iou mine.py:iou --domain max_boxes=many", "needs an integer"),
        ("box_iou mine.py:iou --domain max_boxes=9999999", "cannot go beyond 60000"),
        ("box_iou mine.py:iou --domain min_boxes=5 --domain max_boxes=2", "domain is empty"),
        ("box_iou mine.py:iou --dtype float23", "Did you mean 'float32'?"),
        ("box_iou mine.py:iou --like torchvison", "Did you mean 'torchvision'?"),
        ("box_iou mine.py:iou --device cuda", "needs torch arrays"),
        ("box_iou mine.py:iou --arrays torch --device cuda:99", "is not available"),
        ("box_iou mine.py:iou --forward mine.py:iou", "takes no forward"),
        ("box_iou mine.py:iou --examples 0", "must be positive"),
        ("box_iou mine.py:iou --json absent/result.json", "no such folder"),
    ],
)
def test_a_mistake_gives_one_message_and_status_2(arguments, message, tmp_path, monkeypatch):
    project(tmp_path, strict=True)
    (tmp_path / "broken.py").write_text("def iou(:")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    run = CliRunner().invoke(main, ["verify", *arguments.split()], catch_exceptions=False)
    assert run.exit_code == 2
    assert run.output.count(message) == 1, run.output
    assert "Traceback" not in run.output


def test_an_error_is_in_the_json_too(tmp_path):
    assert verify_iou(tmp_path, "iou", "--json", "result.json").returncode == 2
    document = json.loads((tmp_path / "result.json").read_text())
    assert document["status"] == "error"
    assert document["results"][0]["error"] == "There is no file mine.py."


def test_settings_come_from_pyproject_and_flags_win(tmp_path):
    project(tmp_path, strict=True)
    settings = "[tool.detspec]\nseed = 5\nconventions = { pixel_offset = 1 }\n"
    (tmp_path / "pyproject.toml").write_text(settings)
    run = verify_iou(tmp_path, "iou", "--json", "-")
    assert (run.returncode, json.loads(run.stdout)["seed"]) == (1, 5)
    assert verify_iou(tmp_path, "iou", "--convention", "pixel_offset=0").returncode == 0
    (tmp_path / "pyproject.toml").write_text("[tool.detspec]\nsede = 5\n")
    run = verify_iou(tmp_path, "iou")
    assert run.returncode == 2
    assert "Did you mean 'seed'?" in run.stderr


def test_a_missing_library_names_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "ultralytics", None)
    run = CliRunner().invoke(main, ["verify", "ultralytics"], catch_exceptions=False)
    assert run.exit_code == 2
    assert "extra 'libraries'" in run.output


def test_listing_and_explaining_import_no_library_under_test():
    program = (
        "import sys; from detspec.cli import main\n"
        "for command in (['list'], ['explain', 'nms']): main(command, standalone_mode=False)\n"
        "assert not {'torch', 'numba', 'cv2', 'pycocotools', 'scipy'} & set(sys.modules)"
    )
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert "nms(boxes, scores, iou_threshold)" in run.stdout
    assert "nms.kept-boxes-do-not-overlap" in run.stdout
    assert "iou_cmp" in run.stdout


def test_a_decorated_subject_keeps_its_settings_and_its_test_needs_no_detspec(tmp_path):
    project(tmp_path, strict=False)
    (tmp_path / "my-checks.py").write_text(
        "import detspec, mine\n"
        "@detspec.subject('box_iou', dtypes=['float64'])\n"
        "def glue(a, b): return mine.iou(a, b)\n"
    )
    run = detspec(tmp_path, "verify", "box_iou", "my-checks.py:glue", "--examples=30", "--json=-")
    (finding,) = json.loads(run.stdout)["results"][0]["findings"]
    assert finding["dtype"] == "float64"
    assert "AssertionError" in run_without_detspec(finding["script"]).stderr
    project(tmp_path, strict=True)
    assert run_without_detspec(finding["script"]).returncode == 0
