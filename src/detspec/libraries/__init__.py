"""Built-in subjects. Each module or package here adapts one library, and names it `LIBRARY`.

Adapters import their library inside the function, so that nothing is loaded until it is asked
for. Standalone tests embed their source.
"""

import importlib
import importlib.util
import os
import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from types import ModuleType
from typing import Any, Unpack

from detspec.spec.core.errors import UsageError, pick
from detspec.spec.core.operation import Operation
from detspec.subjects import Settings, Subject, as_subject

TORCH = Settings(arrays="torch")


def stay_offline() -> None:
    """These libraries call home, or install packages, unless they are told not to."""
    os.environ.update(YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", ORT_DISABLE_TELEMETRY="1")


@dataclass(frozen=True)
class Adapter:
    operation: str
    name: str
    function: Callable[..., Any]
    settings: Settings = field(default_factory=Settings)
    """Among them the domain that the library documents."""


@dataclass(frozen=True)
class Library:
    """Its module, or that package's family modules, list `ADAPTERS` and `CONVENTIONS`."""

    name: str
    home: str
    """The name of its module here."""
    modules: tuple[str, ...]
    """What must be installed."""
    extra: str
    version: str
    """The release that the conventions were taken from."""

    @cached_property
    def _families(self) -> list[ModuleType]:
        home = importlib.import_module(self.home)
        found = pkgutil.iter_modules(getattr(home, "__path__", []), f"{self.home}.")
        return [home, *(importlib.import_module(module.name) for module in found)]

    @property
    def adapters(self) -> list[Adapter]:
        return [adapter for family in self._families for adapter in getattr(family, "ADAPTERS", ())]

    @property
    def conventions(self) -> dict[str, Mapping[str, object]]:
        """By operation: what `like=` requires. It never calls the library."""
        tables = (getattr(family, "CONVENTIONS", {}) for family in self._families)
        return {operation: values for table in tables for operation, values in table.items()}

    @property
    def missing_modules(self) -> list[str]:
        return [module for module in self.modules if importlib.util.find_spec(module) is None]

    def subjects(self, **overrides: Unpack[Settings]) -> list[Subject]:
        """The built-in subjects. An override reaches those subjects that it has a meaning for."""
        if missing := self.missing_modules:
            raise UsageError(
                f"{missing[0]} is not installed, and the subjects of {self.name} need it. "
                f"Install it alone, or with the extra {self.extra!r}: "
                f"pip install 'detspec[{self.extra}]'"
            )
        stay_offline()
        if unusable := {"arrays", "forward", "name", "options"} & set(overrides):
            raise UsageError(f"Built-in subjects set {unusable.pop()!r} themselves.")
        built = [
            as_subject(a.operation, a.function, **(a.settings | Settings(name=a.name)))
            for a in self.adapters
        ]
        for kind, given, known in (
            ("domain key", "domain", [limit.key for s in built for limit in s.record.limits]),
            ("axis", "conventions", [axis.name for s in built for axis in s.record.axes]),
            ("dtype", "dtypes", [dtype for s in built for dtype in s.record.dtypes]),
        ):
            for key in dict(overrides).get(given, ()):  # type: ignore[attr-defined]
                pick(f"{kind} for {self.name}", key, dict.fromkeys(known))
        fitted = [(subject, _meaningful(overrides, subject)) for subject in built]
        chosen = (as_subject(s.operation, s, **own) for s, own in fitted if own is not None)
        return [replace(subject, library=self.name) for subject in chosen]

    def conventions_of(self, record: Operation) -> Mapping[str, object]:
        if record.name not in self.conventions:
            raise UsageError(
                f"No conventions of {self.name} are stored for {record.name}, "
                f"only for {', '.join(self.conventions)}."
            )
        # A round trip is judged without some of the operation's axes.
        axes = {axis.name for axis in record.axes}
        return {
            axis: value for axis, value in self.conventions[record.name].items() if axis in axes
        }


def _meaningful(overrides: Settings, subject: Subject) -> Settings | None:
    """The overrides that apply to `subject`, or None if it has none of the dtypes asked for."""
    record, own = subject.record, overrides.copy()
    keys, axes = {limit.key for limit in record.limits}, {axis.name for axis in record.axes}
    own["domain"] = {k: v for k, v in overrides.get("domain", {}).items() if k in keys}
    own["conventions"] = {k: v for k, v in overrides.get("conventions", {}).items() if k in axes}
    if "dtypes" in overrides:
        own["dtypes"] = [dtype for dtype in overrides["dtypes"] if dtype in record.dtypes]
        if not own["dtypes"]:
            return None
    return own


@cache
def libraries() -> Mapping[str, Library]:
    modules = pkgutil.iter_modules(__path__, f"{__name__}.")
    found = (importlib.import_module(module.name).LIBRARY for module in modules)
    return {one.name: one for one in found}


def library(name: str) -> Library:
    return pick("library", name, libraries())
