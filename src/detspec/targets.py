"""From a target on the command line to the function that it names."""

import functools
import importlib
import importlib.util
import inspect
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from detspec.libraries import stay_offline
from detspec.spec.core.errors import UsageError, pick


def load(target: str) -> tuple[Callable[..., Any], tuple[ModuleType, str]]:
    """Import `package.module:function` or `file.py:function`. Also gives where it was found."""
    source, _, path = target.rpartition(":")
    if not source or not path:
        raise UsageError(
            f"The target {target!r} names no function. "
            "Write package.module:function or file.py:function."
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
