"""Results and progress on a terminal."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from detspec.reports.text import STYLES, Line, printable
from detspec.results import Result, overall


def show(lines: Iterable[Line], *, stderr: bool = False) -> None:
    # Lines are not wrapped, so that a test can be copied from the screen.
    console = Console(stderr=stderr, soft_wrap=True, markup=False, emoji=False, highlight=False)
    for text, style in lines:
        console.print(printable(text), style=style)


def closing_line(results: Sequence[Result]) -> Line:
    counts = Counter(result.status for result in results)
    findings = sum(len(result.new_findings) for result in results)
    known = sum(len(result.findings) for result in results) - findings
    fixed = sum(len(result.fixed) for result in results)
    baseline = f", {known} known, {fixed} fixed" if known or fixed else ""
    return (
        f"{counts['pass']} passed, {counts['fail']} failed, {counts['error']} could not be "
        f"checked; {findings} finding{'' if findings == 1 else 's'}{baseline} "
        f"in {sum(result.seconds for result in results):.1f} s",
        STYLES[overall(results)],
    )


@contextmanager
def progress_bar(name: str) -> Iterator[Callable[[str, float], None]]:
    console = Console(stderr=True)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task(printable(name), total=1.01)  # shrinking follows the full search
        yield lambda stage, share: bar.update(
            task, description=f"{printable(name)}: {stage}", completed=share
        )
