"""Lets a package offer its modules' public names without importing them all."""

import importlib
import importlib.util
import pkgutil
import sys
from pathlib import Path
from typing import Any


def find(package: str, name: str) -> Any:
    """The object that some public module of `package` lists as `name` in `__all__`."""
    found = pkgutil.walk_packages(sys.modules[package].__path__, f"{package}.")
    # Tools probe for names such as __wrapped__, which must not import everything.
    for module_name in () if name.startswith("_") else (one.name for one in found):
        # Reading a module is far quicker than importing it, and loads no torch.
        if "._" in module_name or f'"{name}"' not in _source(module_name):
            continue
        module = importlib.import_module(module_name)
        if name in getattr(module, "__all__", ()):
            setattr(sys.modules[package], name, getattr(module, name))
            return getattr(module, name)
    raise AttributeError(f"module {package!r} has no attribute {name!r}")


def _source(module_name: str) -> str:
    specification: Any = importlib.util.find_spec(module_name)
    return Path(specification.origin).read_text("utf-8")
