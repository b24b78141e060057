"""Vectors, a device's answers to them, and recordings from a model."""

import json
import subprocess
import zipfile

import jsonschema
import numpy as np
import pytest

from detspec import UsageError, spec
from detspec.auditing import audit
from detspec.encoding import from_json, to_json
from detspec.recordings import read_recordings
from tests.outside.support import QUICK, detspec, program, result_of

BOXES = np.float32([[0, 0, 10, 10], [1, 0, 11, 10], [50, 50, 60, 60]])
CALL = {"boxes": BOXES, "scores": np.float32([0.9, 0.8, 0.7]), "iou_threshold": 0.5}


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def vectors():
    return detspec("vectors", "nms", "-o", "-", *QUICK).stdout.splitlines(keepends=True)


def audited(folder, vectors, misbehaviour="pass", *more, edit=lambda answers: answers):
    words = program(folder, misbehaviour)
    answers = subprocess.check_output(words, input="".join(vectors), text=True)
    (folder / "vectors.jsonl").write_text("".join(vectors))
    (folder / "answers.jsonl").write_text("\n".join(edit(answers.splitlines())))
    return result_of("audit", "vectors.jsonl", "answers.jsonl", *more)


def test_a_seed_fixes_the_vectors(vectors):
    def written(seed):
        return detspec("vectors", "nms", "-o", "-", *QUICK, "--seed", seed).stdout

    assert written(0) == "".join(vectors) != written(1)


@pytest.mark.parametrize("operation", ["box_convert", "average_precision"])
def test_vectors_keep_their_schema_and_the_references_answers_pass(operation, tmp_path):
    most = ["max_boxes=3"] if operation == "box_convert" else ["max_images=2", "max_objects=3"]
    most += ["max_predictions=3"] * (operation != "box_convert")
    detspec("vectors", operation, "--examples=5", *(f"--domain={key}" for key in most))
    schema = json.loads((tmp_path / "vectors.schema.json").read_text())
    jsonschema.Draft202012Validator.check_schema(schema)
    lines = [json.loads(line) for line in (tmp_path / "vectors.jsonl").read_text().splitlines()]
    validator = jsonschema.Draft202012Validator(schema)
    assert all(map(validator.is_valid, lines[-8:]))
    assert not validator.is_valid(lines[0] | {"input": {}})

    record, answers = spec.operation(operation), []
    conventions = {axis.name: next(iter(axis.values)) for axis in record.axes}
    for one in read_recordings("vectors.jsonl", record):
        case, _ = one.case(record)
        output = record.returns.read(
            record.answer(case, conventions), **record.returns.options(case)
        )
        answers.append(to_json({"id": one.entry["id"], "output": output}))
    validator.evolve(schema={"$defs": schema["$defs"], "$ref": "#/$defs/answer"}).validate(
        answers[0]
    )
    (tmp_path / "answers.json").write_text(json.dumps(answers, indent=1))
    assert audit("vectors.jsonl", "answers.json").status == "pass"


def test_conventions_are_identified_from_answers_in_any_order(vectors, tmp_path):
    status, result = audited(tmp_path, vectors, edit=reversed)
    assert (status, result["conventions"]["iou_cmp"]) == (0, ">")
    status, result = audited(tmp_path, vectors, "pass", "--convention", "iou_cmp=>=")
    assert status == 1
    assert "iou_cmp=>= is declared" in result["findings"][0]["message"]


def test_a_finding_is_the_smallest_failing_case(vectors, tmp_path):
    status, result = audited(tmp_path, vectors, "if len(boxes) > 6: answer['output'] = []")
    counts = [json.loads(line)["input"]["boxes"]["shape"][0] for line in vectors]
    shown = [finding["input"]["boxes"]["shape"][0] for finding in result["findings"]]
    assert (status, min(shown)) == (1, min(count for count in counts if count > 6))


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda answers: answers[:-1], "No output is given for 1 of"),
        (lambda answers: [], "The first is vectors.jsonl, line 1"),
        (lambda answers: [*answers, answers[3]], "line 4 has two answers"),
        (lambda answers: [*answers, '{"id": 7, "output": []}'], "the id of no case"),
        (lambda answers: [*answers[:-1], answers[-1][:9]], "is not JSON"),
    ],
)
def test_anything_but_one_answer_a_case_is_no_pass(edit, message, vectors, tmp_path):
    status, result = audited(tmp_path, vectors, edit=edit)
    assert status == 2
    assert message in result["error"]


def test_part_of_a_set_is_no_pass_but_its_findings_are_reported(vectors, tmp_path):
    status, result = audited(tmp_path, vectors[:-1], "if len(boxes) == 2: answer['error'] = 'no'")
    assert (status, result["findings"][0]["kind"]) == (2, "crash")
    assert "not one whole set" in result["error"]


@pytest.mark.parametrize(("kept", "status"), [([0, 2], 0), ([0, 1, 2], 1)])
def test_a_recording_is_judged_in_each_form(kept, status, tmp_path):
    np.savez("one.npz", **CALL, output=kept)
    np.savez_compressed(
        "many.npz", **{f"{n}/{k}": v for n in (0, 1) for k, v in (CALL | {"output": kept}).items()}
    )
    bare = {name: np.asarray(value).tolist() for name, value in CALL.items()} | {"output": kept}
    empty = {"boxes": [], "scores": [], "iou_threshold": 0.5, "output": []}
    (tmp_path / "bare.jsonl").write_text(f"{json.dumps(bare)}\r\n\r\n{json.dumps(empty)}", "utf-16")
    typed = json.dumps({"input": to_json(CALL), "output": kept}, indent=2)
    (tmp_path / "typed.json").write_text(typed, "utf-8-sig")
    for name in ("one.npz", "many.npz", "bare.jsonl", "typed.json"):
        found, result = result_of("audit", "nms", name)
        assert (found, result["runs"][0]["dtype"]) == (status, "float32")


