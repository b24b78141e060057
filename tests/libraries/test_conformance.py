"""The generator of the conformance page, on one library that is quick to check."""

import sys
from dataclasses import replace
from importlib.metadata import version
from unittest import mock

import pytest

from detspec.libraries import Library, libraries
from docs import conformance

_LIBRARY = "ultrafast-pycocotools"
_OPERATIONS = "rle_decode", "rle_to_box"


def page_from(folder):
    """Of two subjects, of which one has a fault."""
    quick = [one for one in libraries()[_LIBRARY].adapters if one.operation in _OPERATIONS]
    with mock.patch.object(Library, "adapters", quick):
        conformance.main([str(folder), "--library", _LIBRARY, "--page", str(folder / "page.md")])
    return (folder / "page.md").read_text()


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("conformance")
    page_from(folder)
    return folder


@pytest.mark.libraries
def test_a_fault_is_shown_with_its_cause_version_and_input(saved):
    page = (saved / "page.md").read_text()
    assert "### 1. Empty runs distort the box of a mask" in page
    assert f"- {_LIBRARY} {version(_LIBRARY)}: `ultrafast_pycocotools.mask.toBbox`" in page
    assert "Input    counts = " in page
    assert f"#rle_decode) | {_LIBRARY} |  |" in page
    (failure,) = saved.glob("finding_*.txt")
    assert "AssertionError" in failure.read_text()


@pytest.mark.libraries
def test_a_library_that_is_not_installed_is_taken_from_the_folder_or_named(
    saved, tmp_path, monkeypatch
):
    before = (saved / "page.md").read_text()
    monkeypatch.setitem(sys.modules, "ultrafast_pycocotools", None)
    assert page_from(saved) == before
    assert _LIBRARY in page_from(tmp_path).partition("Not checked: ")[2]
    assert _LIBRARY not in before.partition("Not checked: ")[2].partition("\n")[0]


@pytest.mark.libraries
def test_a_finding_without_a_cause_stops_it(saved, monkeypatch):
    monkeypatch.setattr(conformance, "read_causes", list)
    with pytest.raises(SystemExit, match="has no cause for"):
        page_from(saved)


@pytest.mark.libraries
@pytest.mark.parametrize("script", ["pass", "import a_module_that_is_absent"])
def test_a_standalone_test_that_does_not_show_the_fault_stops_it(saved, tmp_path, script):
    (subject,) = (one for one in libraries()[_LIBRARY].subjects() if one.operation == "rle_to_box")
    entry = conformance.examine(subject, saved)
    finding = replace(entry.result.findings[0], script=script)
    with pytest.raises(SystemExit, match="does not raise AssertionError"):
        conformance.confirm(conformance.Sighting(entry, finding), tmp_path)


def test_every_cause_is_about_built_in_subjects():
    for cause in conformance.read_causes():
        for name in cause.libraries:
            assert any(
                one.operation in cause.operations and one.name.endswith(cause.subject)
                for one in libraries()[name].adapters
            ), cause.title
