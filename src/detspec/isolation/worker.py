"""Calling a Python subject in another process.

A fork is there in milliseconds and takes any closure along. Where it would be unsafe, a new
interpreter loads the subject by its name.
"""

import contextlib
import faulthandler
import importlib
import os
import pickle
import sys
from collections.abc import Callable
from typing import Any, Self

from detspec.answering import Answerer, Reply
from detspec.isolation.process import Died, Echo, Process, TimeIsUp, execute
from detspec.isolation.safety import fork_is_safe, keeps_no_state
from detspec.libraries import library
from detspec.onnx_models import OnnxModel
from detspec.spec.core.domain import Case
from detspec.spec.core.dtypes import DTYPES, Dtype
from detspec.spec.core.errors import UsageError
from detspec.subjects import Subject
from detspec.targets import can_be_loaded, settings_of, subject_from

_HEADER = 8
_SECONDS_TO_LOAD = 600
_BOOTSTRAP = (
    "import sys; sys.path[:] = sys.argv[1:]; from detspec.isolation.worker import serve; serve()"
)

# The next subject of a library takes over the last one's process, with all that it has imported.
_idle: dict[tuple[str, float], Process] = {}


class Worker:
    def __init__(self, subject: Subject, become: Callable[[], object], *, inherits: bool) -> None:
        self._subject, self._become, self._echo = subject, become, Echo()
        self._settings = None if inherits else settings_of(subject)
        self._process: Process | None = None

    @classmethod
    def suited_to(cls, subject: Subject) -> Self | None:
        """None if the subject is to be called in this process."""
        if not hasattr(os, "fork") or subject.isolate is False:
            return None
        if subject.isolate is None and not _goes_unnoticed(subject):
            return None
        modules = library(subject.library).modules if subject.library else ()
        for module in (*modules, *["torch"] * (subject.arrays == "torch")):
            with contextlib.suppress(ImportError):  # which the worker will report
                importlib.import_module(module)  # once, and not again after each crash
        if subject.device == "cpu" and fork_is_safe():
            return cls(subject, lambda: serve(subject), inherits=not subject.library)
        if can_be_loaded(subject) and (subject.isolate or subject.target):
            arguments = [sys.executable, "-c", _BOOTSTRAP, *map(str, sys.path)]
            return cls(subject, lambda: execute(arguments), inherits=False)
        if subject.isolate:
            raise UsageError(
                f"{subject.name} cannot be isolated: a fork would lack this process's threads or "
                "device, and a new process cannot import it. Define it at the top of a module."
            )
        return None

    def start(self, memory: float) -> bool:
        if self._process and self._process.is_alive and self._process.memory == memory:
            return False
        self.restart()
        idle = _idle.pop((self._subject.library or "", memory), None)
        self._process = idle or Process(self._become, memory, self._echo)
        try:
            self._ask(self._settings, _SECONDS_TO_LOAD)
        except (Died, TimeIsUp) as end:
            raise UsageError(f"The subject's process did not start. {end}") from None
        return True

    def __call__(self, case: Case, dtype: Dtype, strided: bool, seconds: float) -> Reply:
        reply: Reply = self._ask((case, dtype.name, strided), seconds)
        return reply

    def restart(self) -> bool:
        if self._process:
            self._process.kill()
        return True

    def close(self) -> None:
        process, self._process = self._process, None
        if process and process.is_alive and self._subject.library:
            dismiss_idle()
            _idle[self._subject.library, process.memory] = process
        elif process:
            process.close()

    def _ask(self, request: Any, seconds: float) -> Any:
        assert self._process is not None
        answer = pickle.loads(self._process.exchange(_framed(request), seconds, _length)[_HEADER:])
        if isinstance(answer, BaseException):
            raise answer
        return answer


def dismiss_idle() -> None:
    while _idle:
        _idle.popitem()[1].close()


def _goes_unnoticed(subject: Subject) -> bool:
    debugged = sys.gettrace() is not None  # or measured for coverage
    if debugged or subject.library or os.environ.get("DETSPEC_ISOLATE") == "0":
        return False
    functions = subject.function, subject.forward
    return isinstance(subject.function, OnnxModel) or keeps_no_state(functions)


def _framed(message: Any) -> bytes:
    body = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    return len(body).to_bytes(_HEADER) + body


def _length(received: bytearray) -> int:
    length = _HEADER + int.from_bytes(received[:_HEADER])
    return length if len(received) >= length else 0


def serve(inherited: Subject | None = None) -> None:
    """A request is a call, or the settings of the next subject: None for the inherited one."""
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    # The subject may read and print what it likes.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr = os.fdopen(2, "w", 1, errors="backslashreplace", closefd=False)
    faulthandler.disable()
    while header := requests.read(_HEADER):
        request = pickle.loads(requests.read(int.from_bytes(header)))
        answer: Any = None
        try:
            if not isinstance(request, tuple):
                subject = subject_from(request) if request else inherited
                assert subject is not None
                answerer = Answerer(subject)
            else:
                case, dtype, strided = request
                answer = answerer.reply(case, DTYPES[dtype], strided)
        except (UsageError, KeyboardInterrupt) as error:
            answer = error
        answers.write(_framed(answer))
        answers.flush()
