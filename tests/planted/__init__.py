"""Functions with a known verdict, to test the verifier with.

Each module lists `FAULTS`, which must be found, and `VARIANTS`, which are right in different
ways and must pass.
"""

import importlib
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass, field

import detspec


@dataclass(frozen=True)
class Planted:
    name: str
    operation: str
    function: Callable
    rule: str = ""
    """For a fault: a rule that it must be reported under, without the operation's name."""
    kind: str = "violation"
    settings: dict = field(default_factory=dict)
    """Keywords of `detspec.verify`."""
    shrinks_to: dict = field(default_factory=dict)
    """For a fault: the most that each dimension of its input may keep."""
    conventions: dict = field(default_factory=dict)
    """For a variant: values that it must be identified as."""

    def __str__(self):
        return f"{self.operation}-{self.name.replace(' ', '-')}"

    def verify(self, **budget):
        return detspec.verify(self.operation, self.function, **{**budget, **self.settings})


def collect(name):
    modules = pkgutil.iter_modules(__path__, f"{__name__}.")
    return [one for m in modules for one in getattr(importlib.import_module(m.name), name, ())]
