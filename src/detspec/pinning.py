"""Arguments and sizes that a subject has built in, and that every case must therefore have."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from detspec.spec.core.domain import Case
from detspec.spec.core.dtypes import FLOAT64
from detspec.spec.core.errors import UsageError, pick
from detspec.spec.core.fields import Field, integer
from detspec.spec.core.operation import Operation

_LARGEST_SIZE = 10**6


def parse_fixed(record: Operation, given: Mapping[str, object]) -> dict[str, Any]:
    """Values may be text, such as "0.45" or "7,7"."""
    sizes = (name for field in record.fields for name in field.shape if isinstance(name, str))
    known = {name: replace(integer(name, 1), most=_LARGEST_SIZE) for name in sizes}
    known |= {field.name: field for field in record.fields if field.plain}
    what = f"scalar argument or dimension of {record.name}"
    return {name: _parse(pick(what, name, known), value) for name, value in given.items()}


def _parse(field: Field, given: object) -> Any:
    if field.type == "choice":
        choices = {str(value).lower(): value for value in field.simplest}
        return pick(f"value of {field.name}", str(given).lower(), choices)
    try:
        numbers = np.array(re.split("[,x]", str(given).strip("()[]")), float)
        value = field.hold(numbers if field.shape else numbers.item(), FLOAT64)
        if np.shape(value) == field.shape and (value == numbers).all() and field.is_valid(value):
            return value
    except (ValueError, OverflowError):
        pass
    raise UsageError(f"{field.name} cannot be fixed at {given!r}.")


def domain_for(record: Operation, fixed: Mapping[str, Any]) -> dict[str, Any]:
    """Where the domain has keys for what is fixed, builders can aim their hard cases at it."""
    keys = {limit.key for limit in record.limits}
    return {
        key: value
        for name, value in fixed.items()
        for key in (end + name.removeprefix("max_") for end in ("min_", "max_"))
        if key in keys and np.ndim(value) == 0
    }


def pinned(record: Operation, fixed: Mapping[str, Any]) -> Operation:
    """`record` with only such cases."""
    values = {f.name: fixed[f.name] for f in record.fields if f.plain and f.name in fixed}
    sizes = {name: size for name, size in fixed.items() if name not in values}

    def fitted(built: Case) -> Case:
        """Arrays are cut short or repeated. One that is empty stays so, and is left out later."""
        case = built | values
        for field in record.fields:
            for axis, name in enumerate(field.shape):
                if name in sizes and np.shape(case[field.name])[axis] not in (0, sizes[name]):
                    indices = np.arange(sizes[name])
                    case[field.name] = np.take(case[field.name], indices, axis, mode="wrap")
        return case

    def each(cases: Iterable[Case]) -> Iterable[Case]:
        return map(fitted, cases)

    def precondition(case: Case) -> bool:
        has = record.sizes(case) | {name: case[name] for name in values}
        return all(has[name] == fixed[name] for name in fixed) and record.precondition(case)

    return replace(
        record,
        probes=lambda space: each(record.probes(space)),
        build=lambda source, space: fitted(record.build(source, space)),
        build_large=lambda source, space: each(record.build_large(source, space)),
        precondition=precondition,
    )
