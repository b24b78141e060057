"""The `detspec` command. Imports are inside the commands, so that `--help` is instant.

Each module here may list its commands in `COMMANDS`.
"""

import contextlib
import importlib
import pkgutil
from collections.abc import Iterator

import click

from detspec.cli.project import defaults_of
from detspec.cli.status import Problem


@contextlib.contextmanager
def _usage_errors_as_messages() -> Iterator[None]:
    from detspec.reports.text import printable
    from detspec.spec.core.errors import UsageError

    try:
        yield
    except UsageError as error:
        raise Problem(printable(str(error))) from None


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="detspec")
@click.pass_context
def main(context: click.Context) -> None:
    """Check the maths of object detection against an executable specification."""
    context.with_resource(_usage_errors_as_messages())
    if context.invoked_subcommand == "verify":
        context.default_map = {"verify": defaults_of(main.commands["verify"])}


for _module in pkgutil.iter_modules(__path__, f"{__name__}."):
    for _command in getattr(importlib.import_module(_module.name), "COMMANDS", ()):
        main.add_command(_command)
