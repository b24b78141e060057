"""A Python subject that dies, hangs or eats memory, and what is left running afterwards."""

import ctypes
import functools
import json
import os
import re
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import psutil
import pytest

import detspec
from detspec.calling import Caller
from detspec.isolation import process, worker
from detspec.isolation.safety import keeps_no_state
from detspec.libraries import library
from detspec.subjects import as_subject
from detspec.supply import Supply
from detspec.targets import settings_of, subject_from
from tests.outside.support import result_of
from tests.support import run_script

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="forks are only used on Linux")

MINE = """
import ctypes, faulthandler, os, subprocess, sys, time
import numpy as np

def iou(a, b):
    sides = np.minimum(a[:, None, 2:], b[:, 2:]) - np.maximum(a[:, None, :2], b[:, :2])
    shared = np.prod(sides.clip(0), axis=-1)
    first, second = (np.prod(c[:, 2:] - c[:, :2], axis=-1) for c in (a, b))
    return shared / (first[:, None] + second - shared)

def function(a, b):
    if len(a) == 7 and not os.path.exists(__file__ + ".fixed"):
        MISBEHAVIOUR
    return iou(a, b) * (2 if len(a) == 6 else 1)
"""
CASES = [[np.tile([0.0, 0, 5, 7], (count, 1)), [[1, 1, 4, 9]]] for count in (7, 6)]


def mine(folder, misbehaviour):
    (folder / "mine.py").write_text(MINE.replace("MISBEHAVIOUR", misbehaviour))
    return f"{folder / 'mine.py'}:function"


def first_reply(function, operation="box_iou", **settings):
    subject = as_subject(operation, function, **settings)
    space = subject.spaces()[0]
    with Caller(subject) as call:
        return call(subject.record.case_from(CASES[0], space.dtype), space.dtype)


@pytest.fixture
def forking(monkeypatch):
    """Other tests leave threads behind, and a new interpreter after each death takes a second."""
    monkeypatch.setattr(worker, "fork_is_safe", lambda: True)


@pytest.fixture
def staged_clock(monkeypatch):
    """Time crawls, so that a busy machine causes no hang, and leaps at a subject's word."""
    leaps = []
    clock = SimpleNamespace(monotonic=lambda: time.monotonic() / 100 + 10**6 * len(leaps))
    monkeypatch.setattr(process, "time", clock)
    monkeypatch.setattr(
        process.Echo, "__call__", lambda _, printed: leaps.extend(re.findall(b"leap", printed))
    )


@pytest.mark.usefixtures("forking", "staged_clock")
@pytest.mark.parametrize(
    ("misbehaviour", "kind", "words"),
    [
        ("faulthandler.disable(); ctypes.string_at(0)", "crash", "SIGSEGV"),
        ("os._exit(0)", "crash", "Exit: status 0"),
        ("os.write(2, b'leap'); ctypes.PyDLL(None).pause()", "hang", "No answer"),
        ("held = np.empty(2**31, 'u1'); held[: 2**27] = 1; time.sleep(99)", "crash", "OutOfMemory"),
    ],
    ids=["segfault", "exit", "hang", "memory"],
)
def test_an_end_is_a_finding_and_the_other_checks_run(misbehaviour, kind, words, tmp_path):
    before = psutil.Process().children()
    lines = (json.dumps({"boxes1": a.tolist(), "boxes2": b}) for a, b in CASES)
    (tmp_path / "cases.jsonl").write_text("\n".join(lines))
    target, cases = mine(tmp_path, misbehaviour), tmp_path / "cases.jsonl"
    status, result = result_of("verify", "box_iou", target, "--cases", cases, "--memory=0.1")
    findings = {finding["kind"]: finding for finding in result["findings"]}
    assert (status, set(findings)) == (1, {kind, "violation"})
    assert words in findings[kind]["message"]
    assert findings[kind]["input"]["boxes1"]["shape"] == [7, 4]
    assert findings[kind]["input"]["boxes1"]["data"] != CASES[0][0].tolist()
    script = findings[kind]["script"]
    impatient = re.sub(r"(assert returns\(.*\)), \d+\)", r"\1, 0.01)", script)
    with pytest.raises(AssertionError, match=words):
        run_script(impatient if kind == "hang" else script)
    (tmp_path / "mine.py.fixed").touch()
    run_script(script)
    assert set(psutil.Process().children()) <= set(before)


@pytest.mark.usefixtures("forking")
def test_time_runs_out_by_the_real_clock_too():
    assert first_reply(lambda a, b: ctypes.PyDLL(None).pause(), isolate=True, timeout=0.01).hang


@pytest.mark.usefixtures("forking")
def test_what_a_function_prints_is_cut_short_and_stays_text(tmp_path, capsys):
    target = mine(tmp_path, "os.write(1, b'\\x1b[2J\\xff' * 10**5)")
    assert first_reply(target, isolate=True).answered
    printed = capsys.readouterr()
    assert not printed.out
    assert printed.err.startswith("\\x1b[2J")
    assert len(printed.err) < 20_000


