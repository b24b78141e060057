"""An executable specification of the maths of object detection, and a verifier built on it.

PYTEST_DONT_REWRITE, or pytest warns when detspec was imported before it.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from detspec import implementations as implementations
    from detspec import reference as reference
    from detspec import spec as spec
    from detspec import strategies as strategies
    from detspec.assertion import assert_correct as assert_correct
    from detspec.auditing import audit as audit
    from detspec.checks import Check as Check
    from detspec.checks import parametrize_with_checks as parametrize_with_checks
    from detspec.commands import Command as Command
    from detspec.comparison import compare as compare
    from detspec.evaluation.evaluator import Evaluator as Evaluator
    from detspec.evaluation.files import evaluate_files as evaluate_files
    from detspec.identity import identify as identify
    from detspec.results import Finding as Finding
    from detspec.results import Result as Result
    from detspec.spec.core.errors import UsageError as UsageError
    from detspec.subjects import Subject as Subject
    from detspec.subjects import subject as subject
    from detspec.verification import Interrupted as Interrupted
    from detspec.verification import verify as verify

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
_MODULES = "implementations", "reference", "spec", "strategies"

# Hidden from type checkers, which would otherwise take any misspelt name for valid.
if not TYPE_CHECKING:
    __all__ = [*_HOMES]

    def __dir__() -> list[str]:
        return [*_HOMES, *_MODULES]

    def __getattr__(name: str) -> Any:
        if name in _MODULES:
            return importlib.import_module(f"detspec.{name}")
        if name not in _HOMES:
            raise AttributeError(f"module 'detspec' has no attribute {name!r}")
        return getattr(importlib.import_module(f"detspec.{_HOMES[name]}"), name)
