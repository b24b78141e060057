"""Views of a result. This module stays light: the command and the pytest plugin start with it."""

from collections.abc import Iterable
from pathlib import Path

FORMS = {
    "json": "the JSON result",
    "junit": "JUnit XML",
    "markdown": "a Markdown summary",
    "html": "a page that draws each counterexample",
}


def why_unwritable(paths: Iterable[str]) -> str | None:
    """Asked before a search, so that a long one is not lost to a slip in a path."""
    seen = set()
    for path in paths:
        if not Path(path).parent.is_dir():
            return f"Cannot write {path}: there is no such folder."
        if path != "-" and Path(path).is_dir():
            return f"Cannot write {path}: it is a folder."
        if Path(path).resolve() in seen:
            return f"{path} is named twice, and one content would overwrite the other."
        seen.add(Path(path).resolve())
    return None
