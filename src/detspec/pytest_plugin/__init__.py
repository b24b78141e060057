"""The pytest plugin. Every project's test run loads it, so it imports nothing heavy."""

import pytest

from detspec.pytest_plugin.session import DEFAULT_REGRESSIONS, Session
from detspec.reports import FORMS


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("detspec", "checks made by detspec.parametrize_with_checks")

    def add(name: str, metavar: str, kind: type, meaning: str) -> None:
        group.addoption(f"--detspec-{name}", metavar=metavar, type=kind, help=meaning)

    add("seed", "N", int, "The seed of every search.")
    add("examples", "N", int, "Small cases for each subject and dtype, over all shards.")
    add("seconds", "N", float, "Search each subject and dtype this long instead, over all shards.")
    add("shards", "N", int, "Split each search into this many, which xdist workers share.")
    add("baseline", "FILE", str, "Findings that are known. They are expected failures.")
    group.addoption(
        "--detspec-nightly",
        action="store_true",
        help="Search longer with a fresh seed, and keep the counterexamples as regressions.",
    )
    add("regressions", "FILE", str, f"Where those are kept. Default: {DEFAULT_REGRESSIONS}.")
    for form, content in FORMS.items():
        add(form, "FILE", str, f"Write {content} here.")


def pytest_configure(config: pytest.Config) -> None:
    config.pluginmanager.register(Session(config), "detspec-session")