# In a new interpreter, since other tests leave threads behind that rule a fork out.
FORKING = """
import ctypes, os, torch, detspec
from detspec.calling import Caller
from detspec.subjects import as_subject

def output(function, **settings):
    subject = as_subject("box_iou", function, **settings)
    dtype = subject.spaces()[0].dtype
    with Caller(subject) as call:
        reply = call(subject.record.case_from([[[0, 0, 1, 1]]] * 2, dtype), dtype)
    return reply.crash or reply.output.item()

assert output(lambda a, b: [[os.getpid()]]) not in (os.getpid(), None)
assert output(lambda a, b: [[os.getpid()]], isolate=False) == os.getpid()
assert output(lambda a, b: ctypes.string_at(0)).startswith("SIGSEGV")
seen = []
assert output(lambda a, b: seen.append(a) or [[0]]) == 0 and seen

ones = torch.ones(10**6)
total = (ones + 1).sum()
assert len(os.listdir("/proc/self/task")) > 1
assert output(lambda a, b: a[:, :1] + (ones + 1).sum(), arrays="torch", isolate=True) == total
"""


def test_the_api_forks_where_no_state_would_be_lost_and_also_after_torch_ran_threads():
    environment = os.environ | {"OMP_NUM_THREADS": "2", "DETSPEC_ISOLATE": ""}
    run = subprocess.run([sys.executable, "-c", FORKING], env=environment, capture_output=True)
    assert run.returncode == 0, run.stderr.decode()


_SEEN, _LIBRARY = {}, ctypes.CDLL(None)


def _remembering(a):
    _SEEN[len(a)] = a


def test_state_is_found_wherever_a_function_keeps_it():
    calls, items = 0, []

    def counting():
        nonlocal calls
        calls += 1

    def marking():
        marking.called = True

    stateful = (counting, marking, items.append, lambda a: _remembering(a), lambda s=items: s)
    assert not any(map(keeps_no_state, (*stateful, functools.partial(print, items))))
    assert keeps_no_state(lambda a: _LIBRARY.abs(np.where(a, 1, 2).sum()))


@pytest.mark.usefixtures("forking")
def test_a_librarys_subjects_share_one_process():
    def family():
        return set(psutil.Process().children(recursive=True))

    before, during = family(), []
    for built_in in library("pycocotools").subjects(isolate=True)[:2]:
        subject = subject_from(json.loads(json.dumps(settings_of(built_in))))
        assert subject.function is built_in.function
        space = subject.spaces()[0]
        with Caller(subject) as call:
            assert call(next(Supply(subject.record, space, 0).probes()), space.dtype).answered
            during.append(family() - before)
    worker.dismiss_idle()
    assert during[0] == during[1] != set()
    assert family() <= before


def test_a_function_that_needs_a_running_thread_gets_a_new_interpreter(tmp_path):
    (tmp_path / "pooled.py").write_text(
        "import os, concurrent.futures as futures\n"
        "pool = futures.ThreadPoolExecutor(1); pool.submit(int).result()\n"
        "def function(a, b): return pool.submit(lambda: a[:, :1] * 0 + os.getpid()).result()\n"
    )
    subject = as_subject("box_iou", f"{tmp_path}/pooled.py:function", isolate=True)
    try:
        assert first_reply(subject).output[0, 0] != os.getpid()
    finally:
        subject.origin[0].pool.shutdown()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(int).result()
        with pytest.raises(detspec.UsageError, match="cannot be isolated"):
            first_reply(lambda a, b: pool.submit(int), isolate=True)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_nothing_outlives_a_run_and_an_interrupted_one_keeps_its_findings(ending, tmp_path):
    # The shell ends at once, and leaves an orphan in a session of its own.
    orphan = "subprocess.run('sleep 999 & echo $! >id', shell=True, start_new_session=True)"
    target = mine(tmp_path, f"{orphan}; os.rename('id', 'ready'); time.sleep(999)")
    report = tmp_path / "result.json"
    np.savez(
        tmp_path / "cases.npz",
        **{
            f"{number}/{name}": np.float32(boxes)
            for number, case in enumerate(CASES[::-1])
            for name, boxes in zip(("boxes1", "boxes2"), case, strict=True)
        },
    )
    arguments = ["verify", "box_iou", target, "--cases", "cases.npz", "--json", report]
    # A job in the background of a script inherits a Ctrl-C that is ignored.
    listen = functools.partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    words = [sys.executable, "-m", "detspec", *arguments]
    with subprocess.Popen(words, cwd=tmp_path, preexec_fn=listen) as run:
        try:
            while not (tmp_path / "ready").exists():
                assert run.poll() is None
                time.sleep(0.02)
            family = psutil.Process(run.pid).children(recursive=True)
        finally:
            run.send_signal(ending)
    assert int((tmp_path / "ready").read_text()) in [member.pid for member in family]
    # After a kill, nobody waits for the keeper to finish.
    for _ in range(2000 if ending == signal.SIGKILL else 0):
        if not any(map(_is_alive, family)):
            break
        time.sleep(0.02)
    assert not any(map(_is_alive, family))
    if ending != signal.SIGKILL:
        (result,) = json.loads(Path(report).read_text())["results"]
        assert (run.returncode, result["status"]) == (2, "error")
        assert [finding["kind"] for finding in result["findings"]] == ["violation"]


def _is_alive(member):
    try:
        return member.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize("arrays", ["numpy", "torch"])
def test_strided_arrays_are_equal_and_a_reply_owns_its_output(arrays):
    buffer = np.zeros((7, 1), np.float32)

    def strides(a, b):
        assert (np.asarray(a) == CASES[0][0]).all()
        buffer[:] = np.asarray(a).flags.c_contiguous
        return buffer

    subject = as_subject("box_iou", strides, arrays=arrays)
    dtype = subject.spaces()[0].dtype
    case, call = subject.record.case_from(CASES[0], dtype), Caller(subject)
    replies = [call(case, dtype, strided=strided) for strided in (False, True)]
    assert [(reply.strided, reply.output[0, 0]) for reply in replies] == [(False, 1), (True, 0)]
