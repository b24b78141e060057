"""The reports that go into files."""

import json
import re
import secrets
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path

import click

from detspec.reports.html import html_page
from detspec.reports.junit import junit_xml
from detspec.reports.markdown import markdown_summary
from detspec.results import Result, document
from detspec.spec.core.errors import UsageError

_MAKERS: dict[str, Callable[[Sequence[Result], int], str]] = {
    "json": lambda results, seed: json.dumps(document(results, seed), allow_nan=False) + "\n",
    "junit": junit_xml,
    "markdown": markdown_summary,
    "html": html_page,
}
# Each is a link to whatever the stream goes to, which may be a log that must not be replaced.
_STREAM = re.compile(r"/dev/(stdout|stderr|fd/\d+)")


def write_report(form: str, path: str | Path, results: Sequence[Result], seed: int) -> None:
    write_text(path, _MAKERS[form](results, seed))


def write_text(path: str | Path, content: str) -> None:
    write_bytes(path, content.encode())


def write_bytes(path: str | Path, content: bytes) -> None:
    """Replace the file atomically; - is standard output. Raises UsageError."""
    try:
        is_device = Path(path).exists() and not Path(path).is_file()
        if path == "-" or is_device or _STREAM.fullmatch(str(path)):
            with click.open_file(path, "ab") as stream:
                stream.write(content)
        else:
            _replace(Path(path).resolve(), content)
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}.") from None


def _replace(path: Path, content: bytes) -> None:
    """click's atomic files replace the old one even when writing fails."""
    draft = path.with_name(f".detspec-{secrets.token_hex(8)}")
    try:
        draft.touch(0o600 if path.exists() else 0o666)
        draft.write_bytes(content)
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
