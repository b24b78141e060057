"""`parametrize_with_checks` and the plugin, in a user's own test suite."""

import json
import re
import subprocess
import sys
from xml.etree import ElementTree

import pytest

import detspec
import detspec.pytest_plugin.closing  # so that it outlives the runs that are made in this process
from detspec.pytest_plugin.ledger import Ledger

pytest_plugins = ["pytester"]

SUITE = """
import os
import pathlib
import numpy as np
import detspec

def overlap(a, b, least):
    if a.dtype == np.float16:
        raise TypeError("no halves")
    sides = np.minimum(a[:, None, 2:], b[:, 2:]) - np.maximum(a[:, None, :2], b[:, :2])
    shared = np.prod(sides.clip(least), axis=-1)
    areas = [np.prod(x[:, 2:] - x[:, :2], axis=-1) for x in (a, b)]
    return shared / (areas[0][:, None] + areas[1] - shared)

SMALL = {"max_boxes": 8}

@detspec.subject("box_iou", dtypes=["float32", "float16"], domain=SMALL)
def right(a, b):
    with open(pathlib.Path(__file__).with_name("calls"), "a") as calls:
        calls.write(".")
    return overlap(a, b, 0)

@detspec.subject("box_iou", domain=SMALL, conventions={"pixel_offset": 0})
def wrong(a, b):
    return overlap(a, b, -np.inf)

@detspec.parametrize_with_checks([right, wrong], examples=30)
def test_boxes(check):
    check()
"""
# Wrong only on a case that a search of one example is unlikely to build.
RARE = SUITE.replace("overlap(a, b, -np.inf)", "overlap(a, b, 0) + (len(a) == 1 and len(b) == 2)")


@pytest.fixture
def run(pytester, monkeypatch):
    """Runs pytest on a suite, and gives its outcome and its JSON result."""
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    pytester.makeini("[pytest]")

    def run(*flags, suite=SUITE):
        pytester.makepyfile(test_mine=suite)
        result = pytester.path / "result.json"
        result.unlink(missing_ok=True)
        plugins = ("-p", "detspec", "-p", "xdist", "-p", "no:cacheprovider")
        ran = pytester.runpytest_inprocess(
            *plugins, "-rfsx", "--detspec-json=result.json", *flags, no_reraise_ctrlc=True
        )
        return ran, json.loads(result.read_text()) if result.exists() else None

    return run


def verdicts(document):
    return [
        (
            result["status"],
            result["calls"],
            result["runs"],
            [f["input"] for f in result["findings"]],
        )
        for result in document["results"]
    ]


def test_each_rule_is_an_item_and_every_report_is_written(run, pytester):
    forms = (f"--detspec-{form}=report.{form}" for form in ("junit", "markdown", "html"))
    ran, document = run(*forms, "--detspec-seed=5", "--detspec-examples=12")
    rules = len(document["results"][0]["rules"])
    ran.assert_outcomes(failed=1, passed=2 * rules - 1, skipped=rules)
    assert "test_mine:wrong-float32-box_iou.is-intersection-over-union" in ran.stdout.str()
    assert "does not support float16: TypeError: no halves" in ran.stdout.str()
    assert document["seed"] == 5
    suites = ElementTree.parse(pytester.path / "report.junit").getroot()
    assert (suites.get("tests"), suites.get("failures")) == (str(3 * rules), "1")
    assert "test_mine:wrong" in (pytester.path / "report.markdown").read_text()
    assert "<svg" in (pytester.path / "report.html").read_text()
    assert verdicts(run("--detspec-seed=6", "--detspec-examples=12")[1]) != verdicts(document)


