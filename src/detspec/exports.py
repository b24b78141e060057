"""Lets a package offer its modules' public names without importing them all."""

import importlib
import pkgutil
import sys
from typing import Any


def find(package: str, name: str, first: tuple[str, ...] = ()) -> Any:
    """The object that some public module of `package` lists as `name` in `__all__`."""
    found = pkgutil.walk_packages(sys.modules[package].__path__, f"{package}.")
    modules = [module.name for module in found if "._" not in module.name]
    preferred = tuple(f"{package}.{prefix}" for prefix in first)
    modules.sort(key=lambda module: not module.startswith(preferred))
    # Tools probe for names such as __wrapped__, which must not import everything.
    for module_name in () if name.startswith("_") else modules:
        module = importlib.import_module(module_name)
        if name in getattr(module, "__all__", ()):
            setattr(sys.modules[package], name, getattr(module, name))
            return getattr(module, name)
    raise AttributeError(f"module {package!r} has no attribute {name!r}")
