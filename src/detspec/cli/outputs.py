"""The files that a command is asked to write."""

import contextlib
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click

from detspec.cli.status import Problem
from detspec.reports import why_unwritable

OUTPUT = click.Path(dir_okay=False, writable=True, allow_dash=True)

json_option = click.option(
    "--json", "json_path", type=OUTPUT, help="Write the result here; - is standard output."
)


def check_outputs(outputs: Iterable[str | None], inputs: Iterable[str | None]) -> None:
    """Called before the work, so that neither it nor an input is lost to a slip in a path."""
    paths, read = [*filter(None, outputs)], {Path(path).resolve() for path in inputs if path}
    if problem := why_unwritable(paths):
        raise Problem(problem)
    for path in paths:
        if Path(path).resolve() in read:
            raise Problem(f"{path} is named twice: it is an input, which would be overwritten.")


def stdout_kept_for(outputs: Iterable[str | None]) -> "contextlib.redirect_stdout[Any]":
    """Standard output may be promised to a report, and subjects print what they like."""
    return contextlib.redirect_stdout(sys.stderr if "-" in outputs else sys.stdout)
