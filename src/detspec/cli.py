"""The `detspec` command. Imports are inside the commands, so that `--help` is instant."""

import contextlib
import dataclasses
import json
import sys
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from detspec.results import Result
    from detspec.subjects import Subject

_EXIT_STATUS = {"pass": 0, "fail": 1, "error": 2}


class _Problem(click.ClickException):
    exit_code = _EXIT_STATUS["error"]


@contextlib.contextmanager
def _usage_errors_as_messages() -> Iterator[None]:
    from detspec.reports.text import printable
    from detspec.spec.core.errors import UsageError

    try:
        yield
    except UsageError as error:
        raise _Problem(printable(str(error))) from None


def _pairs(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> Any:
    if malformed := [pair for pair in given if "=" not in pair]:
        raise click.BadParameter(f"{malformed[0]!r} is not of the form {option.metavar}.")
    return dict(pair.split("=", 1) for pair in given)


def _project_settings() -> dict[str, Any]:
    """The `[tool.detspec]` table of the nearest pyproject.toml, as defaults of `verify`."""
    from detspec.spec.core.errors import pick

    files = (folder / "pyproject.toml" for folder in (Path.cwd(), *Path.cwd().parents))
    file = next((file for file in files if file.is_file()), None)
    try:
        project = tomllib.loads(file.read_text("utf-8-sig")) if file else {}
    except (OSError, ValueError) as error:
        raise _Problem(f"Cannot read {file}: {error}") from None
    table: dict[str, Any] = project.get("tool", {}).get("detspec", {})
    options = {option.name: option for option in verify.params if isinstance(option, click.Option)}
    for key, value in table.items():
        pick(f"key of [tool.detspec] in {file}", key, options)
        if isinstance(value, dict):
            table[key] = [f"{name}={item}" for name, item in value.items()]
    return table


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="detspec")
@click.pass_context
def main(context: click.Context) -> None:
    """Check the maths of object detection against an executable specification."""
    context.with_resource(_usage_errors_as_messages())
    if context.invoked_subcommand == "verify":
        context.default_map = {"verify": _project_settings()}


@main.command(no_args_is_help=True)
@click.argument("names", nargs=-1, required=True, metavar="LIBRARY... | OPERATION TARGET")
@click.option("--arrays", type=click.Choice(["numpy", "torch"]), help="[default: numpy]")
@click.option("--dtype", "dtypes", multiple=True, metavar="NAME", help="Repeatable.")
@click.option("--device", metavar="NAME", help="A torch device. [default: cpu]")
@click.option("--like", metavar="LIBRARY", help="Require this library's conventions.")
@click.option(
    "--convention",
    "conventions",
    multiple=True,
    metavar="AXIS=VALUE",
    callback=_pairs,
    help="Require one convention. Repeatable.",
)
@click.option(
    "--domain",
    multiple=True,
    metavar="KEY=VALUE",
    callback=_pairs,
    help="Narrow or widen the inputs. Repeatable.",
)
@click.option(
    "--in-place", is_flag=True, default=None, help="The function may overwrite its inputs."
)
@click.option("--forward", metavar="TARGET", help="The step that the function undoes.")
@click.option("--timeout", type=float, metavar="SECONDS", help="Per call. [default: 30]")
@click.option("--seed", default=0, show_default=True)
@click.option("--examples", default=1000, show_default=True, help="How many small cases.")
@click.option("--seconds", type=float, help="Search each subject this long instead.")
@click.option(
    "--json",
    type=click.Path(dir_okay=False, writable=True, allow_dash=True),
    help="Write the result here; - is standard output.",
)
def verify(
    names: tuple[str, ...],
    seed: int,
    examples: int,
    seconds: float | None,
    json: str | None,
    **options: Any,
) -> None:
    """Verify a function, or every built-in subject of some libraries.

    \b
      detspec verify torchvision ultralytics
      detspec verify nms torchvision.ops:nms --arrays torch
      detspec verify batched_nms mine.py:suppress --like torchvision

    TARGET is package.module:function or file.py:function. `detspec explain OPERATION` lists the
    axes and the domain keys. Exit status: 0 nothing found, 1 findings, 2 a check could not run.
    """
    from detspec.reports import terminal, text
    from detspec.results import Result, overall
    from detspec.search import Budget
    from detspec.spec.core.errors import UsageError
    from detspec.verification import verify_subject

    if json and not Path(json).parent.is_dir():
        raise _Problem(f"Cannot write {json}: there is no such folder.")
    results = []
    # Standard output may be promised to the JSON, and subjects print what they like.
    with contextlib.redirect_stdout(sys.stderr if json == "-" else sys.stdout):
        try:
            budget, subjects = Budget(seed, examples, seconds), _subjects(names, options)
        except UsageError as error:
            results.append(Result(names[0], " ".join(names[1:]), error=str(error)))
            terminal.show([(f"Error: {error}", "")], stderr=True)
        else:
            for subject in subjects:
                with terminal.progress_bar(subject.name) as progress:
                    results.append(verify_subject(subject, budget, progress))
                terminal.show([*text.result_lines(results[-1]), ("", "")])
            terminal.show([terminal.closing_line(results)])
    if json:
        _write_json(json, results, seed)
    sys.exit(_EXIT_STATUS[overall(results)])


def _subjects(names: tuple[str, ...], options: dict[str, Any]) -> "list[Subject]":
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


def _write_json(path: str, results: "list[Result]", seed: int) -> None:
    from detspec.results import document

    text = json.dumps(document(results, seed), allow_nan=False)
    try:
        with click.open_file(path, "w", encoding="utf-8", atomic=True) as file:
            file.write(text + "\n")
    except OSError as error:
        raise _Problem(f"Cannot write {path}: {error}") from None


@main.command()
@click.argument("operation")
def explain(operation: str) -> None:
    """Show an operation's formula, rules, conventions and domain."""
    from detspec import spec
    from detspec.reports import specification, terminal

    terminal.show(specification.operation_lines(spec.operation(operation)))


@main.command("list")
def list_everything() -> None:
    """List the operations and the libraries with built-in subjects."""
    from detspec import spec
    from detspec.libraries import libraries
    from detspec.reports import terminal

    lines = []
    for family, records in spec.families().items():
        lines += [(family, "bold"), *((f"  {record.signature}", "") for record in records)]
    lines.append(("\nLibraries", "bold"))
    for library in libraries().values():
        operations = dict.fromkeys(adapter.operation for adapter in library.adapters)
        lines.append((f"  {library.name}: {', '.join(operations)}", ""))
    terminal.show(lines)
