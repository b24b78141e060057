"""Runs tests against mutants, each in a fork of one warm pytest session."""

import gc
import hashlib
import inspect
import json
import os
import resource
import signal
import sys
import time
import traceback
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, wraps
from pathlib import Path
from typing import Any, NoReturn

import psutil
import pytest
from _pytest.runner import runtestprotocol
from hypothesis.errors import HypothesisException

from benchmarks.mutation.mutants import Mutant
from benchmarks.mutation.patching import Loaded

_MORE_MEMORY = 4 * 2**30


@dataclass(frozen=True)
class Journal:
    """One JSON object a line, so that a run can stop anywhere and go on."""

    path: Path

    def read(self) -> dict[str, dict[str, Any]]:
        lines = self.path.read_text("utf-8").splitlines() if self.path.exists() else []
        return {entry["name"]: entry for entry in map(json.loads, lines)}

    def add(self, name: str, **entry: Any) -> None:
        with self.path.open("a", encoding="utf-8") as file:
            print(json.dumps({"name": name, **entry}), file=file)


class Campaign:
    """A pytest plugin that takes the place of the test loop."""

    def __init__(
        self, mutants: Sequence[Mutant], loaded: Callable[[], Loaded], folder: Path, seconds: float
    ) -> None:
        self._mutants, self._load, self._seconds = mutants, loaded, seconds
        self._reach, self._outcomes = Journal(folder / "reach.jsonl"), outcomes_in(folder)
        self._on_failure: Callable[[], None] = lambda: None

    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        if session.testsfailed:
            raise session.Interrupted("The tests could not be collected.")
        self._tests = {item.nodeid: item for item in session.items}
        self._loaded = self._load()
        _in_a_fork(self._measure_reach)
        reach = {name: entry for name, entry in self._reach.read().items() if name in self._tests}
        self._usable = {name: one for name, one in reach.items() if one["passed"] and one["places"]}
        self._reaching = defaultdict(set)
        for name, entry in self._usable.items():
            for place in entry["places"]:
                self._reaching[place].add(name)
        self._warm_up()
        self._try_each()
        return True

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> None:
        if call.excinfo and not call.excinfo.errisinstance(pytest.skip.Exception):
            self._on_failure()

    def _passes(self, name: str) -> bool:
        return all(report.passed for report in runtestprotocol(self._tests[name], log=False))

    def _measure_reach(self) -> None:
        """Notes the cost and the places of each test that is new, or whose file has changed."""
        known, places = self._reach.read(), self._loaded.trace()
        for name, item in self._tests.items():
            version = hashlib.sha256(item.path.read_bytes()).hexdigest()
            if known.get(name, {}).get("version") != version:
                self._loaded.forget()
                places.clear()
                start, passed = time.process_time(), self._passes(name)
                cost = time.process_time() - start
                self._reach.add(name, version=version, passed=passed, cost=cost, places=[*places])

    def _warm_up(self) -> None:
        """One test of each file loads its libraries and kernels, which the forks then share."""
        by_falling_cost = sorted(self._usable, key=lambda name: -self._usable[name]["cost"])
        for name in {self._tests[name].path: name for name in by_falling_cost}.values():
            self._passes(name)
        gc.freeze()

    def _try_each(self) -> None:
        done = self._outcomes.read()
        for mutant in self._mutants:
            if mutant.name not in done:
                if _in_a_fork(partial(self._try, mutant, self._likeliest_first(mutant, done))):
                    # The mutant did not install, or its process died. Neither is a kill.
                    self._outcomes.add(mutant.name, outcome="broken", killer="")
                done = self._outcomes.read()

    def _likeliest_first(self, mutant: Mutant, done: dict[str, dict[str, Any]]) -> list[str]:
        """The tests that reach the mutant: those that are cheap, unlike and have killed before."""
        places = (place for place in self._reaching if place.startswith(mutant.place))
        tests = {name for place in places for name in self._reaching[place]}
        owner = mutant.name.partition(":")[0]
        nearby = Counter(one["killer"] for name, one in done.items() if name.startswith(owner))
        anywhere = Counter(_function_of(one["killer"]) for one in done.values())
        price: dict[str, float] = {}
        alike: Counter[str] = Counter()
        for cost, name in sorted((self._usable[name]["cost"], name) for name in tests):
            function = _function_of(name)
            alike[function] += 1
            promise = (1 + 10 * nearby[name]) * ((1 + anywhere[function]) / alike[function]) ** 0.5
            price[name] = (cost + 0.01) / promise
        return sorted(price, key=price.__getitem__)

    def _try(self, mutant: Mutant, tests: list[str]) -> None:
        def end(outcome: str, killer: str = "") -> NoReturn:
            self._outcomes.add(
                mutant.name, outcome=outcome, killer=killer, cost=time.process_time()
            )
            os._exit(0)

        memory = psutil.Process().memory_info().vms + _MORE_MEMORY
        resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
        signal.signal(signal.SIGPROF, lambda *_: end("capped"))
        signal.setitimer(signal.ITIMER_PROF, self._seconds)
        self._loaded.mutate(mutant)
        for name in tests:
            self._on_failure = partial(end, "killed", name)
            _skip_shrinking(self._tests[name], self._on_failure)
            self._passes(name)
        end("survived" if tests else "unreached")


def _function_of(test: str) -> str:
    return test.partition("[")[0]


def outcomes_in(folder: Path) -> Journal:
    return Journal(folder / "outcomes.jsonl")


def _skip_shrinking(item: Any, on_failure: Callable[[], None]) -> None:
    if handle := getattr(item.obj, "hypothesis", None):
        test = inspect.unwrap(handle.inner_test)

        @wraps(test)
        def once(*arguments: Any, **keywords: Any) -> None:
            try:
                test(*arguments, **keywords)
            except HypothesisException:
                raise
            except Exception:
                on_failure()

        handle.inner_test = once


def _in_a_fork(work: Callable[[], None]) -> int:
    """Returns the child's status, which is 0 if `work` returned."""
    if child := os.fork():
        return os.waitpid(child, 0)[1]
    try:
        work()
        os._exit(0)
    finally:
        traceback.print_exc(file=sys.__stderr__)
        os._exit(1)
