"""Faults that real libraries shipped, searched for in the releases that had them.

Each release is installed without dependencies into a folder of its own, and is imported only by
a process of its own. A find counts only if its standalone test also passes on a fixed release.
"""

import itertools
import multiprocessing
import os
import subprocess
import sys
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from importlib import import_module
from importlib.machinery import FileFinder
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

from benchmarks.power.reports import NO_OPERATION, REPORTS, Report
from benchmarks.power.running import Plan, print_list, print_table, share
from detspec.search import Budget
from detspec.verification import verify_subject
from tests.support import run_script

_EXAMPLES = 200  # the start of the default search


def _installed(release: str, folder: Path) -> Path:
    target = folder / release
    if not target.exists():
        # Only a release's Python code is used, so a wheel for an older interpreter serves.
        wheel = ["--only-binary=:all:", "--python-version=3.12"]
        options = ["--quiet", "--no-deps", *wheel, "--target", str(target)]
        command = [sys.executable, "-m", "pip", "install", *options, *release.split()]
        subprocess.run(command, check=True)
    return target


def _enter(place: Path | None, bare: Sequence[str]) -> None:
    warnings.simplefilter("ignore")
    sys.stdout = sys.stderr  # libraries print, and the table must stay whole
    if place:
        sys.path.insert(0, str(place))
        os.environ["YOLO_CONFIG_DIR"] = str(place)  # ultralytics writes its settings on import
        # MONAI 0.9 loads its modules with this, which Python 3.12 removed.
        FileFinder.find_module = lambda *_: SimpleNamespace(load_module=import_module)
        for name in bare:
            empty = sys.modules[name] = ModuleType(name)
            empty.__path__ = [str(place.joinpath(*name.split(".")))]


def _under(
    release: str, bare: Sequence[str], folder: Path, work: Callable[..., Any], *arguments: Any
) -> Any:
    """`work` in a new process, which imports `release` in place of the installed one."""
    place = _installed(release, folder) if release else None
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _enter, (place, bare)) as one:
        return one.submit(work, *arguments).result()


def _passing(scripts: Sequence[str]) -> list[bool]:
    def passes(script: str) -> bool:
        try:
            run_script(script)
        except Exception:
            return False
        return True

    return [*map(passes, scripts)]


def _search(index: int, seed: int) -> tuple[str, dict[str, str]]:
    """What to say if no finding counts, and each finding that is the reported one by its test."""
    report = REPORTS[index]
    result = verify_subject(report.subject(), Budget(seed, _EXAMPLES))
    if report.convention and report.convention.items() <= result.conventions.items():
        named = ", ".join(f"{axis}={value}" for axis, value in report.convention.items())
        return f"named: `{named}`", {}
    findings = [finding for finding in result.findings if report.shows(finding)]
    passing = _passing([finding.script for finding in findings])
    failing = {
        finding.script: f"found: {finding.kind} of `{finding.rule}`"
        for finding, passes in zip(findings, passing, strict=True)
        if not passes
    }
    seen = ", ".join(f"{one.kind} of {one.rule}" for one in result.findings)
    return f"MISSED ({result.error or seen or result.conventions})", failing


def _searches(index: int, seeds: int) -> list[tuple[str, dict[str, str]]]:
    return [_search(index, seed) for seed in range(seeds)]


def _outcomes(report: Report, seeds: int, folder: Path) -> list[str]:
    """One for each seed. The seeds share a process, since imports take most of the time."""
    searches = _under(report.faulty, report.bare, folder, _searches, REPORTS.index(report), seeds)
    scripts = [*{script for _, failing in searches for script in failing}]
    if scripts and report.fixed is not None:
        passing = _under(report.fixed, report.bare, folder, _passing, scripts)
        scripts = [*itertools.compress(scripts, passing)]
    return [
        next((words for script, words in failing.items() if script in scripts), otherwise)
        for otherwise, failing in searches
    ]


def releases(plan: Plan, folder: Path) -> None:
    """Faults of real releases. It installs them from PyPI, and needs the `libraries` extra."""
    reports = plan.chosen(REPORTS)
    for release in filter(None, {one for r in reports for one in (r.faulty, r.fixed)}):
        _installed(release, folder)
    fixes, outcomes = {None: "none", "": "installed"}, []

    def row(report: Report) -> list[object]:
        outcomes.extend(own := _outcomes(report, plan.seeds, folder))
        versions = report.faulty or "installed", fixes.get(report.fixed, report.fixed)
        told = "; ".join(f"{count} x {outcome}" for outcome, count in Counter(own).items())
        return [report.link, report.operation, *versions, told]

    with ThreadPoolExecutor(plan.jobs) as threads:
        header = ["Fault", "Operation", "Release", "Fixed in", "Outcomes"]
        print_table(header, threads.map(row, reports))
    caught = sum(not outcome.startswith("MISSED") for outcome in outcomes)
    print(f"Found or named: {share(caught, len(outcomes))}.\n")
    print_list("Reports that fit no operation", (f"[{text}]({url})" for text, url in NO_OPERATION))