@pytest.mark.power
def test_a_seed_gives_the_same_findings_with_one_remote_worker_or_two_or_four(
    run, pytester, tmp_path
):
    flags = ("--detspec-shards=4", "--detspec-examples=60", "--detspec-seed=3")
    (tmp_path / "test_mine.py").write_text(SUITE.strip())
    (tmp_path / "tox.ini").write_text("[pytest]")
    command = [sys.executable, "-um", "execnet.script.socketserver", "127.0.0.1:0"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as server:
        try:
            port = re.search(r"(\d+)\)", server.stdout.readline())[1]
            worker = f"--tx=socket=127.0.0.1:{port}//chdir=../{tmp_path.name}"
            remote, first = run(*flags, "--dist=load", worker)
        finally:
            server.kill()
    calls = first["results"][0]["calls"]
    assert len((tmp_path / "calls").read_text()) == calls
    assert [len(result["findings"]) > 0 for result in first["results"]] == [False, True]
    for workers in ("2", "4"):
        (pytester.path / "calls").write_text("")
        ran, document = run(*flags, "-n", workers)
        assert verdicts(document) == verdicts(first)
        assert ran.parseoutcomes() == remote.parseoutcomes()
        assert len((pytester.path / "calls").read_text()) == calls, "a search was repeated"


def test_a_worker_that_dies_is_an_error_and_leaves_nobody_waiting(run):
    ran, document = run(
        "-n1", "-kwrong", suite=SUITE.replace("overlap(a, b, -np.inf)", "os._exit(1)")
    )
    assert ran.parseoutcomes()["failed"] == len(detspec.spec.operation("box_iou").all_rules)
    assert document["results"][0]["error"] == "A worker died during the search."


def test_workers_that_are_each_an_environment_share_no_search(run):
    suite = SUITE.replace("-np.inf", "0 if os.environ['PYTEST_XDIST_WORKER'] == 'gw0' else 1")
    _, document = run("-n2", "--dist=each", "-kwrong", "--detspec-examples=1", suite=suite)
    assert [result["status"] for result in document["results"]] == ["pass", "fail"]


def test_ctrl_c_stops_the_run_and_keeps_the_reports(run):
    suite = SUITE.replace('raise TypeError("no halves")', "raise KeyboardInterrupt")
    ran, document = run("--detspec-examples=1", suite=suite)
    assert ran.ret == pytest.ExitCode.INTERRUPTED
    (result,) = document["results"]
    assert result["error"].startswith("Interrupted")
    assert result["runs"][0]["cases"] > 0


def test_a_run_without_checks_does_not_report_a_pass(run):
    assert run(suite="import absent")[1]["status"] == "error"


def test_the_ledger_hands_out_each_shard_once():
    ledger, key = Ledger(), ("nms", "mine")
    assert [ledger.claim(key, 0, 2, worker) for worker in "aba"] == [0, 1, None]
    ledger.finish(key, 1, {"calls": 1})
    ledger.write_off("b")
    assert ledger.ends(key) is None
    ledger.finish(key, 0, {"calls": 0})
    assert ledger.ends(key) == [{"calls": 0}, {"calls": 1}]


def test_a_nightly_counterexample_fails_ordinary_runs_until_it_is_fixed(run, pytester):
    short, kept = ("-kwrong", "--detspec-examples=1"), pytester.path / "detspec-regressions.json"
    assert run(*short, suite=RARE)[0].ret == 0
    nightly = ("-kwrong", "--detspec-nightly", "--detspec-shards=1", "--detspec-seed=1")
    ran, document = run(*nightly, suite=RARE)
    assert document["results"][0]["runs"][0]["cases"] >= 20 * 30
    assert "detspec: kept 1 counterexample in" in ran.stdout.str()
    saved = kept.read_text()
    assert json.loads(saved)["format"] == 1

    ran, document = run(*short, suite=RARE)
    assert (ran.parseoutcomes()["failed"], document["status"]) == (1, "fail")
    ran, document = run(*short, suite=RARE.replace("len(b) == 2", "False"))
    assert (ran.ret, document["results"][0]["fixed"]) == (0, [])
    assert kept.read_text() == saved


def test_a_nightly_run_draws_a_seed_and_prints_it(run):
    seeds = set()
    for _ in range(2):
        ran, document = run(
            "-q", "-kright", "--detspec-nightly", "--detspec-examples=8", "--detspec-shards=1"
        )
        assert re.findall(r"--detspec-seed=(\d+)", ran.stdout.str()) == [str(document["seed"])]
        seeds.add(document["seed"])
    assert len(seeds) == 2


def test_a_known_finding_is_an_expected_failure_and_a_fixed_one_is_flagged(run, pytester):
    _, document = run("-kwrong")
    for finding in document["results"][0]["findings"]:
        finding["known"] = "ticket 7"
    (pytester.path / "known.json").write_text(json.dumps(document))
    ran, document = run("-kwrong", "--detspec-baseline=known.json")
    assert (ran.ret, ran.parseoutcomes()["xfailed"], document["status"]) == (0, 1, "pass")
    assert "known: ticket 7" in ran.stdout.str()
    ran, _ = run("-kwrong", "--detspec-baseline=known.json", suite=SUITE.replace("-np.inf", "0"))
    assert ran.ret == 0
    assert "fixed: box_iou.is-intersection-over-union of test_mine:wrong" in ran.stdout.str()


@pytest.mark.parametrize(
    ("flag", "cause"),
    [
        ("--detspec-shards=0", "must be a positive number"),
        ("--detspec-seconds=nan", "must be a positive number"),
        ("--detspec-shards=99999", "at most 4096"),
        ("--detspec-html=absent/page.html", "no such folder"),
        ("--detspec-baseline=absent.json", "No such file"),
        ("--detspec-baseline=result.json", "named twice"),
        ("--detspec-regressions=tox.ini", "it is not JSON"),
    ],
)
def test_a_bad_option_stops_the_run_at_once(run, flag, cause):
    ran, document = run(flag)
    assert (ran.ret, document) == (pytest.ExitCode.USAGE_ERROR, None)
    assert cause in ran.stderr.str()


def test_an_unrelated_project_gets_no_heavy_import_and_no_changed_setting(pytester, monkeypatch):
    pytester.makepyfile(
        """
        import json, os, sys

        def test_state(pytestconfig):
            options = vars(pytestconfig.option)
            options = {k: str(v) for k, v in options.items() if "detspec" not in k}
            state = [options | {"plugins": 0}, dict(os.environ), pytestconfig.getini("markers")]
            with open("state.json", "w") as file:
                json.dump([state, [name.partition(".")[0] for name in sys.modules]], file)
        """
    )
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    seen = []
    for flags in ((), ("-p", "detspec")):
        assert pytester.run(sys.executable, "-m", "pytest", *flags).ret == 0
        seen.append(json.loads((pytester.path / "state.json").read_text()))
    (before, plain), (after, loaded) = seen
    assert after == before
    assert set(loaded) - set(plain) - sys.stdlib_module_names == {"detspec"}
    assert loaded.count("detspec") <= 5


def test_a_subject_that_cannot_be_called_fails_every_check():
    broken = detspec.subject("nms")(lambda boxes: [])
    for check in detspec.parametrize_with_checks([broken]).args[1]:
        with pytest.raises(pytest.fail.Exception, match="cannot be called as nms"):
            check()


@pytest.mark.parametrize("subjects", [[], [len]])
def test_nothing_to_check_is_an_error(subjects):
    with pytest.raises(detspec.UsageError):
        detspec.parametrize_with_checks(subjects)
