"""Saved results and baselines: into every report, and into a search."""

import json

import numpy as np
import pytest

from detspec.encoding import map_arrays
from detspec.reports import FORMS
from detspec.results import document
from tests.fuzzing.samples import call_of, command, operations
from tests.reports.samples import finding_of, result_with
from tests.verifier import mine

TARGET = "tests.verifier.mine:right"
SMALL = "--examples=1", "--domain=max_boxes=3", "--no-isolate"


def test_reports(fuzz, thorough, tmp_path, tmp_path_factory):
    for name in operations(thorough):
        case, _, right = call_of(name)
        wrong = map_arrays(np.ones_like, right)
        finding = finding_of(name, case, wrong, right, curves={"curve": [(0, 1)]})
        finding.earlier.append(finding.input)
        saved = document([result_with(finding, operation=name)], 0)
        (tmp_path / f"{name}.json").write_text(json.dumps(saved))
    flags = [f"--{form}={tmp_path_factory.mktemp('report') / form}" for form in FORMS]

    def read(path):
        return command("report", path).exit_code < 2 and command("report", path, *flags)

    fuzz(read, 60)


@pytest.fixture(scope="module")
def found():
    """What a wrong function gave, under the name of a right one."""
    wrong = "tests.verifier.mine:with_cached_order"
    mine.forget()
    ran = command("verify", "nms", wrong, *SMALL, "--json=-")
    assert ran.exit_code == 1
    return ran.stdout.replace(wrong, TARGET)


def test_replay(found, fuzz, tmp_path):
    (tmp_path / "result.json").write_text(found)
    # With a target, no damaged name is imported or run.
    fuzz(lambda path: command("replay", path, TARGET).exit_code < 2, 15)


def test_baselines(found, fuzz, tmp_path):
    (tmp_path / "baseline.json").write_text(found)
    words = "verify", "nms", TARGET, *SMALL, "--update-baseline", "--baseline"
    fuzz(lambda path: command(*words, path).exit_code < 2, 10)
