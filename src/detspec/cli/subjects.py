"""The options that describe a subject, and the subjects that a command line names."""

import dataclasses
from typing import TYPE_CHECKING, Any

import click

from detspec.cli.groups import option_group

if TYPE_CHECKING:
    from detspec.subjects import Subject


def _pairs(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> Any:
    if malformed := [pair for pair in given if "=" not in pair]:
        raise click.BadParameter(f"{malformed[0]!r} is not of the form {option.metavar}.")
    return dict(pair.split("=", 1) for pair in given)


subject_options = option_group(
    click.option("--arrays", type=click.Choice(["numpy", "torch"]), help="[default: numpy]"),
    click.option("--dtype", "dtypes", multiple=True, metavar="NAME", help="Repeatable."),
    click.option("--device", metavar="NAME", help="A torch device. [default: cpu]"),
    click.option("--like", metavar="LIBRARY", help="Require this library's conventions."),
    click.option(
        "--convention",
        "conventions",
        multiple=True,
        metavar="AXIS=VALUE",
        callback=_pairs,
        help="Require one convention. Repeatable.",
    ),
    click.option(
        "--domain",
        multiple=True,
        metavar="KEY=VALUE",
        callback=_pairs,
        help="Narrow or widen the inputs. Repeatable.",
    ),
    click.option(
        "--option",
        "options",
        multiple=True,
        metavar="NAME",
        help="A further input that the function takes. Repeatable.",
    ),
    click.option(
        "--in-place", is_flag=True, default=None, help="The function may overwrite its inputs."
    ),
    click.option("--forward", metavar="TARGET", help="The step that the function undoes."),
    click.option("--timeout", type=float, metavar="SECONDS", help="Per call. [default: 30]"),
)


def named_subjects(names: tuple[str, ...], options: dict[str, Any]) -> "list[Subject]":
    """`names` are libraries, or an operation and a target."""
    from detspec import spec, targets
    from detspec.libraries import libraries, library
    from detspec.spec.core.errors import UsageError, pick
    from detspec.subjects import as_subject

    settings = {key: value for key, value in options.items() if value not in (None, (), {})}
    pick("operation or library", names[0], {**spec.operations(), **libraries()})
    if names[0] in libraries():
        chosen = [library(name) for name in names]
        return [subject for one in chosen for subject in one.subjects(**settings)]
    if len(names) != 2:
        raise UsageError(f"Name one function to check: detspec verify {names[0]} file.py:function")
    if "forward" in settings:
        settings["forward"] = targets.load(settings["forward"])[0]
    function, origin = targets.load(names[1])
    subject = as_subject(names[0], function, name=names[1], **settings)
    return [dataclasses.replace(subject, origin=origin)]
