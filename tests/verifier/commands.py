"""Running the command on the functions of `mine`, with small budgets."""

import json

from click.testing import CliRunner

from detspec.cli import main

MINE = "tests.verifier.mine"
SMALL = ["--domain", "max_boxes=20", "--no-isolate"]


def run(*words):
    return CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)


def run_json(*words):
    """The exit status and the JSON result."""
    ran = run(*words, "--json", "-")
    return ran.exit_code, json.loads(ran.stdout)
