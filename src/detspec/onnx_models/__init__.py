"""An ONNX file as a subject, run by onnxruntime."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from detspec.onnx_models.running import run_model, session_of
from detspec.spec.core.errors import UsageError


@dataclass(frozen=True)
class OnnxModel:
    """It holds no session, so that the runtime starts only in the process that calls it."""

    path: str
    plan: dict[str, Any] = field(repr=False)

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self.standalone()(*arguments, **keywords)

    def standalone(self) -> Callable[..., Any]:
        """A function that loads the model for one call, and that a test can embed."""
        return functools.partial(run_model, self.path, self.plan)

    def loaded(self) -> Callable[..., Any]:
        try:
            return functools.partial(run_model, session_of(self.path), self.plan)
        except Exception as error:  # the runtime's have no common base
            raise UsageError(f"onnxruntime cannot load {self.path}: {error}") from None
