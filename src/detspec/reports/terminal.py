"""Results and progress on a terminal."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from detspec.reports.text import STYLES, Line, one_line, printable, summary
from detspec.results import Result, overall


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """The reader has had enough, as `head` does. The run goes on, and writes its reports."""
        os.dup2(os.open(os.devnull, os.O_WRONLY), self.file.fileno())


def show(lines: Iterable[Line], *, stderr: bool = False) -> None:
    # Lines are not wrapped, so that a test can be copied from the screen.
    console = _Console(stderr=stderr, soft_wrap=True, markup=False, emoji=False, highlight=False)
    for text, style in lines:
        console.print(printable(text), style=style)


def closing_line(results: Sequence[Result]) -> Line:
    return summary(results), STYLES[overall(results)]


@contextmanager
def progress_bar(name: str) -> Iterator[Callable[[str, float], None]]:
    console = Console(stderr=True)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task(one_line(name), total=1.01)  # shrinking follows the full search
        yield lambda stage, share: bar.update(
            task, description=f"{one_line(name)}: {stage}", completed=share
        )
