"""`detspec verify`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from detspec.cli.reporting import report, report_options, take_destinations
from detspec.cli.subjects import named_subjects, subject_options

if TYPE_CHECKING:
    from detspec.results import Result


@click.command(no_args_is_help=True)
@click.argument("names", nargs=-1, required=True, metavar="LIBRARY... | OPERATION TARGET")
@subject_options
@click.option("--seed", default=0, show_default=True)
@click.option("--examples", default=1000, show_default=True, help="How many small cases.")
@click.option("--seconds", type=float, help="Search each subject this long instead.")
@report_options
def verify(
    names: tuple[str, ...], seed: int, examples: int, seconds: float | None, **options: Any
) -> None:
    """Verify a function, or every built-in subject of some libraries.

    \b
      detspec verify torchvision ultralytics
      detspec verify nms torchvision.ops:nms --arrays torch
      detspec verify batched_nms mine.py:suppress --like torchvision

    TARGET is package.module:function or file.py:function. `detspec explain OPERATION` lists the
    axes and the domain keys. Exit status: 0 nothing found, 1 findings, 2 a check could not run.
    """
    from detspec.reports import terminal
    from detspec.results import Result
    from detspec.search import Budget
    from detspec.spec.core.errors import UsageError
    from detspec.verification import verify_subject

    def results() -> "Iterator[Result]":
        try:
            budget, subjects = Budget(seed, examples, seconds), named_subjects(names, options)
        except UsageError as error:
            yield Result(names[0], " ".join(names[1:]), error=str(error))
            return
        for subject in subjects:
            with terminal.progress_bar(subject.name) as progress:
                result = verify_subject(subject, budget, progress)
            yield result

    destinations = take_destinations(options)
    report(results(), seed, destinations)


COMMANDS = (verify,)
