"""An executable specification of the maths of object detection, and a verifier built on it.

PYTEST_DONT_REWRITE, or pytest warns when detspec was imported before it.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from detspec.assertion import assert_correct
    from detspec.auditing import audit
    from detspec.checks import Check, parametrize_with_checks
    from detspec.commands import Command
    from detspec.comparison import compare
    from detspec.evaluation.evaluator import Evaluator
    from detspec.evaluation.files import evaluate_files
    from detspec.identity import identify
    from detspec.results import Finding, Result
    from detspec.spec.core.errors import UsageError
    from detspec.subjects import Subject, subject
    from detspec.verification import Interrupted, verify

__all__ = [
    "Check",
    "Command",
    "Evaluator",
    "Finding",
    "Interrupted",
    "Result",
    "Subject",
    "UsageError",
    "assert_correct",
    "audit",
    "compare",
    "evaluate_files",
    "identify",
    "parametrize_with_checks",
    "subject",
    "verify",
]

# Loaded on first use, so that `detspec --help` and `detspec.implementations` start quickly.
_HOMES = {
    "Check": "checks",
    "Command": "commands",
    "Evaluator": "evaluation.evaluator",
    "Finding": "results",
    "Interrupted": "verification",
    "Result": "results",
    "Subject": "subjects",
    "UsageError": "spec.core.errors",
    "assert_correct": "assertion",
    "audit": "auditing",
    "compare": "comparison",
    "evaluate_files": "evaluation.files",
    "identify": "identity",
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
