"""The hooks of one pytest run, in the controller or in an xdist worker."""

import random
import sys
from pathlib import Path
from typing import Any, TypedDict

import pytest

from detspec.pytest_plugin.ledger import Ledger, RemoteLedger
from detspec.reports import FORMS, why_unwritable

DEFAULT_REGRESSIONS = "detspec-regressions.json"
_NIGHTLY_SHARDS = 8
_MOST_SHARDS = 4096


class Plan(TypedDict):
    """What the controller decides for all workers. None leaves it to each test."""

    seed: int | None
    examples: int | None
    seconds: float | None
    shards: int
    nightly: bool
    shared: bool
    """One search serves all workers."""
    baseline: list[Any]
    regressions: list[Any]
    """Both are JSON results, since a remote worker does not have the files."""


class Session:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._notes: list[str] = []
        self._given = getattr(config, "workerinput", {}).get("detspec")
        self.plan: Plan
        self.ledger: Ledger | RemoteLedger
        if self._given:
            self.plan, self.worker, channel = self._given
            self.ledger = RemoteLedger(channel)
            return
        self.worker, self.ledger = "", Ledger()
        self._reports = {form: path for form in FORMS if (path := self._path(form))}
        self._regressions = self._path("regressions") or config.rootpath / DEFAULT_REGRESSIONS
        self.plan = self._planned()

    def _option(self, name: str) -> Any:
        return self._config.getoption(f"--detspec-{name}")

    def _path(self, name: str) -> Path | None:
        """Absolute, since a test may change the working directory."""
        given = self._option(name)
        return self._config.invocation_params.dir / given if given else None

    def _planned(self) -> Plan:
        nightly, seed, baseline = (
            self._option("nightly"),
            self._option("seed"),
            self._path("baseline"),
        )
        for name in ("examples", "seconds", "shards"):
            if (count := self._option(name)) is not None and not 0 < count < float("inf"):
                raise pytest.UsageError(f"--detspec-{name} must be a positive number.")
        if (shards := self._option("shards") or (_NIGHTLY_SHARDS if nightly else 1)) > _MOST_SHARDS:
            raise pytest.UsageError(f"--detspec-shards can be at most {_MOST_SHARDS}.")
        files = [*self._reports.values(), *filter(None, [baseline]), self._regressions]
        if problem := why_unwritable(map(str, files)):
            raise pytest.UsageError(problem)
        return Plan(
            seed=random.SystemRandom().randrange(10**9) if nightly and seed is None else seed,
            examples=self._option("examples"),
            seconds=self._option("seconds"),
            shards=shards,
            nightly=nightly,
            # With `--dist each`, every worker is another environment to be checked.
            shared=self._config.getoption("dist", None) != "each",
            baseline=_read(baseline) if baseline else [],
            regressions=_read(self._regressions) if self._regressions.exists() else [],
        )

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        channel = node.gateway.newchannel()
        channel.setcallback(self.ledger.serve)
        node.workerinput["detspec"] = self.plan, node.gateway.id, channel

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        self.ledger.write_off(node.gateway.id)

    @pytest.hookimpl(tryfirst=True)
    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        if checks := sys.modules.get("detspec.checks"):
            for mark in metafunc.definition.iter_markers("parametrize"):
                if mark.args[1:] and isinstance(mark.args[1], checks.Checks):
                    mark.args[1].join(self, metafunc.definition.nodeid)

    def pytest_report_header(self) -> list[str]:
        return self._seed_notes()

    def _seed_notes(self) -> list[str]:
        repeat = f"detspec: nightly search. Repeat it with --detspec-seed={self.plan['seed']}"
        return [repeat] * self.plan["nightly"]

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        ledger = self.ledger
        if not isinstance(ledger, Ledger) or not (ledger.entries or self._reports):
            return
        if self._config.getoption("collectonly"):
            return
        from detspec.pytest_plugin.closing import close

        regressions = self._regressions if self.plan["nightly"] else None
        for note, failed in close(ledger, self._reports, regressions):
            self._notes.append(f"detspec: {note}")
            if failed:
                session.exitstatus = session.exitstatus or pytest.ExitCode.USAGE_ERROR

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        for note in (*self._notes, *self._seed_notes()):
            terminalreporter.write_line(note)


def _read(path: Path) -> list[Any]:
    from detspec.reports.text import printable
    from detspec.results import result_json
    from detspec.saved import read_results
    from detspec.spec.core.errors import UsageError

    try:
        return [result_json(result) for result in read_results(path).results]
    except UsageError as error:
        raise pytest.UsageError(printable(str(error))) from None
