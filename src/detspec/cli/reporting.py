"""Showing results as they come, and writing the reports that were asked for."""

import contextlib
import json
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import click

from detspec.cli.groups import option_group
from detspec.cli.status import EXIT_STATUS, Problem

if TYPE_CHECKING:
    from detspec.results import Result

_FORMATS = ("json",)

report_options = option_group(
    click.option(
        "--json",
        type=click.Path(dir_okay=False, writable=True, allow_dash=True),
        help="Write the result here; - is standard output.",
    ),
)


def take_destinations(options: dict[str, Any]) -> dict[str, str]:
    """Remove the `report_options` from a command's options. Gives the path of each report."""
    paths = {name: path for name in _FORMATS if (path := options.pop(name))}
    for path in paths.values():
        if not Path(path).parent.is_dir():
            raise Problem(f"Cannot write {path}: there is no such folder.")
    return paths


def report(coming: "Iterable[Result]", seed: int, destinations: dict[str, str]) -> NoReturn:
    """Show each result as `coming` gives it, write the reports, and exit with the status."""
    from detspec.reports import terminal, text
    from detspec.results import document, overall

    results = []
    # Standard output may be promised to a report, and subjects print what they like.
    with contextlib.redirect_stdout(sys.stderr if "-" in destinations.values() else sys.stdout):
        for result in coming:
            results.append(result)
            if result.error and not result.calls and not result.runs:
                terminal.show([(f"Error: {result.error}", "")], stderr=True)
            else:
                terminal.show([*text.result_lines(result), ("", "")])
        if any(result.calls or result.runs for result in results):
            terminal.show([terminal.closing_line(results)])
    for path in destinations.values():
        try:
            with click.open_file(path, "w", encoding="utf-8", atomic=True) as file:
                file.write(json.dumps(document(results, seed), allow_nan=False) + "\n")
        except OSError as error:
            raise Problem(f"Cannot write {path}: {error}") from None
    sys.exit(EXIT_STATUS[overall(results)])
