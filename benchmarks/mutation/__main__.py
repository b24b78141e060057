"""python -m benchmarks.mutation [PATTERN ...]

Makes small changes to the reference and the judges, one at a time, and lists those that no test
notices. A pattern such as 'spec.masks.*' chooses mutants by name.
"""

import hashlib
import os
import tempfile
import tomllib
from collections import Counter
from fnmatch import fnmatchcase
from pathlib import Path

os.environ["OMP_NUM_THREADS"] = "1"  # before torch loads: a fork inherits no threads

import click
import pytest

from benchmarks.mutation import scope
from benchmarks.mutation.mutants import Mutant, mutants_of
from benchmarks.mutation.patching import Loaded
from benchmarks.mutation.running import Campaign, outcomes_in
from detspec import spec

_HERE = Path(__file__).parent
_TESTS = [
    f"tests/{folder}" for folder in (*spec.families(), "judges", "reference", "reported", "spec")
]
# Leaving tests out can only lower the score.
_SLOW = ("test_planted", "mistake_is_named", "test_implementations", "_kernels", "large_cases")
_PYTEST = [
    *("-m", "not libraries and not toolchain and not download"),
    *("-k", f"not ({' or '.join(_SLOW)})"),
    *("-qq", "--hypothesis-seed=0", "-pno:cacheprovider", "--capture=sys", "--disable-warnings"),
]


@click.command(help=__doc__)
@click.argument("patterns", nargs=-1)
@click.option("--sample", type=click.IntRange(0), help="Try so many of each group, not all.")
@click.option("--seed", default=0, show_default=True, help="Draws the sample.")
@click.option("--seconds", default=4.0, show_default=True, help="CPU time for one mutant.")
@click.option("--tests", multiple=True, default=_TESTS, help="Only these; repeatable.")
@click.option(
    "--folder",
    type=click.Path(file_okay=False, path_type=Path),
    default=Path(tempfile.gettempdir(), "detspec-mutation"),
    help="What has been tried is kept here. Delete outcomes.jsonl to try it again.",
)
def main(
    patterns: tuple[str, ...],
    sample: int | None,
    seed: int,
    seconds: float,
    tests: tuple[str, ...],
    folder: Path,
) -> None:
    def lot(mutant: Mutant) -> bytes:
        return hashlib.sha256(f"{seed} {mutant.name}".encode()).digest()

    groups = {
        "reference": list(mutants_of(scope.reference_code())),
        "judges": list(mutants_of(scope.judging_code())),
    }
    modules = {mutant.module for group in groups.values() for mutant in group}
    drawn = {
        title: sorted((one for one in group if _matches(one, patterns)), key=lot)[:sample]
        for title, group in groups.items()
    }
    folder.mkdir(parents=True, exist_ok=True)
    equivalents = _equivalents()
    for name in sorted(equivalents - {one.name for group in groups.values() for one in group}):
        click.echo(f"equivalent.toml lists a mutant that is gone: {name}")
    tried = (one for group in drawn.values() for one in group if one.name not in equivalents)
    mutants = sorted(tried, key=lot)
    campaign = Campaign(mutants, lambda: Loaded(modules), folder, seconds)
    if status := pytest.main([*tests, *_PYTEST], plugins=[campaign]):
        raise SystemExit(status)
    outcomes = {name: entry["outcome"] for name, entry in outcomes_in(folder).read().items()}
    for title, group in drawn.items():
        _report(f"{title}: {len(group)} of {len(groups[title])} mutants", group, outcomes)


def _matches(mutant: Mutant, patterns: tuple[str, ...]) -> bool:
    return not patterns or any(fnmatchcase(mutant.name, pattern) for pattern in patterns)


def _equivalents() -> set[str]:
    kinds = tomllib.loads((_HERE / "equivalent.toml").read_text("utf-8"))["kinds"]
    return {name for kind in kinds for name in kind["mutants"]}


def _report(title: str, mutants: list[Mutant], outcomes: dict[str, str]) -> None:
    """Only a failing test kills: a mutant that uses up its time counts as a survivor."""
    equivalents, counts = _equivalents(), Counter[str]()
    for name in sorted(mutant.name for mutant in mutants):
        outcome = "equivalent" if name in equivalents else outcomes[name]
        counts[outcome] += 1
        if outcome not in ("killed", "equivalent"):
            click.echo(f"{outcome:9} {name}")
    if changing := counts.total() - counts["equivalent"]:
        share = f"{counts['killed'] / changing:.1%} of those that change behaviour are killed"
        click.echo(f"{title}, {dict(counts)}: {share}\n")


if __name__ == "__main__":
    main()
