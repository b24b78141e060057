"""Mistakes in how detspec was called."""

import difflib
from collections.abc import Mapping

_MOST_LISTED = 20


class UsageError(ValueError):
    """A check cannot run as it was asked for. The message says why."""


def pick[T](what: str, name: str, known: Mapping[str, T]) -> T:
    """Look `name` up, or explain what could have been meant."""
    if name in known:
        return known[name]
    close = difflib.get_close_matches(str(name), known, n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    listing = f" Known: {', '.join(known) or 'none'}." if len(known) <= _MOST_LISTED else ""
    raise UsageError(f"Unknown {what} {name!r}.{hint}{listing}")
