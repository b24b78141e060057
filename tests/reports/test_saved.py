"""From records to JSON and back, and `detspec report`."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import detspec
from detspec.cli import main
from detspec.reports import FORMS
from detspec.reports.files import write_report
from detspec.results import document
from detspec.saved import read_results
from tests.reports.samples import finding_of, result_with, two_boxes

FIRST_RELEASE = Path(__file__).with_name("first_release.json")


def report(*arguments):
    return CliRunner().invoke(main, ["report", *map(str, arguments)])


def test_a_file_of_the_first_release_opens_whole():
    def holds(new, old):
        if isinstance(old, dict):
            return all(holds(new[key], value) for key, value in old.items())
        if isinstance(old, list):
            return len(new) == len(old) and all(map(holds, new, old))
        return new == old

    saved = read_results(FIRST_RELEASE)
    assert holds(document(saved.results, saved.seed), json.loads(FIRST_RELEASE.read_text()))
    assert saved.results[0].findings[0].input["boxes"].dtype == np.float32


@pytest.mark.parametrize("form", FORMS)
def test_a_file_of_the_first_release_gives_every_report(form):
    ran = report(FIRST_RELEASE, f"--{form}", "-")
    assert ran.exit_code == 1
    assert "nms.kept-boxes-do-not-overlap" in ran.stdout


def test_reports_from_a_saved_result_are_those_of_the_run(tmp_path):
    def flags(stem):
        return [part for form in FORMS for part in (f"--{form}", str(tmp_path / f"{stem}.{form}"))]

    target = f"{Path(__file__).parents[2]}/examples/numpy_nms.py:nms_without_clamp"
    small = ["--examples", "30", "--domain", "max_boxes=20"]
    ran = CliRunner().invoke(main, ["verify", "nms", target, *small, *flags("run")])
    assert ran.exit_code == report(tmp_path / "run.json", *flags("again")).exit_code == 1
    for form in FORMS:
        assert (tmp_path / f"again.{form}").read_text() == (tmp_path / f"run.{form}").read_text()
    assert report(tmp_path / "run.json").stdout == ran.stdout


def test_no_bit_is_lost_on_the_way(tmp_path):
    case = {"boxes1": [[0, 0, 0.1, 1e-30]], "boxes2": np.zeros((0, 4))}
    answer = np.array([np.nan, -np.inf, -0.0, 0.1], np.float32)
    finding = finding_of("box_iou", case, answer, avoided_by={"zero_area": False, "max_boxes": 3})
    write_report("json", tmp_path / "result.json", [result_with(finding)], 7)
    saved = read_results(tmp_path / "result.json")
    back = saved.results[0].findings[0]
    assert saved.seed == 7
    assert back.actual_value.tobytes() == answer.tobytes()
    assert back.input["boxes1"].tobytes() == finding.input["boxes1"].tobytes()
    assert back.input["boxes2"].shape == (0, 4)
    assert repr(back.avoided_by) == repr(finding.avoided_by)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"format": 1', '"format": 2', "it has format 2"),
        ('"format": 1', '"formula": 1', "not a result of detspec"),
        ('"results": [', '"results": [[', "it is not JSON"),
        ('"kind": "violation"', '"kind": "bad"', "$.results[0].findings[0].kind"),
        ('"cases": 40', '"cases": "many"', "$.results[0].runs[0].cases"),
        ('"message"', '"massage"', "missing required field `message`"),
        ('"shape": [2, 4]', '"shape": [3, 4]', "input.boxes"),
        ('["boxes", 4]', '["boxes", 5]', "the part boxes does not have the shape"),
        ('"undecided": 1', '"undecided": 1' + "0" * 400, "is too large"),
        ('"dimensions": [], "value": 0.5', '"dimensions": [1], "value": ["x"]', "not hold numbers"),
        ('"seed": 0', '"seed": ' + "[" * 10**5, "nested too deeply"),
    ],
    ids=lambda text: text[:24],
)
def test_a_damaged_file_gets_its_cause_named(tmp_path, old, new, cause):
    text = json.dumps(document([result_with(two_boxes())], 0))
    (tmp_path / "result.json").write_text(text.replace(old, new, 1))
    ran = report(tmp_path / "result.json", "--html", tmp_path / "page.html")
    assert ran.exit_code == 2
    assert cause in ran.stderr
    assert not (tmp_path / "page.html").exists()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_that_a_windows_shell_saved_opens(tmp_path, encoding):
    (tmp_path / "result.json").write_text(FIRST_RELEASE.read_text(), encoding)
    assert report(tmp_path / "result.json").stdout == report(FIRST_RELEASE).stdout


def test_no_report_overwrites_another_or_its_source(tmp_path):
    source = tmp_path / "result.json"
    source.write_text(FIRST_RELEASE.read_text())
    for flags in (["--html", source], ["--html", "-", "--junit", "-"]):
        ran = report(source, *flags)
        assert (ran.exit_code, "named twice" in ran.stderr) == (2, True)
    assert source.read_text() == FIRST_RELEASE.read_text()
    assert "No such file" in report(tmp_path / "absent.json").stderr


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    def disk_full(path, *_):
        path.write_text("{")
        raise OSError(28, "No space left on device")

    (tmp_path / "result.json").write_text("old")
    monkeypatch.setattr(Path, "write_bytes", disk_full)
    with pytest.raises(detspec.UsageError, match="No space left"):
        write_report("json", tmp_path / "result.json", [], 0)
    assert os.listdir(tmp_path) == ["result.json"]
    assert (tmp_path / "result.json").read_text() == "old"


def test_a_report_to_a_stream_keeps_what_the_stream_had(tmp_path):
    with (tmp_path / "build.log").open("a") as log:
        print("earlier", file=log, flush=True)
        write_report("markdown", f"/dev/fd/{log.fileno()}", [], 0)
    assert (tmp_path / "build.log").read_text().startswith("earlier\n## ")


def test_a_private_file_stays_private_even_while_it_is_replaced(tmp_path, monkeypatch):
    (path := tmp_path / "result.json").touch(0o600)
    modes = []
    monkeypatch.setattr(Path, "write_bytes", lambda draft, _: modes.append(draft.stat().st_mode))
    write_report("json", path, [], 0)
    assert [mode & 0o777 for mode in (*modes, path.stat().st_mode)] == [0o600, 0o600]
