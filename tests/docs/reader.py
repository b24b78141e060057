"""Does what a page of the manual says, in the current folder."""

import json
import re
import shlex
import subprocess
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import detspec
from detspec.cli import main
from detspec.encoding import from_json
from tests.docs.elsewhere import stand_in_for
from tests.docs.manual import commands_in, is_generated, is_placeholder, shows


class Reader:
    """There is a method for each language. A page's examples share their files and names."""

    def __init__(self, page):
        self._scope = {"__name__": "example"}
        if is_generated(page):
            self._scope |= {"np": np, "detspec": detspec}
        self._has_own_tests = False

    def follow(self, example):
        assert hasattr(self, example.language), f"nothing checks a ```{example.language} block here"
        output = getattr(self, example.language)(example.text)
        assert not example.output or shows(example.output, output), f"it prints:\n{output}"

    def console(self, text):
        return "".join(self._run(command, status) for command, status in commands_in(text))

    def inline(self, text):
        """A subcommand alone, or one with placeholders, is only checked for its names."""
        program, *words = shlex.split(text)
        if program == "detspec" and (len(words) == 1 or any(map(is_placeholder, words))):
            usage = self._run(f"detspec {words[0]} --help", 0)
            assert all(f" {word} " in usage for word in words[1:] if word.startswith("--"))
        else:
            self.console(text)

    def python(self, text):
        """A block that defines a test is saved too, for the page's pytest commands."""
        exec(text, self._scope)
        for name in re.findall(r"^def (test_\w+)", text, re.MULTILINE):
            if "parametrize_with_checks" in text:
                Path(f"{name}.py").write_text(text)
                self._has_own_tests = True
                self._run("pytest", 0)
            else:
                self._scope[name]()

    def toml(self, text):
        """The settings reach the command."""
        project = Path("pyproject.toml")
        before = project.read_text()
        project.write_text(f"{text}isolate = false\n")
        self._run("detspec verify nms torchvision.ops:nms", 0)
        project.write_text(before)

    def yaml(self, text):
        """A workflow's steps are run. test_workflows.py lints the rest."""
        steps = "\n".join(re.findall(r"run: (.*)", text))
        self.console(steps.replace("$GITHUB_STEP_SUMMARY", "summary.md"))

    def json(self, text):
        """A request, and a right answer to it."""
        request, answer = map(json.loads, text.splitlines())
        assert answer["id"] == request["id"]
        detspec.assert_correct(request["operation"], from_json(request["input"]), answer["output"])

    def _run(self, command, status):
        program, *words = shlex.split(command)
        if program == "pytest" and self._has_own_tests:
            # tests/reports runs the plugin with real workers. Here -n auto gives none.
            ended, output = pytest.main([*words, "--import-mode=importlib"]), ""
        elif check := stand_in_for(command):
            check(command)
            return ""
        elif program == "detspec":
            ran = CliRunner().invoke(main, words, catch_exceptions=False)
            ended, output = ran.exit_code, ran.output
        else:
            assert program.startswith("./"), f"tests/docs/elsewhere.py has no line for: {command}"
            ran = subprocess.run(command, shell=True, capture_output=True, text=True)
            ended, output = ran.returncode, ran.stdout + ran.stderr
        assert ended == status, f"{command}\n{output}"
        return output
