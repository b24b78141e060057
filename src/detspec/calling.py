"""Calling a subject on a case, and surviving whatever it does."""

import functools
import inspect
import signal
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from detspec.encoding import arrays_in, map_arrays
from detspec.spec.core.domain import Case
from detspec.spec.core.dtypes import Array, Dtype
from detspec.spec.core.errors import UsageError
from detspec.spec.core.options import in_batches
from detspec.spec.core.outputs import as_array
from detspec.subjects import Subject


@dataclass(frozen=True)
class Reply:
    """At most one of `crash`, `hang` and `malformed` is set. If none is, `output` is."""

    output: Any = None
    crash: str | None = None
    hang: float | None = None
    malformed: str | None = None
    overwritten: tuple[str, ...] = ()

    @property
    def answered(self) -> bool:
        return self.crash is None and self.hang is None and self.malformed is None


class _TimeIsUp(BaseException):
    """Not an Exception, so that a subject's own `except Exception` lets it through."""


class Caller:
    def __init__(self, subject: Subject) -> None:
        self.subject, self.record = subject, subject.record
        self.calls = 0
        self._slowest = 0.0
        self._convert = _to_torch(subject.device) if subject.arrays == "torch" else np.copy
        self._function = subject.function
        if self.record.driver:
            self._function = functools.partial(
                self.record.driver, subject.function, subject.forward
            )
        if self.record.driver is not in_batches:
            for function in filter(None, (subject.function, subject.forward)):
                self._check_signature(function)

    def __call__(self, case: Case, dtype: Dtype) -> Reply:
        original = self.record.arguments(case, dtype)
        given = map_arrays(self._convert, original)
        # Sizes rise gradually, so the slowest call so far says what a slow function may need.
        # The first call may also compile or load something.
        limit = self.subject.timeout * (1 if self.calls else 4) + 100 * self._slowest
        positional, keywords = self.record.split(given)
        self.calls += 1
        start = time.perf_counter()
        try:
            with _deadline(limit), np.errstate(all="ignore"):
                raw = self._function(*positional, **keywords)
        except _TimeIsUp:
            return Reply(hang=limit)
        except KeyboardInterrupt:
            raise
        except BaseException as error:  # a panic in a Rust extension is no Exception
            return Reply(crash=_describe(error))
        if self.calls > 1:
            self._slowest = max(self._slowest, time.perf_counter() - start)
        overwritten = () if self.subject.in_place else tuple(_changed(original, given))
        try:
            output = self.record.returns.read(raw, **self.record.returns.options(case))
        except (ValueError, TypeError) as error:
            return Reply(
                malformed=f"{error} (the output is of type {type(raw).__name__})",
                overwritten=overwritten,
            )
        return Reply(output, overwritten=overwritten)

    def _check_signature(self, function: Callable[..., Any]) -> None:
        try:
            signature = inspect.signature(function)
        except (ValueError, TypeError):
            return  # a compiled function: the first call will tell
        positional, keywords = self.record.split(dict.fromkeys(self.record.argument_names))
        try:
            signature.bind(*positional, **keywords)
        except TypeError as error:
            name = getattr(function, "__name__", "the function")
            raise UsageError(
                f"{name}({', '.join(signature.parameters)}) cannot be called as "
                f"{self.record.signature}: {error}."
            ) from None


def _to_torch(device: str) -> Callable[[Array], Any]:
    try:
        import torch
    except ImportError:
        raise UsageError("Torch arrays need torch: install detspec's extra 'torch'.") from None
    try:
        torch.zeros(1, device=device).cpu()
    except Exception as error:
        reason = str(error).strip().partition("\n")[0]
        raise UsageError(f"The device {device!r} is not available: {reason}") from None

    def convert(array: Array) -> Any:
        if array.dtype.name == "bfloat16":
            return torch.from_numpy(array.astype(np.float32)).to(device, torch.bfloat16)
        return torch.from_numpy(array.copy()).to(device)

    return convert


def _changed(original: dict[str, Any], given: dict[str, Any]) -> Iterator[str]:
    for name, value in original.items():
        before, after = list(arrays_in(value)), list(arrays_in(given[name]))
        if len(before) != len(after) or not all(
            np.array_equal(a, as_array(b)) for a, b in zip(before, after, strict=True)
        ):
            yield name


def _describe(error: BaseException) -> str:
    frame = traceback.extract_tb(error.__traceback__)[-1]
    place = f" ({Path(frame.filename).name}, line {frame.lineno})"
    text = str(error).strip().partition("\n")[0][:300]
    return f"{type(error).__name__}: {text}{'' if frame.filename == __file__ else place}"


@contextmanager
def _deadline(seconds: float) -> Iterator[None]:
    """Interrupt Python code that runs too long. Only the main thread on Unix can be."""
    if not hasattr(signal, "setitimer") or threading.current_thread() != threading.main_thread():
        yield
        return

    def interrupt(*_: object) -> None:
        raise _TimeIsUp

    handler = signal.signal(signal.SIGALRM, interrupt)
    timer = signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, *timer)
        signal.signal(signal.SIGALRM, handler)
