"""Calling a subject on a case, wherever it runs, and surviving whatever it does."""

import faulthandler
import signal
import threading
import time
from contextlib import suppress
from dataclasses import replace
from typing import NoReturn, Protocol, Self

from detspec.answering import Answerer, Reply
from detspec.commands import Command, Session
from detspec.isolation.process import Died, OutOfMemory, Rubbish, TimeIsUp
from detspec.isolation.worker import Worker
from detspec.spec.core.domain import Case
from detspec.spec.core.dtypes import Dtype
from detspec.spec.core.errors import UsageError
from detspec.subjects import Subject

__all__ = ["Caller", "Reply"]

_HURRIED_SECONDS = 0.25
_HURRIED_MEMORY, _SECONDS_TO_FILL_IT = 0.5, 5
_DEAR_SECONDS = 1
_LONGEST_TIMER = 1e8


class _Place(Protocol):
    """Where a subject runs. A call raises what `isolation.process` defines."""

    def start(self, memory: float) -> bool:
        """Get ready for a call. True if it will be the first in a new process."""

    def __call__(self, case: Case, dtype: Dtype, strided: bool, seconds: float) -> Reply: ...

    def restart(self) -> bool: ...

    def close(self) -> None: ...


class Caller:
    """Use it in a `with` block, so that the subject's process ends with it. Raises UsageError."""

    def __init__(self, subject: Subject) -> None:
        self.subject, self.record = subject, subject.record
        self.calls = 0
        self._slowest = self._startup = 0.0
        self._ran_out_of_memory = False
        self._place: _Place
        if isinstance(subject.function, Command):
            self._place = _Program(subject, subject.function)
        else:
            self._place = Worker.suited_to(subject) or _Here(subject)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._place.close()

    @property
    def stray_output(self) -> str | None:
        """What a program printed between two answers, so that no one input is to blame."""
        return self._place.session.stray if isinstance(self._place, _Program) else None

    def restart(self) -> bool:
        """Have the next call meet the subject as it was before any. False if that cannot be."""
        return self._place.restart()

    def __call__(
        self, case: Case, dtype: Dtype, *, strided: bool = False, hurried: bool = False
    ) -> Reply:
        """A `hurried` call has far lower limits, so a `dear` reply to it needs confirming."""
        seconds, memory = self.subject.timeout * (1 if self.calls else 4), self.subject.memory
        if hurried and self._ran_out_of_memory:
            seconds, memory = min(seconds, _SECONDS_TO_FILL_IT), min(memory, _HURRIED_MEMORY)
        elif hurried and self.calls:
            seconds = min(seconds, _HURRIED_SECONDS)
        begun = time.perf_counter()
        fresh = self._place.start(memory)
        # Sizes rise gradually, so the slowest call so far says what a slow function may need.
        # The first call in a process may also compile or load something.
        seconds += 100 * self._slowest + 4 * self._startup * fresh
        self.calls += 1
        start = time.perf_counter()
        try:
            reply = self._place(case, dtype, strided and not self.subject.is_foreign, seconds)
        except TimeIsUp:
            reply = Reply(hang=seconds, dear=True)
        except Rubbish as rubbish:
            reply = Reply(malformed=str(rubbish), dear=self._startup > _DEAR_SECONDS)
        except OutOfMemory as death:
            self._ran_out_of_memory = True
            reply = Reply(crash=str(death), died=True, memory=memory, dear=True)
        except Died as death:
            reply = Reply(crash=str(death), died=True, dear=self._startup > _DEAR_SECONDS)
        else:
            if self.calls == 1 or (fresh and not self._startup):
                self._startup = time.perf_counter() - begun
            elif not fresh:
                self._slowest = max(self._slowest, time.perf_counter() - start)
            return reply
        return replace(reply, strided=strided and not self.subject.is_foreign)


class _Here:
    """In this process, where only Python code in the main thread can be interrupted."""

    def __init__(self, subject: Subject) -> None:
        self._answerer = Answerer(subject)
        if not faulthandler.is_enabled():
            with suppress(OSError, RuntimeError):
                faulthandler.enable(2)  # a crash ends this process, but says where

    def start(self, memory: float) -> bool:
        return False

    def __call__(self, case: Case, dtype: Dtype, strided: bool, seconds: float) -> Reply:
        if not hasattr(signal, "SIGALRM") or threading.current_thread() != threading.main_thread():
            return self._answerer.reply(case, dtype, strided)
        handler = signal.signal(signal.SIGALRM, _interrupt)
        timer = signal.setitimer(signal.ITIMER_REAL, min(seconds, _LONGEST_TIMER))
        try:
            return self._answerer.reply(case, dtype, strided)
        finally:
            signal.setitimer(signal.ITIMER_REAL, *timer)
            signal.signal(signal.SIGALRM, handler)

    def restart(self) -> bool:
        return False

    def close(self) -> None:
        pass


def _interrupt(*_: object) -> NoReturn:
    raise TimeIsUp


class _Program:
    def __init__(self, subject: Subject, command: Command) -> None:
        self.session = session = Session(command, subject.record)
        self.start, self.restart, self.close = session.start, session.restart, session.close
        self._answerer, self._is_first = Answerer(subject, session), True

    def __call__(self, case: Case, dtype: Dtype, strided: bool, seconds: float) -> Reply:
        self.session.seconds, is_first, self._is_first = seconds, self._is_first, False
        try:
            return self._answerer.reply(case, dtype, strided)
        except TimeIsUp:
            if not is_first:
                raise
        raise UsageError(
            f"The first request got no answer in {seconds:.0f} seconds. The program must answer "
            "each line as it comes, with one line, and flush its output."
        )
