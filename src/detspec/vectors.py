"""Cases in a file, for a device that detspec cannot call. Each line is a request to a command."""

import itertools
import json
import zlib
from collections.abc import Iterator
from importlib import metadata
from typing import Any

from detspec.commands import FORMAT, request_line
from detspec.encoding import DTYPE_NAMES, NON_FINITE, to_json
from detspec.recordings import MOST_BYTES
from detspec.spec.core.errors import UsageError
from detspec.spec.core.operation import Operation
from detspec.subjects import Subject
from detspec.supply import Supply

MOST_EXAMPLES = 100_000
# Each set numbers its cases from its own multiple of this, so that answers to one set are not
# taken for answers to another. Every id fits an int32.
_IDS_PER_SET, _SETS = 1_000_000, 2000


def vector_lines(subject: Subject, seed: int, examples: int) -> Iterator[str]:
    """The cases of `verify` with the same settings: probes, small ones, then large ones."""
    if not 1 <= examples <= MOST_EXAMPLES // len(subject.spaces()):
        raise UsageError(f"A set has from 1 to {MOST_EXAMPLES} examples, over all its dtypes.")
    record, calls = subject.record, []
    for space in subject.spaces():
        supply = Supply(record, space, seed)
        small = (case for case, _ in itertools.islice(supply.small(), examples))
        for probe, cases in ((True, supply.probes()), (False, small), (False, supply.large())):
            calls += [(space.dtype, probe, record.arguments(case, space.dtype)) for case in cases]
    about = {
        "detspec": metadata.version("detspec"),
        "seed": seed,
        "cases": len(calls),
        "options": list(subject.options),
    }
    settings = [record.name, about, subject.dtypes, subject.domain, subject.fixed]
    first = zlib.crc32(json.dumps(to_json(settings)).encode()) % _SETS * _IDS_PER_SET
    written = 0
    for number, (dtype, probe, arguments) in enumerate(calls, first):
        more = {"set": about, "dtype": dtype.name, "probe": probe}
        line = request_line(number, record.name, arguments, **more)
        if (written := written + len(line)) > MOST_BYTES:
            raise UsageError("The set would be too large to audit. Narrow the domain.")
        yield line


def schema(record: Operation) -> dict[str, Any]:
    """Of one line of vectors. That of an answer is under `$defs`."""

    def named(properties: dict[str, Any], **more: Any) -> dict[str, Any]:
        return {"type": "object", "properties": properties, "required": [*properties], **more}

    def defined(name: str) -> dict[str, str]:
        return {"$ref": f"#/$defs/{name}"}

    count = {"type": "integer", "minimum": 0}
    example = record.settle(next(iter(record.probes(record.space()))), record.space().dtype)
    arguments = {
        name: defined("array" if hasattr(value, "shape") else "value")
        for name, value in record.arguments(example, record.space().dtype).items()
    }
    about = {
        "detspec": {"type": "string", "description": "The version that wrote the set."},
        "seed": {"type": "integer"},
        "cases": count | {"description": "How many lines the whole set has."},
        "options": {"type": "array", "items": {"type": "string"}},
    }
    line = {
        "format": {"const": FORMAT},
        "id": count,
        "operation": {"const": record.name},
        "set": named(about),
        "dtype": {"enum": list(record.dtypes), "description": "That of the main arrays."},
        "probe": {"type": "boolean", "description": "The case tells conventions apart."},
        "input": named(arguments, additionalProperties=False),
    }
    array = {
        "dtype": {"enum": list(DTYPE_NAMES)},
        "shape": {"type": "array", "items": count},
        "data": defined("numbers"),
    }
    output = defined("value") | {"description": record.returns.description}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": f"One case of {record.signature}",
        **named(line),
        "$defs": {
            "answer": {
                "oneOf": [
                    named({"id": count, "output": output}),
                    named({"id": count, "error": {"type": "string", "minLength": 1}}),
                ]
            },
            "array": named(array),
            "numbers": {
                "anyOf": [
                    {"type": ["number", "boolean"]},
                    {"enum": list(NON_FINITE)},
                    {"type": "array", "items": defined("numbers")},
                ]
            },
            "value": {
                "items": defined("value"),
                "if": {"type": "object", "required": ["dtype", "data"]},
                "then": defined("array"),
                "else": {"additionalProperties": defined("value")},
            },
        },
    }
