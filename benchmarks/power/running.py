"""What every measurement shares: its settings, its worker processes and its tables."""

import fnmatch
import itertools
import multiprocessing
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from detspec import spec

_tasks: Sequence[Callable[[], Any]] = ()


@dataclass(frozen=True)
class Plan:
    only: Sequence[str]
    """Patterns of the names to measure. None given means all."""
    seeds: int
    jobs: int

    def chosen[T](self, items: Iterable[T], name: Callable[[T], str] = str) -> list[T]:
        patterns = self.only or ["*"]
        return [one for one in items if any(fnmatch.fnmatch(name(one), p) for p in patterns)]

    def run[T](self, tasks: Sequence[Callable[[], T]]) -> Iterator[T]:
        """The results, in order. Workers are forked, since closures cannot be sent to them."""
        global _tasks
        _tasks = tasks
        if self.jobs == 1:
            yield from (task() for task in tasks)
            return
        with multiprocessing.get_context("fork").Pool(self.jobs) as pool:
            yield from pool.imap(_perform, range(len(tasks)))


def _perform(index: int) -> Any:
    return _tasks[index]()


def by_family[T](items: Iterable[T], operation: Callable[[T], str]) -> dict[str, list[T]]:
    """The items of each family of operations, and last those of all."""
    families = {one.name: family for family, own in spec.families().items() for one in own}
    grouped: dict[str, list[T]] = defaultdict(list)
    for item in (items := list(items)):
        grouped[families[operation(item)]].append(item)
    return {**dict(sorted(grouped.items())), "all": items}


def share(part: int, whole: int) -> str:
    return f"{part:,} of {whole:,} ({part / max(whole, 1):.1%})"


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for row in itertools.chain([header, ["---"] * len(header)], rows):
        print(f"| {' | '.join(map(str, row))} |", flush=True)
    print()


def print_list(title: str, lines: Iterable[str]) -> None:
    if lines := list(lines):
        print(f"{title}:\n\n" + "".join(f"- {line}\n" for line in lines), flush=True)
