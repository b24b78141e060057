"""JSON files, checked against a type."""

import codecs
import json
from pathlib import Path
from typing import Any

import msgspec

from detspec.evaluation.readers.common import read_bytes
from detspec.spec.core.errors import UsageError


def read_json(path: Path, kind: Any) -> Any:
    data = read_bytes(path).removeprefix(codecs.BOM_UTF8)
    try:
        try:
            return msgspec.json.decode(data, type=kind, strict=False)
        except msgspec.ValidationError:
            raise
        except msgspec.DecodeError:
            # Python writes NaN, which is not JSON. Its own parser gets as far as the record.
            return msgspec.convert(json.loads(data), kind, strict=False)
    except msgspec.ValidationError as error:
        cause, _, record = str(error).partition(" - at `$")
        raise UsageError(f"{path}{_record(record)}: {cause}.") from None
    except json.JSONDecodeError as error:
        cut = error.pos >= len(error.doc.rstrip()) or not error.doc.rstrip().endswith(("]", "}"))
        cause = "it is truncated or is not JSON" if cut else "it is not valid JSON"
        where = f"line {error.lineno}, column {error.colno}"
        raise UsageError(f"{path}, {where}: {cause} ({error.msg}).") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} cannot be read as JSON: {error}.") from None


def _record(json_path: str) -> str:
    name = json_path.strip(".`")
    return name and f", {'record ' * name.startswith('[')}{name}"
