"""Claims: what is commonly said about the maths of detection, each tied to a test."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Claim:
    id: str
    """Its catalogue number. A test names it with `@pytest.mark.claim(id)`."""
    statement: str
    """As it is usually made."""
    function: Callable[..., Any]
    """The reference function that it is about."""
    correction: str = ""
    """Where the statement is false, loose or conditional: what does hold."""
