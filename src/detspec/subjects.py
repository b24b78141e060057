"""A subject: a function under test, with what its owner declares about it."""

import functools
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from types import ModuleType
from typing import Any, Literal, TypedDict, Unpack

from detspec import spec
from detspec.commands import Command
from detspec.onnx_models import OnnxModel
from detspec.pinning import domain_for, parse_fixed, pinned
from detspec.spec.core.axes import Value
from detspec.spec.core.domain import Space
from detspec.spec.core.errors import UsageError, pick
from detspec.spec.core.operation import Operation
from detspec.spec.core.options import BATCHES

type Function = Callable[..., Any] | str | os.PathLike[str]
"""A function, a `Command`, or a target such as "model.onnx"."""


class PlainSettings(TypedDict, total=False):
    """The settings that are data, and so are saved as they are."""

    name: str
    arrays: Literal["numpy", "torch"]
    dtypes: Sequence[str]
    device: str
    like: str | None
    conventions: Mapping[str, object]
    domain: Mapping[str, object]
    options: Sequence[str]
    in_place: bool
    timeout: float
    fixed: Mapping[str, object]
    isolate: bool | None
    memory: float


class Settings(PlainSettings, total=False):
    """The fields of `Subject` that users set."""

    forward: Callable[..., Any] | None


@dataclass(frozen=True)
class Subject:
    operation: str
    function: Callable[..., Any]
    name: str
    arrays: Literal["numpy", "torch"] = "numpy"
    dtypes: Sequence[str] = ()
    """Types of the main arrays. None given means the operation's default."""
    device: str = "cpu"
    like: str | None = None
    """A library whose stored conventions the function must follow."""
    conventions: Mapping[str, object] = field(default_factory=dict)
    """Axis values that the function must follow. They override `like`."""
    domain: Mapping[str, object] = field(default_factory=dict)
    options: Sequence[str] = ()
    """The operation's further inputs that the function takes. They are varied too."""
    in_place: bool = False
    """The function may overwrite its inputs."""
    forward: Callable[..., Any] | None = None
    """The step that the function undoes. It is then judged by the round trip."""
    timeout: float = 30
    """Seconds after which a call is a hang. Slow functions get more on large inputs."""
    fixed: Mapping[str, object] = field(default_factory=dict)
    """Scalar arguments and sizes that the function has built in. Every case has these."""
    isolate: bool | None = None
    """Whether to call it in a process of its own. None: if that would change nothing else."""
    memory: float = 4
    """GiB that a process of its own may take, beyond what it inherits."""
    target: str | None = field(default=None, repr=False)
    """The text that the function was loaded by, if it was."""
    library: str | None = field(default=None, repr=False)
    """The library whose built-in subject this is."""
    origin: tuple[ModuleType, str] | None = field(default=None, repr=False)
    """The module and the dotted name that the function was loaded by, if it was."""

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        return self.function(*arguments, **options)

    @property
    def is_foreign(self) -> bool:
        """Whether it is a program or a model, which gets values and never sees our arrays."""
        return isinstance(self.function, Command | OnnxModel)

    @functools.cached_property
    def record(self) -> Operation:
        record = spec.operation(self.operation)
        if self.forward is not None:
            if record.round_trip is None:
                raise UsageError(f"{record.name} undoes no step, so it takes no forward function.")
            record = record.round_trip
        is_metric = all(hasattr(self.function, method) for method in ("update", "compute"))
        if is_metric and not isinstance(self.function, type):
            raise UsageError("Every case needs a new metric object: pass its class.")
        record = record.with_options([*self.options, *[BATCHES.name] * is_metric])
        return pinned(record, parse_fixed(record, self.fixed)) if self.fixed else record

    def spaces(self) -> list[Space]:
        names: Sequence[str | None] = list(dict.fromkeys(self.dtypes)) or [None]
        domain = {**self.domain, **domain_for(self.record, parse_fixed(self.record, self.fixed))}
        return [self.record.space(name, domain) for name in names]

    def declared(self) -> dict[str, Value]:
        """The conventions that it must follow."""
        return declared_conventions(self.record, self.like, self.conventions)


def declared_conventions(
    record: Operation, like: str | None, conventions: Mapping[str, object]
) -> dict[str, Value]:
    from detspec.libraries import library  # which builds its subjects with this module

    stored = library(like).conventions_of(record) if like else {}
    return record.parse_conventions({**stored, **conventions})


def as_subject(operation: str, function: Function, **settings: Unpack[Settings]) -> Subject:
    """`settings` are laid over those that the function already has. Raises UsageError."""
    for key in settings:
        pick("setting", key, Settings.__annotations__)
    for key in ("dtypes", "options"):
        if isinstance(single := settings.get(key), str):
            raise UsageError(f"{key} is a list: write {key}=[{single!r}].")
    if isinstance(function, str | os.PathLike):
        from detspec.targets import load_subject  # which builds its subjects with this module

        return load_subject(operation, os.fspath(function), **settings)
    if not callable(function):
        raise UsageError(f"The subject must be callable, but is {type(function).__name__}.")
    if isinstance(function, Command):
        function = Subject(operation, function, str(function))
    if not isinstance(function, Subject):
        named = function.func if isinstance(function, functools.partial) else function
        module = getattr(named, "__module__", None) or type(named).__module__
        name = getattr(named, "__name__", type(named).__name__)
        function = Subject(operation, function, f"{module}:{name}")
    if function.operation != operation:
        raise UsageError(f"{function.name} is declared as {function.operation}, not {operation}.")
    settings["conventions"] = {**function.conventions, **settings.get("conventions", {})}
    settings["domain"] = {**function.domain, **settings.get("domain", {})}
    settings["fixed"] = {**function.fixed, **settings.get("fixed", {})}
    made = replace(function, **settings)
    if made.is_foreign and (made.arrays != "numpy" or made.device != "cpu"):
        raise UsageError("The settings arrays and device are for Python functions only.")
    pick("array library", made.arrays, dict.fromkeys(("numpy", "torch")))
    if made.arrays == "numpy" and made.device != "cpu":
        raise UsageError(f"The device {made.device!r} needs torch arrays: NumPy has only the CPU.")
    if not made.timeout > 0:
        raise UsageError("The timeout must be a positive number of seconds.")
    if not made.memory > 0:
        raise UsageError("The memory must be a positive number of GiB.")
    made.spaces()
    made.declared()
    return made


def subject(
    operation: str, **settings: Unpack[Settings]
) -> Callable[[Callable[..., Any]], Subject]:
    """Declare the decorated function as an implementation of `operation`. It stays callable."""
    return lambda function: as_subject(operation, function, **settings)
