"""`detspec identify` and `detspec compare`."""

import dataclasses
import json
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NoReturn

import click

from detspec.cli.outputs import check_outputs, json_option, stdout_kept_for
from detspec.cli.running import case_options, planned, seed_option, take_search_options
from detspec.cli.status import EXIT_STATUS
from detspec.cli.subjects import file_of, given_settings, isolated, named_subjects, subject_options

if TYPE_CHECKING:
    from detspec.subjects import Subject


@click.command(no_args_is_help=True)
@click.argument("operation")
@click.argument("target", required=False)
@subject_options
@seed_option
@json_option
def identify(
    operation: str, target: str | None, seed: int, json_path: str | None, **options: Any
) -> None:
    """Show a function's conventions, and the libraries that share them.

    TARGET is what `detspec verify` takes, or a library. Exit status: 0 if conventions explain
    every answer, 1 if not, 2 if it could not run.
    """
    from detspec.identity import identify_subject
    from detspec.reports.contrasts import identity_lines

    check_outputs([json_path], [target and file_of(target)])
    with stdout_kept_for([json_path]):
        found = identify_subject(_subject(operation, target, options), seed)
    derived = {"conventions": found.conventions, "alike": found.alike}
    _finish(found, identity_lines(found), json_path, derived)


@click.command(no_args_is_help=True)
@click.argument("operation")
@click.argument("a")
@click.argument("b", required=False)
@subject_options
@click.option("--b-arrays", type=click.Choice(["numpy", "torch"]), help="If B's are not A's.")
@case_options
@json_option
def compare(
    operation: str,
    a: str,
    b: str | None,
    b_arrays: str | None,
    json_path: str | None,
    **options: Any,
) -> None:
    """Show where two functions differ, by axis, with the smallest input for each.

    \b
      detspec compare nms mine.py:nms torchvision
      detspec compare nms mine.py:nms --command ./my_nms --cases frame.npz

    A and B are what `detspec verify` takes, or libraries; --command stands for B. Exit status:
    0 if no difference was found, 1 if one was, 2 if it could not run.
    """
    from detspec.comparison import compare_subjects
    from detspec.reports.contrasts import comparison_lines

    search = take_search_options(options)
    check_outputs([json_path], [file_of(a), b and file_of(b), search["cases"], search["truth"]])
    with stdout_kept_for([json_path]):
        first, budget = planned(_subject(operation, a, options | {"command": None}), **search)
        second = _subject(operation, b, options | {"arrays": b_arrays or options["arrays"]})
        found = compare_subjects(first, second, budget)
    _finish(found, comparison_lines(found), json_path, {})


def _subject(operation: str, target: str | None, options: dict[str, Any]) -> "Subject":
    from detspec import spec
    from detspec.libraries import libraries
    from detspec.spec.core.errors import UsageError
    from detspec.subjects import as_subject

    spec.operation(operation)
    if target not in libraries() or options["command"]:
        return named_subjects((operation, *filter(None, [target])), options)[0]
    settings = given_settings(options | {"arrays": None})
    for subject in libraries()[str(target)].subjects():
        if subject.operation == operation:
            return isolated(as_subject(operation, subject, **settings))
    raise UsageError(f"{target} has no built-in subject for {operation}.")


def _finish(
    found: Any, lines: Iterable[tuple[str, str]], path: str | None, derived: dict[str, Any]
) -> NoReturn:
    from detspec.encoding import to_json
    from detspec.reports import terminal
    from detspec.reports.files import write_text

    terminal.show(lines, stderr=path == "-")
    if path:
        content = {"format": 1, "status": found.status, **derived, **dataclasses.asdict(found)}
        write_text(path, json.dumps(to_json(content), allow_nan=False) + "\n")
    sys.exit(EXIT_STATUS[found.status])


COMMANDS = (identify, compare)
