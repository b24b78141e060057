"""What is true: for each operation its conventions, domain, cases and rules.

`core` holds the vocabulary. Every other module belongs to a family, and may list records in
`OPERATIONS`.
"""

import importlib
import pkgutil
from collections.abc import Mapping
from functools import cache

from detspec.spec.core.errors import pick
from detspec.spec.core.operation import Operation


@cache
def operations() -> Mapping[str, Operation]:
    """Every operation, by name."""
    modules = pkgutil.walk_packages(__path__, f"{__name__}.")
    return {
        record.name: record
        for module in modules
        for record in getattr(importlib.import_module(module.name), "OPERATIONS", ())
    }


def operation(name: str) -> Operation:
    return pick("operation", name, operations())
