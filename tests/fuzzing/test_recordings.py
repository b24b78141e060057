"""Recordings and vectors, through `detspec audit`, and the answers of a program."""

import json

import numpy as np

from detspec import spec
from detspec.answering import read_reply
from detspec.calling import Caller
from detspec.commands import Command, Refusal, output_of, request_line
from detspec.encoding import to_json
from detspec.subjects import as_subject
from tests.fuzzing.samples import call_of, command, operations


def flattened(value, path=()):
    if not isinstance(value, dict | list | tuple) or not value:
        return {"/".join(map(str, path)): value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {k: v for key, item in items for k, v in flattened(item, (*path, key)).items()}


def auditing(path):
    return command("audit", path.stem, path, "--html", "-").exit_code < 2


def test_vectors_and_their_answers(fuzz, thorough, tmp_path):
    for name in operations(thorough):
        _, arguments, output = call_of(name)
        about = {"set": {"cases": 1, "options": []}, "probe": False}
        line = request_line(7, name, arguments, **about, dtype=spec.operation(name).dtypes[0])
        answer = json.dumps(to_json({"id": 7, "output": output, "error": None}))
        (tmp_path / f"{name}.jsonl").write_text(line + answer)
    fuzz(auditing, 80)


def test_archives(fuzz, thorough, tmp_path):
    for name in operations(thorough):
        _, arguments, output = call_of(name)
        np.savez_compressed(tmp_path / name, **flattened(arguments | {"output": output}))
    fuzz(auditing, 80)


def test_answers_of_a_program(fuzz, thorough, tmp_path):
    calls = {name: call_of(name) for name in operations(thorough)}
    for name, (_, _, output) in calls.items():
        answer = to_json({"id": 1, "output": output, "error": None})
        (tmp_path / f"{name}.json").write_text(json.dumps(answer))

    def read(path):
        case, arguments, _ = calls[path.stem]
        try:
            output = output_of(path.read_bytes(), 1, arguments)
        except (ValueError, Refusal):
            return False
        return read_reply(spec.operation(path.stem), case, output).answered

    fuzz(read, 600)


def test_what_comes_through_the_pipe(fuzz, tmp_path):
    case, _, output = call_of("nms")
    (tmp_path / "answer.json").write_text(json.dumps({"id": 1, "output": output}) + "\n")

    def read(path):
        subject = as_subject("nms", Command(["cat", path]))
        with Caller(subject) as call:
            reply = call(case, subject.spaces()[0].dtype)
        assert reply.hang is None
        return reply.answered

    fuzz(read, 5)
