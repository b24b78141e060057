"""The terminal, JUnit and Markdown."""

import re
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

import detspec
from detspec.reports import terminal, text
from detspec.reports.html import html_page
from detspec.reports.junit import junit_xml
from detspec.reports.markdown import markdown_summary
from detspec.results import Result, Run
from tests.reports.samples import AWKWARD, awkward_results, result_with, two_boxes
from tests.support import run_script


def junit_tests(*results):
    root = ElementTree.fromstring(junit_xml(results, 0))
    return root, {test.get("name"): [tag.tag for tag in test] for test in root.iter("testcase")}


def test_junit_has_a_test_for_each_rule_and_dtype():
    failing, known = two_boxes(), two_boxes(rule="nms.terminates", known="ticket 7")
    result = result_with(failing, known, runs=[Run("float32"), Run("int32", "TypeError")])
    root, tests = junit_tests(result)
    assert tests[f"{failing.rule}[float32]"] == ["failure"]
    assert tests["nms.terminates[float32]"] == tests["nms.terminates[int32]"] == ["skipped"]
    assert tests["nms.accepts-valid-input[float32]"] == []
    counts = [int(root.get(name)) for name in ("tests", "failures", "errors", "skipped")]
    assert counts == [2 * len(result.rules), 1, 0, len(result.rules) + 1]


def test_junit_passes_no_rule_of_a_check_that_could_not_run():
    finding = two_boxes()
    assert junit_tests(Result("nms", "f", error="No."))[1] == {"nms": ["error"]}
    _, tests = junit_tests(result_with(finding, error="Interrupted."))
    assert tests == {"nms": ["error"], f"{finding.rule}[float32]": ["failure"]}


@pytest.mark.parametrize(
    "view", [lambda results, seed: str(results[0]), junit_xml, markdown_summary, html_page]
)
def test_every_view_tells_the_diagnosis_and_what_the_baseline_says(view):
    diagnosed = two_boxes(diagnosis="It adds one.", fix="Leave the one out.", strided=True)
    diagnosed.earlier.append({"iou_threshold": 0.125})
    known = two_boxes(rule="nms.terminates", known="ticket 7")
    shown = view([result_with(diagnosed, known, fixed=[two_boxes(rule="nms.mended")])], 0)
    for words in ("It adds one.", "Leave the one out.", "not contiguous", "iou_threshold = 0.125"):
        assert words in shown
    assert "ticket 7" in shown
    assert "nms.mended" in shown


def test_known_and_fixed_findings_do_not_fail():
    result = result_with(two_boxes(known=""), fixed=[two_boxes()])
    assert result.status == "pass"
    assert "0 findings, 1 known, 1 fixed" in text.summary([result])


@pytest.mark.parametrize("view", [junit_xml, markdown_summary, html_page])
def test_no_control_character_reaches_a_file(view):
    assert view(awkward_results(), 0).replace("\n", "").replace("\ufe0f", "").isprintable()


def test_a_subjects_words_stay_text_in_xml():
    root, _ = junit_tests(*awkward_results())
    assert root[0].get("name") == f"nms {text.one_line(AWKWARD)}"
    assert text.printable(AWKWARD) in root.find(".//failure").text
    assert root.find(".//b") is None


def test_a_subjects_words_stay_text_in_markdown():
    page = MarkdownIt("commonmark").enable("table").render(markdown_summary(awkward_results(), 0))
    prose = re.sub(r"<code.*?</code>", "", page, flags=re.DOTALL)
    assert "planted" in page
    assert not re.search(r"planted|# end|<a |<h1|`", prose)
    assert page.count("<td") == prose.count("<td") == 10


def test_a_subjects_words_stay_text_on_a_terminal(capsys):
    for result in awkward_results():
        terminal.show(text.result_lines(result))
    shown = capsys.readouterr().out
    assert shown.replace("\n", "").isprintable()
    assert shown.startswith(f"FAIL  nms  {text.one_line(AWKWARD)}\n")


def test_a_subjects_words_stay_text_in_its_script():
    def nms(boxes, scores, iou_threshold):
        if len(boxes) == 2:
            raise ValueError("\"\"\" ''' \\ \x1b\x00\r1 / 0")
        return []

    small = {"examples": 30, "domain": {"max_boxes": 4}}
    findings = detspec.verify("nms", nms, name=AWKWARD, **small).findings
    with pytest.raises(ValueError, match="1 / 0"):
        run_script(next(finding.script for finding in findings if finding.kind == "crash"))


def test_a_summary_stays_within_what_github_shows():
    summary = markdown_summary([result_with(*[two_boxes(message="é" * 50_000)] * 12)], 0)
    assert len(summary.encode()) < 2**20
    assert summary.endswith("It is in the JSON result.\n")
