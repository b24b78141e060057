"""The `detspec` command. Imports are inside the commands, so that `--help` is instant.

Each module here may list its commands in `COMMANDS`.
"""

import contextlib
import importlib
import pkgutil
import signal
import threading
from collections.abc import Iterator

import click

from detspec.cli.project import defaults_of
from detspec.cli.status import Problem

_READ_THE_PROJECT = ("verify", "identify", "compare", "vectors", "audit")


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
    # A CI job that runs out of time is terminated, and should keep its findings as Ctrl-C does.
    if threading.current_thread() is threading.main_thread():
        handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
        context.call_on_close(lambda: signal.signal(signal.SIGTERM, handler))
    if (name := context.invoked_subcommand) in _READ_THE_PROJECT:
        context.default_map = {name: defaults_of(main.commands["verify"])}


for _module in pkgutil.iter_modules(__path__, f"{__name__}."):
    for _command in getattr(importlib.import_module(_module.name), "COMMANDS", ()):
        main.add_command(_command)
