"""Settings from `[tool.detspec]`."""

import tomllib
from pathlib import Path
from typing import Any

import click

from detspec.cli.status import Problem


def defaults_of(command: click.Command) -> dict[str, Any]:
    """The `[tool.detspec]` table of the nearest pyproject.toml, as defaults of `command`."""
    from detspec.spec.core.errors import pick

    files = (folder / "pyproject.toml" for folder in (Path.cwd(), *Path.cwd().parents))
    file = next((file for file in files if file.is_file()), None)
    try:
        project = tomllib.loads(file.read_text("utf-8-sig")) if file else {}
    except (OSError, ValueError) as error:
        raise Problem(f"Cannot read {file}: {error}") from None
    table: dict[str, Any] = project.get("tool", {}).get("detspec", {})
    options = {option.name: option for option in command.params if isinstance(option, click.Option)}
    for key, value in table.items():
        pick(f"key of [tool.detspec] in {file}", key, options)
        if isinstance(value, dict):
            table[key] = [f"{name}={item}" for name, item in value.items()]
    return table
