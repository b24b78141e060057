"""`detspec replay`."""

from typing import TYPE_CHECKING, Any

import click

from detspec.cli.reporting import report, report_options, take_destinations
from detspec.cli.running import verified
from detspec.cli.subjects import command_option, file_of, forward_option, isolated

if TYPE_CHECKING:
    from detspec.results import Result
    from detspec.subjects import Subject


@click.command(no_args_is_help=True)
@click.argument("file", type=click.Path(exists=True, dir_okay=False), metavar="RESULT.json")
@click.argument("target", required=False)
@command_option
@forward_option
@report_options
def replay(
    file: str, target: str | None, command: str | None, forward: str | None, **options: Any
) -> None:
    """Run the findings of a saved result or a baseline again.

    It imports or runs the subjects that the file names, so replay only files that you trust, or
    name a TARGET to use instead. Exit status: 0 all are fixed, 1 some still fail, 2 some could
    not run.
    """
    from dataclasses import replace

    from detspec.saved import read_results
    from detspec.search import Budget

    destinations, saved = (
        take_destinations(options, [file, target and file_of(target)]),
        read_results(file),
    )
    plans = []
    for result in (result for result in saved.results if result.findings):
        findings = [replace(finding, known=None) for finding in result.findings]
        budget = Budget(saved.seed, known=findings, only_known=True)
        plans.append((_subject(result, target, command, forward), budget))
    if not plans:
        click.echo(f"{file} has no finding to replay.", err=True)
    report(verified(plans), saved.seed, destinations)


def _subject(
    result: "Result", target: str | None, command: str | None, forward: str | None
) -> "Subject":
    from detspec.commands import Command
    from detspec.spec.core.errors import UsageError
    from detspec.targets import subject_from

    dtypes = list(dict.fromkeys(finding.dtype for finding in result.findings))
    if not result.settings:
        raise UsageError(
            f"The file does not say how {result.subject} was called. "
            "Give it to `detspec verify` as --baseline, with the options that it was made with."
        )
    settings = {**result.settings, "dtypes": dtypes}
    if forward:
        settings["forward"] = forward
    if target or command:
        if settings.get("forward") and not forward:
            raise UsageError(
                f"The file also names a function to import, {settings['forward']}. "
                "Give that, or another, as --forward."
            )
        words = command and list(Command(command).words)
        settings |= {"target": target, "command": words, "library": None, "name": target or command}
    return isolated(subject_from(settings))


COMMANDS = (replay,)
