"""Calls that a user recorded, in `.npz` or JSON lines. Nothing is ever unpickled."""

import json
import re
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np

from detspec.encoding import DEEPEST, arrays_in, check_size, from_json
from detspec.spec.core.domain import Case
from detspec.spec.core.dtypes import Dtype
from detspec.spec.core.errors import UsageError
from detspec.spec.core.operation import Operation

MOST_BYTES = 2**30
"""Of a file, and of what an `.npz` unpacks to."""

# The keys that say what an entry is, beside the arguments and the output.
_ABOUT = ("format", "operation", "set", "probe", "error")
_NOT_SPACE = re.compile(r"[^\s\ufeff]")


@dataclass(frozen=True)
class Recording:
    place: str
    """The file and the line or case, for messages."""
    arguments: list[Any]
    """In the order of the operation's signature."""
    entry: Mapping[str, Any]
    """All that was recorded with them, such as "output" and "id"."""

    def case(self, record: Operation, dtype: Dtype | None = None) -> tuple[Case, Dtype]:
        """By default in the dtype of the recorded arrays. Raises UsageError."""
        try:
            dtype = dtype or record.dtype_of(self.arguments)
            return record.case_from(self.arguments, dtype), dtype
        except (UsageError, AttributeError) as error:
            raise UsageError(f"{self.place}: {error}") from None


def read_recordings(
    path: str | Path, record: Operation, defaults: Mapping[str, Any] | None = None
) -> list[Recording]:
    """At least one. `defaults` stand in for arguments that were left out. Raises UsageError."""
    recordings = [recording(*pair, record, defaults or {}) for pair in entries(path)]
    if not recordings:
        raise UsageError(f"{path} holds no case.")
    return recordings


def recording(
    place: str, entry: Mapping[str, Any], record: Operation, defaults: Mapping[str, Any]
) -> Recording:
    given = entry.get("input", entry)
    # `input` is also the name of some operations' first argument.
    named = {**defaults, **(given if isinstance(given, dict) else entry)}
    if (operation := entry.get("operation", record.name)) != record.name:
        raise UsageError(f"{place} is a case of {operation!s:.80}, not of {record.name}.")
    if missing := [name for name in record.argument_names if name not in named]:
        raise UsageError(
            f"{place} has no {missing[0]!r}, which {record.signature} needs. "
            f"It has: {', '.join(named) or 'nothing':.300}."
        )
    for field in record.fields:
        if isinstance(text := named.get(field.name), str) and field.type in ("main", "real"):
            raise UsageError(f"{place}: {field.name} is the text {text!r:.40}, not a number.")
        if isinstance(empty := named.get(field.name), list) and not empty and field.shape:
            named[field.name] = np.zeros([0 if isinstance(n, str) else n for n in field.shape])
            named[field.name] = field.cast(named[field.name], record.space().dtype)
    return Recording(place, [named[name] for name in record.argument_names], entry)


def entries(path: str | Path) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each object in the file, with its arrays decoded, and where it stands."""
    path = Path(path)
    try:
        if path.stat().st_size > MOST_BYTES:
            raise UsageError(f"{path} is larger than {MOST_BYTES // 2**30} GiB.")
        found = _in_archive(path) if path.suffix.lower() == ".npz" else _in_text(path)
        for place, entry in found:
            if not isinstance(entry, dict):
                raise UsageError(f"{place} is not an object with named values.")
            for key in _ABOUT:
                if list(arrays_in(entry.get(key))):
                    raise UsageError(f"{place}: {key} cannot hold an array.")
            yield place, entry
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror or error}.") from None


def _in_text(path: Path) -> Iterator[tuple[str, Any]]:
    content, decoder, line, start, end = path.read_bytes(), json.JSONDecoder(), 1, 0, 0
    try:
        text = content.decode(json.detect_encoding(content))
        while following := _NOT_SPACE.search(text, end):
            line, start = line + text.count("\n", start, following.start()), following.start()
            value, end = decoder.raw_decode(text, start)
            place = f"{path}, line {line}"
            if isinstance(value, list):
                places = [f"{place}, case {number}" for number in range(len(value))]
                yield from zip(places, map(_decoded_entry, value, places), strict=True)
            else:
                yield place, _decoded_entry(value, place)
    except UnicodeDecodeError:
        raise UsageError(f"{path} is neither JSON lines nor named .npz.") from None
    except UsageError:
        raise
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path}, line {line} is not JSON: {error}.") from None


def _decoded_entry(value: Any, place: str) -> Any:
    if not isinstance(value, dict):
        return value
    return {key: from_json(item, f"{place}: {key}") for key, item in value.items()}


def _in_archive(path: Path) -> Iterator[tuple[str, Any]]:
    """A key such as `3/predictions/0/boxes` is a path through lists and dicts."""
    tree: dict[str, Any] = {}
    for key, array in _arrays(path):
        *folders, last = key.split("/", DEEPEST)
        node = tree
        for folder in folders:
            node = node.setdefault(folder, {})
            if not isinstance(node, dict):
                raise UsageError(f"In {path}, {folder} is an array, so there can be no {key}.")
        if last in node:
            raise UsageError(f"In {path}, {key} names two things.")
        node[last] = array if array.ndim else array.item()
    if not isinstance(cases := _with_lists(tree, path), list):
        yield str(path), cases
        return
    yield from ((f"{path}, case {number}", case) for number, case in enumerate(cases))


def _arrays(path: Path) -> Iterator[tuple[str, Any]]:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MOST_BYTES:
                raise ValueError(f"it unpacks to more than {MOST_BYTES // 2**30} GiB")
            for name in archive.namelist():
                with archive.open(name) as file, np.errstate(all="ignore"):
                    array = np.lib.format.read_array(file, allow_pickle=False)
                check_size(array.shape, name)
                array = array.astype(array.dtype.newbyteorder("="))
                if array.dtype.kind == "U":
                    array.tobytes().decode("utf-32")  # NumPy does not check its characters
                yield name.removesuffix(".npy"), array
    except (
        *(zipfile.BadZipFile, zlib.error, EOFError, RuntimeError),
        *(ValueError, TypeError, SyntaxError, TokenError, MemoryError),
    ) as error:
        hint = " Save lists and dicts under keys like output/0/boxes." * ("pickle" in str(error))
        raise UsageError(f"Cannot read {path} as .npz: {error}.{hint}") from None


def _with_lists(node: Any, path: Path) -> Any:
    if not isinstance(node, dict):
        return node
    if not all(key.isdecimal() for key in node):
        return {key: _with_lists(item, path) for key, item in node.items()}
    if gaps := [number for number in range(len(node)) if str(number) not in node]:
        raise UsageError(f"The numbered keys of {path} must count from 0, but lack {gaps[0]}.")
    return [_with_lists(node[str(number)], path) for number in range(len(node))]