def test_nested_outputs_and_arguments_that_were_not_recorded():
    arrays = {"boxes": BOXES[None], "scores": CALL["scores"][None, :, None]}
    kept = {"boxes": BOXES[::2], "scores": CALL["scores"][::2], "labels": [0, 0]}
    np.savez("head.npz", **arrays, **{f"output/0/{name}": part for name, part in kept.items()})
    fixed = {"score_threshold": 0.25, "iou_threshold": 0.5, "max_detections": 100}
    assert audit("head.npz", operation="postprocess", fixed=fixed).status == "pass"
    assert audit("head.npz", operation="postprocess", fixed=fixed | {"max_detections": 1}).findings
    with pytest.raises(UsageError, match="has no 'score_threshold'"):
        audit("head.npz", operation="postprocess")


def test_a_recorded_option_is_declared_by_itself(tmp_path):
    box, far = [0, 0, 10, 10], [50, 50, 60, 60]
    call = {
        "predictions": [{"boxes": [box], "scores": [0.9], "labels": [0]}],
        "targets": [{"boxes": [box, far], "labels": [0, 0], "iscrowd": [0, 1]}],
    }
    (tmp_path / "call.json").write_text(json.dumps(call | {"output": {"AP": 1.0}}))
    result = audit("call.json", operation="coco_eval")
    assert (result.status, result.settings["options"]) == ("pass", ["iscrowd"])


def test_one_convention_must_fit_every_recording(tmp_path):
    half = {"boxes": [[0, 0, 4, 4], [0, 0, 4, 2]], "scores": [0.9, 0.8], "iou_threshold": 0.55}
    for name, kept in (("keeps", [0, 1]), ("drops", [0])):
        (tmp_path / name).write_text(json.dumps(half | {"output": kept}))
        assert audit(name, operation="nms").status == "pass"
    assert audit("keeps", "drops", operation="nms").status == "fail"


def test_a_recording_without_outputs_is_no_pass_and_a_report_does_not_replace_it(tmp_path):
    np.savez("inputs.npz", **CALL)
    assert "No output is given" in result_of("audit", "nms", "inputs.npz")[1]["error"]
    assert detspec("audit", "nms", "inputs.npz", "--json", "inputs.npz").exit_code == 2
    assert len(read_recordings("inputs.npz", spec.operation("nms"))) == 1


def test_a_pickle_is_never_loaded():
    np.savez("objects.npz", **CALL, output=np.array([{"kept": 1}], object))
    with pytest.raises(UsageError, match="keys like output/0/boxes"):
        audit("objects.npz", operation="nms")


@pytest.mark.parametrize(("descr", "shape"), [([], (2**40,)), ("<f4", (2**28, 0))])
def test_an_array_that_is_huge_but_takes_no_bytes_is_refused(descr, shape):
    header = {"descr": descr, "shape": shape, "fortran_order": False}
    with zipfile.ZipFile("hollow.npz", "w") as archive, archive.open("boxes.npy", "w") as member:
        np.lib.format.write_array_header_1_0(member, header)
    with pytest.raises(UsageError, match=r"boxes\.npy has over"):
        audit("hollow.npz", operation="nms")


@pytest.mark.parametrize("key", ["format", "operation", "set/cases", "probe", "error"])
def test_an_array_where_a_word_belongs_is_refused(key):
    np.savez("call.npz", **CALL, output=[0, 2], **{key: [1, 0]})
    with pytest.raises(UsageError, match="cannot hold an array"):
        audit("call.npz", operation="nms")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"dtype": "object"}, "has the dtype 'object'"),
        ({"shape": [3]}, "but data of shape [2]"),
        ({"shape": [-2]}, "no list of sizes"),
        ({"shape": [0, 10**12], "data": []}, "has over"),
        ({"shape": [2**28, 0], "data": []}, "empty rows"),
        ({"data": [1, "2"]}, "not a number"),
        ({"data": [1, [2]]}, "not a number"),
        ({"data": [1, 2.5]}, "that uint8 cannot"),
        ({"data": [1, 256]}, "that uint8 cannot"),
        ({"dtype": "float16", "data": [1, 1e9]}, "that float16 cannot"),
    ],
)
def test_a_wrong_array_is_refused_by_name(changes, message):
    with pytest.raises(UsageError, match=r"^input\.boxes") as refusal:
        from_json({"boxes": {"dtype": "uint8", "shape": [2], "data": [1, 2]} | changes}, "input")
    assert message in str(refusal.value)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "float64", "bool", "int64"])
@pytest.mark.parametrize("shape", [(), (0, 4), (2, 0, 3), (2, 3)])
def test_from_json_gives_back_every_bit(dtype, shape):
    numbers = [0.1, -0.0, np.nan, np.inf, -np.inf, 1e-40] if "float" in dtype else [2**62 + 1, 0]
    array = np.resize(numbers, shape).astype(spec.core.dtypes.DTYPES[dtype].numpy)
    back = from_json(json.loads(json.dumps(to_json([{"a": array}]), allow_nan=False)))[0]["a"]
    assert (back.dtype, back.shape, back.tobytes()) == (array.dtype, shape, array.tobytes())
