"""The options that describe a subject, and the subjects that a command line names."""

import dataclasses
from typing import TYPE_CHECKING, Any

import click

from detspec.cli.groups import Decorator, option_group

if TYPE_CHECKING:
    from detspec.subjects import Subject


def _pairs(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> Any:
    if malformed := [pair for pair in given if "=" not in pair]:
        raise click.BadParameter(f"{malformed[0]!r} is not of the form {option.metavar}.")
    return dict(pair.split("=", 1) for pair in given)


def _pair_option(*names: str, metavar: str, help: str) -> Decorator:
    return click.option(
        *names, multiple=True, metavar=metavar, callback=_pairs, help=f"{help} Repeatable."
    )


input_options = option_group(
    click.option("--dtype", "dtypes", multiple=True, metavar="NAME", help="Repeatable."),
    click.option(
        "--option",
        "options",
        multiple=True,
        metavar="NAME",
        help="A further input that the function takes. Repeatable.",
    ),
    _pair_option("--fixed", metavar="NAME=VALUE", help="A scalar or a size that is built in."),
)
domain_option = _pair_option("--domain", metavar="KEY=VALUE", help="Narrow or widen the inputs.")
convention_options = option_group(
    click.option("--like", metavar="LIBRARY", help="Require this library's conventions."),
    _pair_option("--convention", "conventions", metavar="AXIS=VALUE", help="Require one."),
)
command_option = click.option(
    "--command",
    metavar="LINE",
    help="In the place of a target: a program that speaks JSON lines. No shell is run.",
)
forward_option = click.option(
    "--forward", metavar="TARGET", help="The step that the function undoes."
)
subject_options = option_group(
    command_option,
    click.option("--arrays", type=click.Choice(["numpy", "torch"]), help="[default: numpy]"),
    click.option("--device", metavar="NAME", help="A torch device. [default: cpu]"),
    input_options,
    domain_option,
    convention_options,
    click.option(
        "--in-place", is_flag=True, default=None, help="The function may overwrite its inputs."
    ),
    forward_option,
    click.option("--timeout", type=float, metavar="SECONDS", help="Per call. [default: 30]"),
    click.option(
        "--isolate/--no-isolate",
        default=None,
        help="Call Python functions in a process of their own. [default: isolate]",
    ),
    click.option("--memory", type=float, metavar="GIB", help="For that process. [default: 4]"),
)


def file_of(target: str) -> str:
    return target.rpartition(":")[0] or target


def given_settings(options: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in options.items() if value not in (None, (), {})}


def named_subjects(names: tuple[str, ...], options: dict[str, Any]) -> "list[Subject]":
    """`names` are libraries, or an operation and a target, or an operation for `--command`."""
    from detspec import spec, targets
    from detspec.commands import Command
    from detspec.isolation.worker import dismiss_idle
    from detspec.libraries import libraries, library
    from detspec.spec.core.errors import UsageError, pick
    from detspec.subjects import as_subject

    settings = given_settings(options)
    command = settings.pop("command", None)
    if "forward" in settings:
        settings["forward"] = targets.load(settings["forward"])[0]
    pick("operation or library", names[0], {**spec.operations(), **libraries()})
    if command is not None:
        if len(names) != 1 or names[0] in libraries():
            raise UsageError("With --command, name an operation and nothing else.")
        return [as_subject(names[0], Command(command), **settings)]
    if names[0] in libraries():
        chosen = [library(name) for name in names]
        subjects = [subject for one in chosen for subject in one.subjects(**settings)]
        click.get_current_context().call_on_close(dismiss_idle)
    elif len(names) == 2:
        subjects = [as_subject(names[0], names[1], **settings)]
    else:
        raise UsageError(f"Name one function to check: detspec verify {names[0]} file.py:function")
    return [isolated(subject) for subject in subjects]


def isolated(subject: "Subject") -> "Subject":
    """On the command line nobody can look at a function's state, so nothing speaks against it."""
    return dataclasses.replace(subject, isolate=subject.isolate is not False)
