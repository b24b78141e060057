"""`detspec vectors` and `detspec audit`: checking what detspec cannot call."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from detspec.cli.outputs import OUTPUT
from detspec.cli.reporting import report, report_options, take_destinations
from detspec.cli.running import examples_option, seed_option
from detspec.cli.subjects import convention_options, domain_option, given_settings, input_options

if TYPE_CHECKING:
    from detspec.results import Result


@click.command(no_args_is_help=True)
@click.argument("operation")
@click.option(
    "-o",
    "--output",
    default="vectors.jsonl",
    show_default=True,
    type=OUTPUT,
    help="The JSON Schema is written beside it; - is standard output, with no schema.",
)
@input_options
@domain_option
@seed_option
@examples_option
def vectors(operation: str, output: str, seed: int, examples: int, **options: Any) -> None:
    """Write the cases of an operation as JSON lines, for a device to answer.

    \b
      detspec vectors nms -o vectors.jsonl
      ./my_nms < vectors.jsonl > answers.jsonl
      detspec audit vectors.jsonl answers.jsonl
    """
    from detspec.auditing import your_function
    from detspec.reports.files import write_text
    from detspec.subjects import as_subject
    from detspec.vectors import schema, vector_lines

    subject = as_subject(operation, your_function, **given_settings(options))
    lines = list(vector_lines(subject, seed, examples))
    write_text(output, "".join(lines))
    if output != "-":
        beside = Path(output).with_suffix(".schema.json")
        write_text(beside, json.dumps(schema(subject.record), indent=2) + "\n")
        click.echo(f"Wrote {len(lines)} cases to {output}, and their schema to {beside}.")


@click.command(no_args_is_help=True)
@click.argument("names", nargs=-1, required=True, metavar="[OPERATION] FILE...")
@input_options
@convention_options
@report_options
def audit(names: tuple[str, ...], **options: Any) -> None:
    """Judge a device's answers to vectors, or inputs and outputs recorded from a real model.

    \b
      detspec audit vectors.jsonl answers.jsonl --like torchvision
      detspec audit nms recorded.npz --fixed iou_threshold=0.45

    --fixed gives an argument that was not recorded, and --dtype the type of bare lists.

    Exit status: 0 nothing found, 1 findings, 2 a check could not run or an answer is missing.
    """
    from detspec import auditing, spec
    from detspec.results import Result
    from detspec.spec.core.errors import UsageError, pick

    def results() -> "Iterator[Result]":
        try:
            if operation:
                pick("operation or file", operation, spec.operations())
            yield auditing.audit(*files, operation=operation, **given_settings(options))
        except UsageError as error:
            yield Result(operation or "", " ".join(files), error=str(error))

    is_file = names[0] not in spec.operations() and (Path(names[0]).exists() or "." in names[0])
    operation, files = (None, names) if is_file else (names[0], names[1:])
    report(results(), 0, take_destinations(options, files))


COMMANDS = (vectors, audit)
