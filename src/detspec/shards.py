"""A long search as several short ones, and their results as one.

Neither step depends on who ran which shard, so any number of workers gives the same result.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from detspec import spec
from detspec.encoding import arrays_in
from detspec.results import Convention, Finding, Result, Run
from detspec.search import Budget
from detspec.spec.core.axes import Axis, Value


def shard_of(budget: Budget, shard: int, shards: int) -> Budget:
    """The only shard of one is `budget` itself."""
    return replace(
        budget,
        seed=budget.seed + shard,
        examples=-(-budget.examples // shards),
        seconds=budget.seconds and budget.seconds / shards,
    )


def merged(shards: Sequence[Result]) -> Result:
    """The results of one subject's shards, in their order."""
    if len(shards) == 1:
        return shards[0]
    first = next((shard for shard in shards if shard.runs), shards[0])
    axes = {axis.name: axis for axis in spec.operation(first.operation).axes}
    by_dtype: dict[str, list[Run]] = {}
    for run in (run for shard in shards for run in shard.runs):
        by_dtype.setdefault(run.dtype, []).append(run)
    runs = [_merged_run(alike, axes) for alike in by_dtype.values()]
    findings = _one_for_each_cause([shard.findings for shard in shards])
    errors = [*(shard.error for shard in shards), *_contradictions(runs, findings)]
    return replace(
        first,
        findings=findings,
        runs=runs,
        error=next(filter(None, errors), None),
        calls=sum(shard.calls for shard in shards),
        seconds=round(sum(shard.seconds for shard in shards), 3),
    )


def _one_for_each_cause(by_shard: Sequence[Sequence[Finding]]) -> list[Finding]:
    """As within a search, a finding explains a larger one that has all the traits that it needs."""
    kept: list[tuple[int, Finding]] = []
    found = [(shard, finding) for shard, some in enumerate(by_shard) for finding in some]
    for shard, finding in sorted(found, key=lambda pair: _size(pair[1])):
        if not any(home != shard and _explains(other, finding) for home, other in kept):
            kept.append((shard, finding))
    return [finding for _, finding in sorted(kept, key=lambda pair: pair[0])]


def _size(finding: Finding) -> int:
    return sum(np.size(array) for array in arrays_in([finding.earlier, finding.input]))


def _explains(one: Finding, other: Finding) -> bool:
    symptoms = {(f.rule, f.kind, f.dtype, f.diagnosis, f.known, f.strided) for f in (one, other)}
    return len(symptoms) == 1 and one.avoided_by.keys() <= other.avoided_by.keys()


def _merged_run(runs: Sequence[Run], axes: dict[str, Axis]) -> Run:
    runs = [run for run in runs if not run.unsupported] or runs
    reached = dict.fromkeys(name for run in runs for name in run.reached)
    dimensions = dict.fromkeys(name for run in runs for name in run.largest)
    by_axis = zip(*(run.conventions for run in runs if run.conventions), strict=True)
    return replace(
        runs[0],
        cases=sum(run.cases for run in runs),
        undecided=sum(run.undecided for run in runs),
        conventions=[_common(seen, axes.get(seen[0].axis)) for seen in by_axis],
        largest={name: max(run.largest.get(name, 0) for run in runs) for name in dimensions},
        reached=list(reached),
        not_reached=[name for name in runs[0].not_reached if name not in reached],
    )


def _common(seen: Sequence[Convention], axis: Axis | None) -> Convention:
    """The values that fit every shard. There are none if the shards contradict each other."""
    values: list[Value] = [v for v in seen[0].values if all(v in one.values for one in seen)]
    if axis and not values:
        values = [
            wide
            for wide in axis.values
            if all(any(axis.allows_all_of(wide, value) for value in one.values) for one in seen)
        ][:1]
    if same := next((one for one in seen if [*one.values] == values), None):
        return same
    if not values:
        return Convention(seen[0].axis, [], "no one value fits every shard")
    told = axis.meaning(values[0]) if axis and len(values) == 1 else seen[0].meaning
    return Convention(seen[0].axis, values, told)


def _contradictions(runs: Sequence[Run], findings: Sequence[Finding]) -> Iterator[str]:
    for run in runs:
        for convention in run.conventions:
            if not convention.values and all(finding.dtype != run.dtype for finding in findings):
                yield (
                    f"Each shard passes in {run.dtype}, but under different values of "
                    f"{convention.axis}. Declare the value that is meant to get a counterexample."
                )
