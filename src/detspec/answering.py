"""One call of a subject's function, in the process where it lives."""

import functools
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from detspec.commands import Refusal
from detspec.encoding import arrays_in, map_arrays
from detspec.isolation.process import Died, Rubbish, TimeIsUp
from detspec.onnx_models import OnnxModel
from detspec.reports.embedding import signature_of
from detspec.spec.core.domain import Case
from detspec.spec.core.dtypes import Array, Dtype
from detspec.spec.core.errors import UsageError
from detspec.spec.core.operation import Operation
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
    strided: bool = False
    """The arrays were not contiguous."""
    died: bool = False
    """The subject's process ended, or was ended because it printed rubbish."""
    memory: float | None = None
    """The GiB that it went beyond, if that is why it died."""
    dear: bool = False
    """Another reply like it would again take long, so few can be afforded."""

    @property
    def answered(self) -> bool:
        return self.crash is None and self.hang is None and self.malformed is None


class Answerer:
    """`function` stands in for the subject's own, where that is a program."""

    def __init__(self, subject: Subject, function: Callable[..., Any] | None = None) -> None:
        self._record = record = subject.record
        self._watches_inputs = not (subject.in_place or function)
        self._convert = _to_torch(subject.device) if subject.arrays == "torch" else np.ndarray.copy
        self._function = function or subject.function
        if isinstance(self._function, OnnxModel):
            self._function = self._function.loaded()
        if record.driver is not in_batches:
            for one in filter(None, (self._function, subject.forward)):
                _check_signature(record, one)
        if record.driver:
            self._function = functools.partial(record.driver, self._function, subject.forward)

    def reply(self, case: Case, dtype: Dtype, strided: bool) -> Reply:
        original = self._record.arguments(case, dtype)
        convert = (lambda array: spaced(self._convert(array))) if strided else self._convert
        given = map_arrays(convert, original)
        positional, keywords = self._record.split(given)
        try:
            with np.errstate(all="ignore"):
                raw = self._function(*positional, **keywords)
        except (KeyboardInterrupt, TimeIsUp, Died, Rubbish):
            raise
        except Refusal as refusal:
            return Reply(crash=str(refusal))
        except BaseException as error:  # a panic in a Rust extension is no Exception
            return Reply(crash=_describe(error), strided=strided)
        watched = original.items() if self._watches_inputs else ()
        overwritten = tuple(name for name, value in watched if _differ(value, given[name]))
        return read_reply(self._record, case, raw, overwritten=overwritten, strided=strided)


@np.errstate(all="ignore")  # a wrong output may hold any number
def read_reply(record: Operation, case: Case, raw: Any, **circumstances: Any) -> Reply:
    try:
        output = record.returns.read(raw, **record.returns.options(case))
    except (ValueError, TypeError, LookupError, ArithmeticError) as error:
        problem = f"{error} (the output is of type {type(raw).__name__})"
        return Reply(malformed=problem, **circumstances)
    # A copy, since the subject may use its buffers again.
    return Reply(map_arrays(np.ndarray.copy, output), **circumstances)


def spaced(array: Any) -> Any:
    """An equal array or tensor that has a gap after each element."""
    shape = (*array.shape, 2)
    wide = array.new_zeros(shape) if hasattr(array, "new_zeros") else np.zeros(shape, array.dtype)
    wide[..., 0] = array
    return wide[..., 0]


def _check_signature(record: Operation, function: Callable[..., Any]) -> None:
    try:
        signature = signature_of(function)
    except (ValueError, TypeError):
        return  # a compiled function: the first call will tell
    positional, keywords = record.split(dict.fromkeys(record.argument_names))
    try:
        signature.bind(*positional, **keywords)
    except TypeError as error:
        name = getattr(function, "__name__", "the function")
        raise UsageError(
            f"{name}({', '.join(signature.parameters)}) cannot be called as "
            f"{record.signature}: {error}. Wrap it in a function that takes these arguments."
        ) from None


def _to_torch(device: str) -> Callable[[Array], Any]:
    try:
        import torch
    except ImportError:
        raise UsageError("Torch arrays need: pip install 'detspec[torch]'") from None
    try:
        torch.zeros(1, device=device).cpu()
    except Exception as error:
        reason = str(error).strip().partition("\n")[0]
        raise UsageError(f"The device {device!r} is not available: {reason}") from None

    def convert(array: Array) -> Any:
        if array.dtype.kind == "V":  # bfloat16
            return torch.from_numpy(array.astype(np.float32)).to(device, torch.bfloat16)
        tensor = torch.from_numpy(array.copy())
        return tensor if device == "cpu" else tensor.to(device)

    return convert


def _differ(before: Any, after: Any) -> bool:
    if isinstance(before, np.ndarray):
        now = after if isinstance(after, np.ndarray) else as_array(after)
        if now.shape == before.shape and now.tobytes() == before.tobytes():
            return False
        return not np.array_equal(before, now)
    if not isinstance(before, dict | list | tuple):
        return False
    old, new = list(arrays_in(before)), list(arrays_in(after))
    return len(old) != len(new) or any(map(_differ, old, new))


def _describe(error: BaseException) -> str:
    frame = traceback.extract_tb(error.__traceback__)[-1]
    place = f" ({Path(frame.filename).name}, line {frame.lineno})"
    text = str(error).strip().partition("\n")[0][:300]
    return f"{type(error).__name__}: {text}{'' if frame.filename == __file__ else place}"
