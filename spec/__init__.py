"""What is true: for each operation its conventions, domain, cases and rules.

`core` holds the vocabulary. Every other module belongs to a family, and may list records in
`OPERATIONS` and `CLAIMS`.
"""

import importlib
import pkgutil
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import Any

from detspec.spec.core.claims import Claim
from detspec.spec.core.errors import pick
from detspec.spec.core.operation import Operation


def _listed(name: str) -> Iterator[tuple[str, Any]]:
    """Each entry of the lists called `name`, with its family."""
    for module in pkgutil.walk_packages(__path__, f"{__name__}."):
        family = module.name.split(".")[2]
        if family != "core":
            for entry in getattr(importlib.import_module(module.name), name, ()):
                yield family, entry


@cache
def families() -> Mapping[str, Sequence[Operation]]:
    grouped: dict[str, list[Operation]] = {}
    for family, record in _listed("OPERATIONS"):
        grouped.setdefault(family, []).append(record)
    return grouped


@cache
def operations() -> Mapping[str, Operation]:
    """Every operation, by name."""
    return {record.name: record for records in families().values() for record in records}


def operation(name: str) -> Operation:
    return pick("operation", name, operations())


def claims() -> list[Claim]:
    return [claim for _, claim in _listed("CLAIMS")]
