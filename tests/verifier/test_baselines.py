"""Baselines and replay, through the command."""

import json

import pytest

from tests.verifier import mine
from tests.verifier.commands import MINE, SMALL, run, run_json


@pytest.fixture
def faults(monkeypatch):
    monkeypatch.setattr(mine, "FAULTS", set())
    return mine.FAULTS


@pytest.fixture
def file(tmp_path):
    return tmp_path / "baseline.json"


def verify(*words):
    status, document = run_json(
        "verify", "batched_nms", f"{MINE}:batched_nms", *SMALL, "--examples", 80, *words
    )
    return status, document["results"][0]


def accept(file, *words):
    status, result = verify("--baseline", file, "--update-baseline", "--reason", "later", *words)
    assert status == 0
    assert result["findings"]


@pytest.mark.parametrize(
    "fault", ["no clamp", pytest.param("threshold too low", marks=pytest.mark.power)]
)
def test_known_findings_pass_on_any_seed_until_they_are_fixed(faults, file, fault):
    faults.add(fault)
    accept(file)
    stored = file.read_bytes()
    for seed in (0, 1):
        status, result = verify("--baseline", file, "--seed", seed)
        assert (status, {finding["known"] for finding in result["findings"]}) == (0, {"later"})
    faults.clear()
    status, result = verify("--baseline", file)
    assert (status, result["findings"]) == (0, [])
    assert result["fixed"]
    assert file.read_bytes() == stored
    verify("--baseline", file, "--update-baseline")
    assert json.loads(file.read_text())["results"] == []


@pytest.mark.power
@pytest.mark.parametrize(
    ("known", "new"),
    [
        ("no clamp", "threshold too low"),
        ("one class", "no clamp"),
        ("threshold too low", "one class"),
        ("threshold too low", "drops weak boxes"),
        ("drops weak boxes", "no clamp"),
    ],
)
def test_a_known_finding_hides_no_new_cause_under_its_rule(faults, file, known, new):
    faults.add(known)
    accept(file)
    faults.add(new)
    status, result = verify("--baseline", file)
    assert status == 1
    rules = [{f["rule"] for f in result["findings"] if (f["known"] is None) == n} for n in (0, 1)]
    assert rules[0] & rules[1] == {"batched_nms.dropped-boxes-have-a-reason"}


def test_a_broken_declaration_can_be_known_too(faults, file):
    faults.add("at least")
    accept(file, "--like", "torchvision")
    assert verify("--baseline", file, "--like", "torchvision")[0] == 0
    faults.add("plus one")
    assert verify("--baseline", file, "--like", "torchvision")[0] == 1


def test_updating_keeps_reasons_and_other_subjects(faults, file):
    faults.add("no clamp")
    accept(file)
    run(
        "verify",
        "nms",
        f"{MINE}:nms",
        *SMALL,
        "--examples",
        30,
        "--baseline",
        file,
        "--update-baseline",
    )
    verify("--baseline", file, "--update-baseline", "--reason", "other")
    reasons = {
        entry["operation"]: {finding["known"] for finding in entry["findings"]}
        for entry in json.loads(file.read_text())["results"]
    }
    assert reasons == {"batched_nms": {"later"}, "nms": {"no reason given"}}


@pytest.mark.parametrize("content", [None, "", "[1]", '{"format": 2}'])
def test_a_bad_baseline_is_an_error_and_is_left_alone(faults, file, content):
    if content is not None:
        file.write_text(content)
    status, result = verify("--baseline", file, *["--update-baseline"] * (content is not None))
    assert status == 2
    assert file.name in result["error"]
    assert (file.read_text() if file.exists() else None) == content


def test_replay_fails_until_the_fault_is_fixed(faults, file):
    faults.update(["no clamp", "last of a tie"])
    run("verify", "nms", f"{MINE}:nms", *SMALL, "--examples", 30, "--json", file)
    saved = json.loads(file.read_text())["results"][0]["findings"]
    status, again = run_json("replay", file)
    assert status == 1
    assert [f["input"] for f in again["results"][0]["findings"]] == [f["input"] for f in saved]
    assert again["results"][0]["calls"] < 50
    assert run("replay", file, f"{MINE}:right").exit_code == 0
    faults.clear()
    status, again = run_json("replay", file)
    assert (status, len(again["results"][0]["fixed"])) == (0, len(saved))
