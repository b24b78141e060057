"""`detspec verify`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from detspec.cli.reporting import report, report_options, take_destinations
from detspec.cli.running import case_options, planned, take_search_options, verified
from detspec.cli.subjects import file_of, named_subjects, subject_options

if TYPE_CHECKING:
    from detspec.results import Result


@click.command(no_args_is_help=True)
@click.argument("names", nargs=-1, required=True, metavar="LIBRARY... | OPERATION TARGET")
@subject_options
@case_options
@click.option("--baseline", metavar="FILE", help="Fail only on findings that are not in it.")
@click.option("--update-baseline", is_flag=True, help="Accept what is found into the baseline.")
@click.option("--reason", metavar="TEXT", help="Why the new entries are accepted.")
@report_options
def verify(
    names: tuple[str, ...],
    baseline: str | None,
    update_baseline: bool,
    reason: str | None,
    **options: Any,
) -> None:
    """Verify a function, or every built-in subject of some libraries.

    \b
      detspec verify torchvision ultralytics
      detspec verify nms torchvision.ops:nms --arrays torch
      detspec verify batched_nms mine.py:suppress --like torchvision
      detspec verify nms --command ./my_nms

    TARGET is package.module:function, file.py:function or model.onnx. `detspec explain OPERATION`
    lists the axes and the domain keys.

    Exit status: 0 nothing found, 1 findings, 2 a check could not run.
    """
    from detspec.baselines import NO_REASON, Baseline, excused
    from detspec.results import Result
    from detspec.spec.core.errors import UsageError

    def results() -> "Iterator[Result]":
        try:
            is_new = not baseline or (update_baseline and not Path(baseline).exists())
            accepted = Baseline() if is_new else Baseline.read(str(baseline))
            plans = [
                planned(one, known=accepted.known(one) if baseline else None, **search)
                for one in named_subjects(names, options)
            ]
        except UsageError as error:
            yield Result(names[0], options["command"] or " ".join(names[1:]), error=str(error))
            return
        for result in verified(plans):
            if update_baseline and not result.error:
                result = excused(result, reason or NO_REASON)
                accepted = accepted.updated([result])
                accepted.write(str(baseline))
            yield result

    if (update_baseline and not baseline) or (reason and not update_baseline):
        raise click.UsageError("Write --baseline FILE --update-baseline --reason TEXT.")
    search = take_search_options(options)
    inputs = baseline, search["cases"], search["truth"], *map(file_of, names[1:])
    destinations = take_destinations(options, inputs)
    report(results(), search["seed"], destinations)


COMMANDS = (verify,)
