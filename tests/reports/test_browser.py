"""The HTML page in headless Chromium."""

import re
import shlex
import shutil

import numpy as np
import pytest
from click.testing import CliRunner

from detspec.cli import main
from detspec.reports.files import write_report
from detspec.reports.text import printable
from tests.reports.samples import AWKWARD, awkward_results, finding_of, result_with, two_boxes
from tests.toolchains import cpp_driver, require, require_modules  # noqa: F401

pytestmark = pytest.mark.toolchain


@pytest.fixture(scope="module")
def context():
    path = shutil.which("chromium") or shutil.which("google-chrome")
    require(path, "Chromium")
    require_modules("playwright")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path).new_context(offline=True)


@pytest.fixture
def page(context):
    with context.new_page() as page:
        page.set_default_timeout(300_000)  # for a busy machine
        yield page


def show(page, tmp_path, results):
    write_report("html", tmp_path / "page.html", results, 0)
    page.goto((tmp_path / "page.html").as_uri())


def test_a_fault_in_the_cpp_driver_comes_back_as_two_boxes(page, tmp_path, cpp_driver):  # noqa: F811
    command = shlex.join([str(cpp_driver), "--no-clamp"])
    flags = ["--examples", "30", "--domain", "max_boxes=40", "--html", str(tmp_path / "page.html")]
    ran = CliRunner().invoke(main, ["verify", "nms", "--command", command, *flags])
    assert ran.exit_code == 1, ran.output
    page.goto((tmp_path / "page.html").as_uri())
    finding = page.locator(".finding").first
    assert "nms.dropped-boxes-have-a-reason" in finding.locator("h3").inner_text()
    expected, actual = finding.locator("svg").all()
    assert expected.locator("rect.kept").count() == actual.locator("rect").count() == 2
    kept, dropped = (
        actual.locator(f"rect.{state}").bounding_box() for state in ("kept", "dropped")
    )
    # The fault needs boxes that are apart both across and down.
    for start, side in (("x", "width"), ("y", "height")):
        assert abs(kept[start] - dropped[start]) > min(kept[side], dropped[side]) > 3
    assert "iou_cmp" in page.locator("table.conventions").inner_text()
    assert "What the search reached" in page.inner_text("body")


def test_a_subjects_words_stay_text_and_nothing_is_loaded(page, tmp_path):
    events = []
    page.on("request", lambda request: events.append(request.url))
    page.on("console", lambda message: events.append(message.text))
    show(page, tmp_path, awkward_results())
    assert events == [page.url]
    assert page.locator("#planted, script").count() == 0
    assert page.locator("nav a").all_text_contents() == [printable(AWKWARD)] * 2
    assert page.locator("pre.script").first.text_content() == printable(AWKWARD)


def contrast(*colours):
    channels = np.array([re.findall(r"\d+", colour)[:3] for colour in colours], float) / 255
    dark, light = np.sort(((channels + 0.055) / 1.055) ** 2.4 @ [0.2126, 0.7152, 0.0722])
    return (light + 0.05) / (dark + 0.05)


def test_it_is_legible_in_both_themes_and_fits_a_phone(page, tmp_path):
    matrix = finding_of("assignment", {"cost": np.full((8, 8), -1234.5e20)}, None)
    long = result_with(two_boxes(message="x" * 400), matrix, subject="y" * 200)
    show(page, tmp_path, [long, result_with()])
    papers = []
    for theme in ("light", "dark"):
        page.emulate_media(color_scheme=theme)
        papers.append(
            page.locator(".card").first.evaluate("e => getComputedStyle(e).backgroundColor")
        )
        inks = page.locator("dt, dd, a, .badge, .tag, svg text").evaluate_all(
            "all => all.map(e => getComputedStyle(e).color)"
        )
        assert min(contrast(ink, papers[-1]) for ink in set(inks)) >= 4.5
    assert contrast(*papers) > 10
    page.set_viewport_size({"width": 360, "height": 740})
    page.click("text=A test that shows it")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    panel = page.locator("figure").first
    assert panel.evaluate("e => e.scrollWidth <= e.clientWidth")
