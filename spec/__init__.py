"""What is true: for each operation its conventions, domain, cases and rules.

`core` holds the vocabulary. Every other module belongs to a family, and may list records in
`OPERATIONS` and `CLAIMS`.
"""

import importlib
import pkgutil
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

from detspec.spec.core.claims import Claim
from detspec.spec.core.errors import pick
from detspec.spec.core.operation import Operation


def _listed(name: str) -> Iterator[Any]:
    for module in pkgutil.walk_packages(__path__, f"{__name__}."):
        if not module.name.startswith(f"{__name__}.core"):
            yield from getattr(importlib.import_module(module.name), name, ())


@cache
def operations() -> Mapping[str, Operation]:
    """Every operation, by name."""
    return {record.name: record for record in _listed("OPERATIONS")}


def claims() -> list[Claim]:
    return list(_listed("CLAIMS"))


def operation(name: str) -> Operation:
    return pick("operation", name, operations())
