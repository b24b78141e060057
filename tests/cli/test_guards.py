"""A command overwrites no input, and runs nothing that it was not told to."""

import json
from pathlib import Path

import pytest
from click.testing import CliRunner

import detspec
from detspec.cli import main
from detspec.targets import settings_of, subject_from

UNDO = "def undo(boxes, input_size, image_size):\n    return boxes + 1\n"
FORWARD = "open('imported', 'w').close()\n\ndef forward(boxes, *sizes):\n    return boxes\n"


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)


def run(line):
    return CliRunner().invoke(main, line.split(), catch_exceptions=False)


@pytest.mark.parametrize(
    "line",
    [
        "verify nms a.py:f --baseline kept --json ./kept",
        "verify nms a.py:f --cases kept --html kept",
        "verify nms a.py:f --cases other --truth kept --junit kept",
        "verify nms kept:f --markdown kept",
        "identify nms kept --json kept",
        "compare nms a.py:f a.py:g --cases kept --json kept",
        "replay kept --json kept",
        "report kept --html kept",
        "audit nms kept --json kept",
        "eval other other --names kept --json kept",
    ],
)
def test_no_report_takes_the_place_of_an_input(line):
    for name in ("kept", "other"):
        Path(name).write_text("mine")
    ran = run(line)
    assert (ran.exit_code, Path("kept").read_text()) == (2, "mine")
    assert "it is an input" in ran.stderr


def test_replay_with_a_target_imports_no_function_that_only_the_file_names():
    for name, text in {"undoing.py": UNDO, "own.py": FORWARD, "foreign.py": FORWARD}.items():
        Path(name).write_text(text)
    line = "verify unletterbox undoing.py:undo --forward own.py:forward --examples 1 --no-isolate"
    assert run(f"{line} --domain max_boxes=2 --json result.json").exit_code == 1
    document = json.loads(Path("result.json").read_text())
    document["results"][0]["settings"]["forward"] = "foreign.py:forward"
    Path("result.json").write_text(json.dumps(document))
    Path("imported").unlink()

    refused = run("replay result.json undoing.py:undo")
    assert (refused.exit_code, "foreign.py:forward" in refused.stderr) == (2, True)
    assert run("replay result.json undoing.py:undo --forward own.py:forward").exit_code == 1
    assert not Path("imported").exists()


def test_settings_without_a_limit_survive_being_saved():
    subject = detspec.subject("nms", timeout=float("inf"), dtypes=["int32"])(detspec.Command("a"))
    again = subject_from(json.loads(json.dumps(settings_of(subject), allow_nan=False)))
    assert (again.timeout, again.dtypes) == (float("inf"), ["int32"])
