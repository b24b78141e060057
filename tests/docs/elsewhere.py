"""The manual's commands that are too dear to run as they stand, and what is done instead.

They install something, run the test suite or measure for minutes. A command that no line here
matches is run.
"""

import contextlib
import io
import re
import runpy
import shlex
import tomllib
from unittest import mock

import pytest

from tests.docs.manual import ROOT, is_placeholder

_PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())


def held_by(path, text):
    """The file at `path` does the same, where it has `text`."""

    def check(command):
        assert text in (ROOT / path).read_text(), f"{path} no longer has {text!r}"

    return check


def _the_same_line_is_in_ci(command):
    held_by(".ci/run", command.replace("pytest ", "pytest -q "))(command)


def _installs_as_ci_does(command):
    """CI builds and installs the wheel, as pip does for a git URL. Here the extras must exist."""
    held_by(".ci/run", "install --quiet --no-compile .\n")(command)
    for extras in re.findall(r"\[(.*)\]", command):
        assert set(extras.split(",")) <= set(_PROJECT["project"]["optional-dependencies"])


def _knows_its_words(command):
    """The program is started with --help, which it must reach, and which must list the options.

    test_examples.py also runs the benchmarks on a tiny selection.
    """
    _, program, *words = (word for word in shlex.split(command) if not is_placeholder(word))
    module = words.pop(0) if program == "-m" else program.removesuffix(".py").replace("/", ".")
    with (
        mock.patch("sys.argv", [module, *words, "--help"]),
        contextlib.redirect_stdout(io.StringIO()) as usage,
        pytest.raises(SystemExit) as stop,
    ):
        runpy.run_module(module, run_name="__main__")
    assert not stop.value.code
    assert {word for word in words if word.startswith("--")} <= set(usage.getvalue().split())


ELSEWHERE = {
    r"python3 -m venv \S+": held_by(".ci/run", "python3 -m venv"),
    r'pip install (-e )?"?(\.|detspec)\S*( @ git\S+)?': _installs_as_ci_does,
    r"pip wheel --no-deps \. --wheel-dir dist": _installs_as_ci_does,
    r"npm install --no-package-lock --prefix examples/node": held_by(".ci/run", "npm install"),
    r"c\+\+ -std=c\+\+17 examples/cpp/nms.cpp -o nms": held_by(
        "tests/toolchains.py", '"c++", "-std=c++17"'
    ),
    r"\.ci/run": held_by(".github/workflows/ci.yml", "run: .ci/run\n"),
    r"pytest -n auto": held_by(".ci/run", "\npytest -n auto\n"),
    r"pytest -n auto -m (power|libraries)": held_by(".ci/run", '-m "power or libraries"'),
    r"pytest -m toolchain": held_by(".ci/run", "DETSPEC_REQUIRE_TOOLCHAINS=1"),
    r"(TRITON_INTERPRET=1 )?pytest -m triton \S+": _the_same_line_is_in_ci,
    r"python docs/generate.py": held_by("tests/test_docs.py", "generated = pages()"),
    r"python -m tests.judges.recorded": held_by("tests/judges/recorded.py", "def record_anew"),
    r"python -m docs.conformance .*": held_by("tests/libraries/test_conformance.py", "conformance"),
    r"python (-m )?benchmarks.*": _knows_its_words,
    # No test runs these three: they fetch what CI does not have, or what only a reader has.
    r"pytest -m download": held_by("tests/libraries/test_real_detr.py", "mark.download"),
    r"pip install --no-deps lsnms": held_by("benchmarks/nms.py", "lsnms"),
    r"pip install -r requirements.txt": held_by("docs/installing.md", "requirements.txt"),
}


def stand_in_for(command):
    return next((check for key, check in ELSEWHERE.items() if re.fullmatch(key, command)), None)
