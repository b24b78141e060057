"""Showing results as they come, writing the reports that were asked for, and `detspec report`."""

import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NoReturn

import click

from detspec.cli.groups import option_group
from detspec.cli.outputs import OUTPUT, check_outputs, stdout_kept_for
from detspec.cli.status import EXIT_STATUS
from detspec.reports import FORMS

if TYPE_CHECKING:
    from detspec.results import Result

report_options = option_group(
    *(
        click.option(f"--{form}", type=OUTPUT, help=f"Write {content} here; - is standard output.")
        for form, content in FORMS.items()
    )
)


def take_destinations(options: dict[str, Any], inputs: Iterable[str | None]) -> dict[str, str]:
    """Remove the `report_options` from a command's options. Gives the path of each report."""
    paths = {form: path for form in FORMS if (path := options.pop(form))}
    check_outputs(paths.values(), inputs)
    return paths


def report(coming: "Iterable[Result]", seed: int, destinations: dict[str, str]) -> NoReturn:
    """Show each result as `coming` gives it, write the reports, and exit with the status."""
    from detspec.reports import terminal, text
    from detspec.results import overall

    results = []
    with stdout_kept_for(destinations.values()):
        for result in coming:
            results.append(result)
            if result.error and not result.calls and not result.runs:
                terminal.show([(f"Error: {result.error}", "")], stderr=True)
            else:
                terminal.show([*text.result_lines(result), ("", "")])
        if any(result.calls or result.runs for result in results):
            terminal.show([terminal.closing_line(results)])
    _write(results, seed, destinations)
    sys.exit(EXIT_STATUS[overall(results)])


def _write(results: "list[Result]", seed: int, destinations: dict[str, str]) -> None:
    from detspec.reports.files import write_report

    for form, path in destinations.items():
        write_report(form, path, results, seed)


@click.command("report", no_args_is_help=True)
@click.argument("file", metavar="RESULT.json", type=click.Path(dir_okay=False))
@report_options
def report_saved(file: str, **options: Any) -> None:
    """Make reports from a saved JSON result. No subject is called.

    \b
      detspec report result.json --html result.html --junit result.xml

    With no option, the result is shown again. The exit status is that of the saved run.
    """
    from detspec.results import overall
    from detspec.saved import read_results

    destinations, saved = take_destinations(options, [file]), read_results(file)
    if not destinations:
        report(saved.results, saved.seed, destinations)
    _write(saved.results, saved.seed, destinations)
    sys.exit(EXIT_STATUS[overall(saved.results)])


COMMANDS = (report_saved,)
