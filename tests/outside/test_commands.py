"""Programs as subjects."""

import json

import numpy as np
import pytest

import detspec
from detspec.calling import Caller
from detspec.commands import Command, output_of
from detspec.subjects import as_subject
from detspec.supply import Supply
from detspec.targets import settings_of, subject_from
from tests.outside.support import program, result_of, verify_command
from tests.support import run_script


def test_a_program_is_verified_and_can_be_made_again_from_its_settings(tmp_path):
    words = program(tmp_path, "print('a log line', file=sys.stderr)")
    status, result = verify_command(words, "--like", "torchvision")
    assert (status, result["conventions"]["iou_cmp"]) == (0, ">")
    again = subject_from(result["settings"])
    assert again.function.words == words
    assert settings_of(again) == result["settings"]


@pytest.mark.parametrize(
    ("misbehaviour", "rule", "words"),
    [
        ("answer['output'] = kept[:1]", "dropped-boxes-have-a-reason", "is dropped"),
        ("sys.exit(print('bye', file=sys.stderr))", "accepts-valid-input", "0, after it printed"),
        ("answer['error'] = 'too few'", "accepts-valid-input", "too few"),
        ("print('\\x1b[2Jdebug')", "output-is-well-formed", "debug"),
    ],
)
def test_misbehaviour_is_a_shrunk_finding_with_a_test(misbehaviour, rule, words, tmp_path):
    command = Command(program(tmp_path, f"if len(boxes) == 2: {misbehaviour}"))
    boxes = np.array([[0.0, 0, 1, 1], [20, 20, 21, 21]])
    result = detspec.verify("nms", command, cases=[(boxes, [1, 0.5], 0.5)])
    finding = result.findings[0]
    assert (result.status, finding.rule) == ("fail", f"nms.{rule}")
    assert words in finding.message
    assert finding.input["boxes"].shape == (2, 4)
    assert finding.input["boxes"].max() < 20
    with pytest.raises((AssertionError, ValueError)):
        run_script(finding.script)
    program(tmp_path)
    run_script(finding.script)


def test_a_line_between_two_answers_is_blamed_on_no_input(tmp_path):
    # It waits for the next request, so that the line surely comes after the answer was read.
    late = "if boxes: print(json.dumps(answer), flush=True); sys.stdin.buffer.peek(); answer = 'x'"
    subject = as_subject("nms", Command(program(tmp_path, late)))
    one, none = (
        subject.record.case_from([np.zeros((n, 4)), np.ones(n), 0.5], subject.spaces()[0].dtype)
        for n in (1, 0)
    )
    with Caller(subject) as call:
        call(one, subject.spaces()[0].dtype)
        assert call(none, subject.spaces()[0].dtype).output == []
        assert '"x"' in call.stray_output


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--command", "./absent"], "no such program"),
        (["--command", "notes.txt"], "write ./notes.txt"),
        (["--command", "./notes.txt"], "not executable"),
        (["--command", "'open"], "cannot be split"),
        (["--command", ""], "is empty"),
        (["--command", "cat", "--arrays", "torch"], "Python functions only"),
        (["--command", "cat", "--fixed", "iou_threshold=2"], "cannot be fixed"),
        (["mine.py:nms", "--command", "cat"], "nothing else"),
    ],
)
def test_a_mistake_gives_one_message(arguments, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notes.txt").touch()
    status, result = result_of("verify", "nms", *arguments)
    assert status == 2
    assert message in result["error"]


def test_no_shell_reads_the_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    subject = as_subject("nms", Command("echo $HOME; touch ran"))
    space = subject.spaces()[0]
    with Caller(subject) as call:
        reply = call(next(Supply(subject.record, space, 0).probes()), space.dtype)
    assert "$HOME; touch ran" in reply.malformed
    assert not (tmp_path / "ran").exists()


def test_nine_digits_give_the_same_float32():
    printed = json.dumps({"id": 1, "output": [0.100000001, "nan", 3]}).encode()
    single, double = ({"boxes": np.zeros(1, dtype)} for dtype in ("float32", "float64"))
    np.testing.assert_equal(output_of(printed, 1, single), [np.float32(0.1).item(), np.nan, 3])
    assert output_of(printed, 1, double)[0] == 0.100000001


def test_an_answer_to_another_request_is_no_answer():
    with pytest.raises(ValueError, match="id of the request"):
        output_of(b'{"id": 1, "output": []}', 2, {})
