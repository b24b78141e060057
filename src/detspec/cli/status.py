"""How a command ends."""

import click

EXIT_STATUS = {"pass": 0, "fail": 1, "error": 2}


class Problem(click.ClickException):
    exit_code = EXIT_STATUS["error"]
