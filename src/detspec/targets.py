"""From a target to the subject that it names, and between subjects and their saved settings."""

import functools
import importlib
import importlib.util
import inspect
import os
import sys
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import Any, Unpack, cast

import msgspec

from detspec import spec
from detspec.commands import Command
from detspec.encoding import to_json
from detspec.libraries import library, stay_offline
from detspec.onnx_models import OnnxModel
from detspec.onnx_models.graph import Graph
from detspec.onnx_models.wiring import Wiring
from detspec.pinning import parse_fixed
from detspec.reports.embedding import is_installed
from detspec.spec.core.errors import UsageError, pick
from detspec.subjects import PlainSettings, Settings, Subject, as_subject


class _Saved(PlainSettings):
    """One of `target`, `command` and `library` says where the function is."""

    operation: str
    target: str | None
    command: list[str] | None
    library: str | None
    forward: str | None


def settings_of(subject: Subject) -> dict[str, Any]:
    """What `subject_from` needs, ready for JSON. A function that has no name is left out."""
    function, forward = subject.function, subject.forward
    saved = {key: getattr(subject, key, None) for key in _Saved.__annotations__}
    saved["command"] = function.words if isinstance(function, Command) else None
    saved["target"] = subject.target or _target_of(function)
    saved["forward"] = forward and _target_of(forward)
    if subject.library or (forward and not saved["forward"]):
        saved["target"] = saved["forward"] = None
    return dict(to_json(saved))


def can_be_loaded(subject: Subject) -> bool:
    saved = settings_of(subject)
    return any(saved[key] for key in ("target", "command", "library"))


def subject_from(settings: Mapping[str, Any]) -> Subject:
    """This imports or runs whatever the settings name. Raises UsageError."""
    try:
        saved = dict(msgspec.convert(settings, _Saved, strict=False))  # which reads "inf"
    except (msgspec.ValidationError, UnicodeError) as error:
        raise UsageError(f"The saved settings of a subject cannot be read: {error}.") from None
    operation, target, command, home, forward = (
        cast(Any, saved.pop(key))
        for key in ("operation", "target", "command", "library", "forward")
    )
    given = cast(Settings, saved)
    name = given.get("name", "The subject")
    if home:
        own = {one.name: one for one in library(home).subjects() if one.operation == operation}
        return as_subject(operation, pick(f"subject of {home}", name, own), **given)
    if not target and not command:
        raise UsageError(f"{name} cannot be imported by any name: name a target for it.")
    if forward:
        given["forward"] = load(forward)[0]
    return as_subject(operation, Command(command) if command else target, **given)


def load_subject(operation: str, target: str, **settings: Unpack[Settings]) -> Subject:
    """`target` names a Python function or an ONNX file."""
    settings.setdefault("name", target)
    if target.lower().endswith(".onnx"):
        return replace(_model(operation, target, settings), target=target)
    function, origin = load(target)
    return replace(as_subject(operation, function, **settings), target=target, origin=origin)


def _model(operation: str, path: str, settings: Settings) -> Subject:
    if not Path(path).is_file():
        raise UsageError(f"There is no file {path}.")
    stay_offline()
    graph, record = Graph(path), spec.operation(operation)
    built_in = [option.name for option in record.options if option.name in graph.built_in()]
    settings["options"] = [*dict.fromkeys([*settings.get("options", ()), *built_in])]
    record = record.with_options(settings["options"])
    wiring = Wiring(graph, record, parse_fixed(record, settings.get("fixed", {})))
    settings.setdefault("dtypes", wiring.dtypes())
    settings["domain"] = {**wiring.domain(), **settings.get("domain", {})}
    settings["fixed"] = wiring.fixed
    return as_subject(operation, OnnxModel(os.path.abspath(path), wiring.plan()), **settings)


def _target_of(function: Any) -> str | None:
    module = sys.modules.get(getattr(function, "__module__", None) or "")
    if module is None or module.__name__ == "__main__":
        return None
    members = vars(module).items()
    unwrapped = ((key, one.function if isinstance(one, Subject) else one) for key, one in members)
    if (name := next((key for key, one in unwrapped if one is function), None)) is None:
        return None
    if is_installed(module) or module.__package__:
        return f"{module.__name__}:{name}"
    return f"{os.path.relpath(str(module.__file__))}:{name}"


def load(target: str) -> tuple[Callable[..., Any], tuple[ModuleType, str]]:
    """Import `package.module:function` or `file.py:function`. Also gives where it was found."""
    source, _, path = target.rpartition(":")
    if not source or not path:
        raise UsageError(
            f"The target {target!r} names no function. "
            "Write package.module:function, file.py:function or model.onnx."
        )
    if source.endswith(".py") and not Path(source).is_file():
        raise UsageError(f"There is no file {source}.")
    stay_offline()
    try:
        module = _file(Path(source).resolve()) if source.endswith(".py") else _module(source)
    except (Exception, SystemExit) as error:
        raise UsageError(f"Importing {source} failed: {type(error).__name__}: {error}") from None
    found: Any = module
    for name in path.split("."):
        if not hasattr(found, name):
            public = [
                key for key, value in inspect.getmembers(found) if callable(value) and key[0] != "_"
            ]
            pick(f"function in {source}", name, dict.fromkeys(public))
        found = getattr(found, name)
    if not callable(found):
        raise UsageError(f"{target} is not a function but {type(found).__name__}.")
    return found, (module, path)


def _module(name: str) -> ModuleType:
    sys.path.append(str(Path.cwd()))
    return importlib.import_module(name)


@functools.cache
def _file(path: Path) -> ModuleType:
    sys.path.insert(0, str(path.parent))
    # A file called random.py must not take the place of the module that is already loaded.
    name = path.stem if path.stem not in sys.modules else f"{path.stem}-{len(sys.modules)}"
    specification = importlib.util.spec_from_file_location(name, path)
    assert specification is not None
    assert specification.loader is not None
    module = sys.modules[name] = importlib.util.module_from_spec(specification)
    specification.loader.exec_module(module)
    return module
