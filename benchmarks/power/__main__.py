"""python -m benchmarks.power MEASUREMENT [PATTERN ...]

A pattern such as 'roi_*' chooses planted functions, operations or reports by name.
"""

import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

os.environ.setdefault("OMP_NUM_THREADS", "1")  # before torch loads: the workers fill the cores
os.environ["DETSPEC_ISOLATE"] = "0"  # so that a worker's CPU time includes its subject's

import click

from benchmarks.power import alarms, baseline, cost, faults, releases
from benchmarks.power.running import Plan
from detspec.libraries import stay_offline

main = click.Group(help=__doc__)


def _add(measure: Callable[..., None], seeds: int = 1, *own: click.Option) -> None:
    def run(only: tuple[str, ...], seeds: int, jobs: int, **rest: Any) -> None:
        stay_offline()
        measure(Plan(only, seeds, jobs), **rest)

    shared = [
        click.Argument(["only"], nargs=-1),
        click.Option(["--seeds"], type=click.IntRange(1), default=seeds, show_default=True),
        click.Option(["--jobs"], type=click.IntRange(1), default=os.cpu_count(), show_default=True),
    ]
    name, text = measure.__name__, measure.__doc__
    main.add_command(click.Command(name, callback=run, params=[*shared, *own], help=text))


def _path(name: str, default: str, text: str) -> click.Option:
    place = Path(tempfile.gettempdir(), default)
    return click.Option([name], type=click.Path(path_type=Path), default=place, help=text)


_add(faults.detection, 5)
_add(faults.shrinking, 5)
_add(
    alarms.alarms,
    1,
    _path("--journal", "detspec-alarms.jsonl", "Finished searches. Delete it to start afresh."),
    click.Option(["--decided"], default=5000, help="Decided cases for each operation and dtype."),
    click.Option(["--total"], default=1_000_000, help="Cases in all."),
)
_add(cost.cost)
_add(baseline.baseline)
_add(baseline.throughput)
_add(releases.releases, 5, _path("--folder", "detspec-releases", "Where releases are installed."))

if __name__ == "__main__":
    main()
