"""An executable specification of the maths of object detection, and a verifier built on it."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from detspec.assertion import assert_correct
    from detspec.checks import Check, parametrize_with_checks
    from detspec.results import Finding, Result
    from detspec.spec.core.errors import UsageError
    from detspec.subjects import Subject, subject
    from detspec.verification import verify

__all__ = [
    "Check",
    "Finding",
    "Result",
    "Subject",
    "UsageError",
    "assert_correct",
    "parametrize_with_checks",
    "subject",
    "verify",
]

# Loaded on first use, so that `detspec --help` and `detspec.implementations` start quickly.
_HOMES = {
    "Check": "checks",
    "Finding": "results",
    "Result": "results",
    "Subject": "subjects",
    "UsageError": "spec.core.errors",
    "assert_correct": "assertion",
    "parametrize_with_checks": "checks",
    "subject": "subjects",
    "verify": "verification",
}


def __getattr__(name: str) -> Any:
    if name in ("implementations", "reference", "spec", "strategies"):
        return importlib.import_module(f"detspec.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'detspec' has no attribute {name!r}")
    return getattr(importlib.import_module(f"detspec.{_HOMES[name]}"), name)
