"""Reading a JSON result back into records."""

import json
import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from detspec.encoding import decoded
from detspec.results import FORMAT, Finding, Part, Result
from detspec.spec.core.errors import UsageError

_MOST_BYTES = 2**30


@dataclass(frozen=True)
class Saved:
    seed: int
    results: list[Result]


def read_results(path: str | Path) -> Saved:
    """Raises UsageError. Keys that this version does not know are ignored."""
    try:
        if Path(path).stat().st_size > _MOST_BYTES:
            raise ValueError("it is larger than 1 GiB")
        document = json.loads(Path(path).read_bytes(), parse_int=_integer)
        if not isinstance(document, dict) or "format" not in document:
            raise ValueError("it is not a result of detspec, which has the key `format`")
        if document["format"] != FORMAT:
            raise ValueError(f"it has format {document['format']!r}, and detspec reads {FORMAT}")
        saved = _validated(document, Saved)
        return Saved(saved.seed, [_result_with_arrays(result) for result in saved.results])
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    except json.JSONDecodeError as error:
        raise UsageError(f"Cannot read {path}: it is not JSON. {error}.") from None
    except RecursionError:
        raise UsageError(f"Cannot read {path}: it is nested too deeply.") from None
    except ValueError as error:
        raise UsageError(f"Cannot read {path}: {error}.") from None


def _integer(digits: str) -> int:
    if math.isinf(float(digits)):
        raise ValueError(f"the number {digits:.20}... is too large")
    return int(digits)


def result_from_json(entry: Any) -> Result:
    """Raises ValueError."""
    return _result_with_arrays(_validated(entry, Result))


def _validated[T](entry: Any, record: type[T]) -> T:
    try:
        return msgspec.convert(entry, record)
    except msgspec.ValidationError as error:
        raise ValueError(str(error)) from None


def _result_with_arrays(result: Result) -> Result:
    findings, fixed = ([*map(_with_arrays, some)] for some in (result.findings, result.fixed))
    return replace(result, findings=findings, fixed=fixed)


def _with_arrays(finding: Finding) -> Finding:
    try:
        parts = [replace(part, value=decoded(part.value, part.name)) for part in finding.parts]
        _check_shapes(parts)
        calls = [*decoded(finding.earlier, "earlier"), decoded(finding.input, "input")]
        if not all(isinstance(call, dict) for call in calls):
            raise ValueError("a call is an array, and not arguments by name")
        return replace(
            finding,
            input=calls[-1],
            earlier=calls[:-1],
            parts=parts,
            expected_value=decoded(finding.expected_value, "expected_value"),
            actual_value=decoded(finding.actual_value, "actual_value"),
        )
    except ValueError as error:
        raise ValueError(f"in a finding of {finding.rule}, {error}") from None


def _check_shapes(parts: list[Part]) -> None:
    sizes: dict[str, int] = {}
    for part in parts:
        shape = np.shape(part.value)
        if shape and not np.can_cast(np.asarray(part.value).dtype, float):
            raise ValueError(f"the part {part.name} does not hold numbers")
        if len(shape) != len(part.dimensions) or any(
            size != (sizes.setdefault(name, size) if isinstance(name, str) else name)
            for name, size in zip(part.dimensions, shape, strict=True)
        ):
            raise ValueError(f"the part {part.name} does not have the shape of its dimensions")
