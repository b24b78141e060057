"""detspec's own implementations."""

from collections.abc import Callable
from typing import Any, Unpack

from detspec.libraries import TORCH, Adapter, Library
from detspec.subjects import Settings

LIBRARY = Library("detspec", __name__, ("torch", "numba"), extra="torch", version="0.1.0")


def _calling(name: str) -> Callable[..., Any]:
    def implementation(*arguments: Any, **keywords: Any) -> Any:
        from detspec import implementations

        return getattr(implementations, name)(*arguments, **keywords)

    return implementation


def own(operation: str, called: str = "", **settings: Unpack[Settings]) -> Adapter:
    """The implementation `called`, by default as the operation, which takes the same arguments."""
    called = called or operation
    keywords = ", ".join(settings.get("options", ()))
    name = f"detspec.implementations.{called}" + (f"({keywords})" if keywords else "")
    return Adapter(operation, name, _calling(called), TORCH | settings)
