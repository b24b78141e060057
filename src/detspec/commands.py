"""A program as a subject: one JSON line goes in for each call, and one comes out."""

import functools
import json
import math
import os
import shlex
import shutil
from collections.abc import Sequence
from typing import Any

import numpy as np

from detspec.encoding import arrays_in, decoded, to_json
from detspec.isolation.process import Echo, Process, Rubbish, execute
from detspec.spec.core.errors import UsageError
from detspec.spec.core.operation import Operation

FORMAT = 1

_LINGER = 0.003


class Refusal(Exception):
    """The program answered with an error."""


class Command:
    """A program and its arguments. A string is split as a shell would, but none is run."""

    def __init__(self, line: "str | os.PathLike[str] | Sequence[str | os.PathLike[str]]") -> None:
        try:
            words = shlex.split(line) if isinstance(line, str) else line
        except ValueError as error:
            raise UsageError(f"The command {line!r} cannot be split into words: {error}.") from None
        self.words = [*map(str, [words] if isinstance(words, os.PathLike) else words)]
        self.folder = os.getcwd()
        if not self.words or "\0" in "".join(self.words):
            raise UsageError("The command is empty, or holds a null character.")

    def __str__(self) -> str:
        return shlex.join(self.words)

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        raise TypeError("A Command is called by detspec: pass it to detspec.verify.")


class Session:
    """The running program, as a function of the operation's arguments."""

    def __init__(self, command: Command, record: Operation) -> None:
        self._command, self._record, self._echo = command, record, Echo()
        self._process: Process | None = None
        self._requests = 0
        """Those made of the current process."""
        self.seconds = math.inf
        self.stray: str | None = None
        """What it printed between two answers, so that no input is to blame."""
        program = command.words[0]
        path = os.path.join(command.folder, program)
        if not shutil.which(path if os.sep in program else program):
            why = "there is no such program. It is run without a shell"
            if os.path.isfile(path):
                why = "it is not executable" if os.sep in program else f"write ./{program}"
            raise UsageError(f"Cannot run {program}: {why}.")

    def start(self, memory: float) -> bool:
        if self._process and self._process.is_alive and self._process.memory == memory:
            return False
        self.restart()
        become = functools.partial(execute, self._command.words, self._command.folder)
        self._process, self._requests = Process(become, memory, self._echo), 0
        return True

    def restart(self) -> bool:
        if self._process:
            self._process.kill()
        return True

    def close(self) -> None:
        if self._process:
            self._process.close()

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        assert self._process is not None
        named = by_name(self._record.argument_names, arguments, keywords)
        try:
            return self._ask(self._process, named)
        except Rubbish as rubbish:
            self.restart()
            if self._requests == 1:
                raise
            self.stray = self.stray or str(rubbish)
        # It may have been printed after the last answer. A new process tells.
        self.start(self._process.memory)
        return self(*arguments, **keywords)

    def _ask(self, process: Process, named: dict[str, Any]) -> Any:
        self._requests += 1
        line = request_line(self._requests, self._record.name, named)
        answer = process.exchange(line.encode(), self.seconds, _line_length)
        answer += process.surplus(_LINGER if self.stray else 0)
        try:
            return output_of(answer, self._requests, named)
        except ValueError as error:
            raise Rubbish(str(error)) from None


def _line_length(received: bytearray) -> int:
    """Up to the last line end, if something stands before it."""
    length = received.rfind(b"\n", -(2**17)) + 1
    return length if length and not received[:length].isspace() else 0


def request_line(number: int, operation: str, named: dict[str, Any], **more: Any) -> str:
    request = {"format": FORMAT, "id": number, "operation": operation, **more}
    return json.dumps(request | {"input": to_json(named)}, separators=(",", ":")) + "\n"


def by_name(names: Sequence[str], arguments: Any, keywords: dict[str, Any]) -> dict[str, Any]:
    positional = iter(arguments)
    return {name: keywords[name] if name in keywords else next(positional) for name in names}


def output_of(printed: bytes, number: int, named: dict[str, Any]) -> Any:
    """Raises ValueError if it is not one answer, and Refusal if it reports an error."""
    try:
        answer = json.loads(printed)
    except (ValueError, RecursionError):
        answer = None
    if not isinstance(answer, dict) or not ("output" in answer or answer.get("error")):
        start = printed[:120].decode(errors="replace").strip()
        raise ValueError(f'the program printed {start!r}, not one line {{"id": N, "output": ...}}')
    if answer.get("id") != number:
        raise ValueError("the answer does not have the id of the request")
    if answer.get("error"):
        raise Refusal(error_text(answer["error"]))
    doubles = any(array.dtype == np.float64 for array in arrays_in(named))
    return as_computed(decoded(answer["output"], "output"), doubles)


def error_text(error: object) -> str:
    """As an exception is described: its kind, a colon and one line."""
    return "Error: " + " ".join(str(error).split())[:300]


def as_computed(output: Any, doubles: bool) -> Any:
    """Bare lists name no dtype, and C prints a float with too few digits to be the same double.

    So their fractions count as float32, unless the inputs are `doubles`.
    """

    def single(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: single(item) for key, item in value.items()}
        if not isinstance(value, list):
            return value
        with np.errstate(over="ignore"):
            return [float(np.float32(x)) if type(x) is float else single(x) for x in value]

    return output if doubles else single(output)
