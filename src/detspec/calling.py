"""Calling a subject on a case, wherever it runs, and surviving whatever it does."""

import faulthandler
import math
import signal
import sys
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
from detspec.subjects import Subject

__all__ = ["Caller", "Reply"]

_HURRIED = 0.25
_HURRIED_MEMORY, _SECONDS_TO_FILL_IT = 0.5, 5
_SECONDS_TO_WARM_UP = 2
_DEAR_SECONDS = 0.25
_MOST_DEATHS_BEFORE_AN_ANSWER = 100
_LONGEST_TIMER = 1e8
_FLUSH_HINT = "No answer to the first request. Does the program end each line, and flush?"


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
        self._slowest, self._quickest_start = 0.0, math.inf
        self._warm_up: float | None = None
        """How long the first answer took."""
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
        begun, strided = time.perf_counter(), strided and not self.subject.is_foreign
        lean = hurried and self._ran_out_of_memory
        memory = min(self.subject.memory, _HURRIED_MEMORY if lean else math.inf)
        fresh = self._place.start(memory)
        seconds, start = self._seconds(hurried, fresh), time.perf_counter()
        self.calls += 1
        try:
            reply = self._place(case, dtype, strided, seconds)
        except TimeIsUp:
            return Reply(hang=seconds, strided=strided, dear=True)
        except OutOfMemory as death:
            self._ran_out_of_memory = True
            return Reply(crash=str(death), strided=strided, died=True, memory=memory, dear=True)
        except Died as death:
            reply = Reply(crash=str(death), strided=strided, died=True)
        except Rubbish as rubbish:
            reply = Reply(malformed=str(rubbish), died=True)
        end = time.perf_counter()
        if fresh:
            self._quickest_start = min(self._quickest_start, end - begun)
        if reply.died:
            return replace(reply, dear=self._quickest_start > _DEAR_SECONDS or self._is_lost())
        if self._warm_up is None:
            self._warm_up = end - start
        elif not fresh:
            self._slowest = max(self._slowest, end - start)
        return reply

    def _seconds(self, hurried: bool, fresh: bool) -> float:
        """The first call in a process may compile or load something. Later, sizes rise gradually,
        so the slowest call so far says what a slow function may need."""
        seconds = self.subject.timeout
        if not self.calls:
            return 4 * seconds
        if hurried:
            seconds = min(seconds, _SECONDS_TO_FILL_IT if self._ran_out_of_memory else _HURRIED)
        if fresh:
            seconds += _SECONDS_TO_WARM_UP if self._warm_up is None else 4 * self._warm_up
        return seconds + 100 * self._slowest

    def _is_lost(self) -> bool:
        """Whether it seems to die on every call, so that more of them would show nothing."""
        return self._warm_up is None and self.calls > _MOST_DEATHS_BEFORE_AN_ANSWER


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
            if is_first:
                print(_FLUSH_HINT, file=sys.stderr)
            raise
