"""A subject's process, as detspec sees it: requests go in, and answers or its end come out."""

import gc
import os
import select
import signal
import socket
import sys
import time
import traceback
import warnings
import weakref
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NoReturn

from detspec.spec.core.errors import UsageError

_CANNOT_START = 127
_GIB = 2**30
_CHUNK = 2**16
_LONGEST_ANSWER = _GIB
_MOST_BYTES_SHOWN = 4000
_LAST_WORDS = 300
_GRACE = 0.5


class Died(Exception):
    """The message starts with the cause and a colon, as an exception's description does."""


class OutOfMemory(Died):
    pass


class TimeIsUp(BaseException):
    """Not an Exception, so that a subject's own `except Exception` lets it through."""


class Rubbish(Exception):
    """What came is no answer."""


class Echo:
    """Shows the start of what a subject prints, as text that cannot steer a terminal."""

    def __init__(self) -> None:
        self._left = _MOST_BYTES_SHOWN

    def __call__(self, printed: bytes) -> None:
        from detspec.reports.text import printable

        if self._left > 0:
            sys.stderr.write(printable(printed[: self._left].decode(errors="replace")))
            self._left -= len(printed)
            if self._left <= 0:
                sys.stderr.write("\n(Whatever else the subject prints is left out.)\n")


def fork(run: Callable[[], object]) -> int:
    """The id of a child that does nothing but `run`."""
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # about threads
        child = os.fork()
    if child == 0:
        try:
            gc.freeze()  # what was inherited is the parent's to finalise
            run()
            os._exit(0)
        except BaseException:
            os.write(2, traceback.format_exc().encode(errors="replace"))
        finally:
            os._exit(1)
    return child


def execute(arguments: Sequence[str], folder: str | None = None) -> NoReturn:
    """Become another program."""
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    try:
        os.chdir(folder or ".")
        os.execvp(arguments[0], list(arguments))
    except OSError as error:
        os.write(2, f"It cannot be started: {error.strerror}".encode())
        os._exit(_CANNOT_START)


class Process:
    """Runs `become` in a child, which is ended when any process in it takes `memory` GiB more."""

    def __init__(self, become: Callable[[], object], memory: float, echo: Echo) -> None:
        if not hasattr(os, "fork"):
            raise UsageError("Running a subject in its own process needs Linux, macOS or WSL.")
        from detspec.isolation.keeper import keep

        self.memory, self._echo, owner = memory, echo, os.getpid()
        stdin, self._requests = os.pipe()
        (self._answers, stdout), (self._printed, stderr) = os.pipe(), os.pipe()
        self._control, control = (end.detach() for end in socket.socketpair())
        ours = (self._requests, self._answers, self._printed, self._control)

        def in_the_keeper() -> None:
            for descriptor in ours:
                os.close(descriptor)
            keep(become, (stdin, stdout, stderr), control, owner, memory * _GIB)

        keeper = fork(in_the_keeper)
        self._end = weakref.finalize(self, _end, owner, keeper, self._control, ours)
        for descriptor in (stdin, stdout, stderr, control):
            os.close(descriptor)
        os.set_blocking(self._requests, False)
        self._poll = select.poll()
        for descriptor in ours[1:]:
            self._poll.register(descriptor, select.POLLIN)
        self._received, self._last_words = bytearray(), b""

    @property
    def is_alive(self) -> bool:
        return self._end.alive

    def kill(self) -> None:
        """When this returns, nothing is left of the process or of what it started."""
        self._end()

    def close(self) -> None:
        """End its input, and give it a moment to finish by itself."""
        if self.is_alive:
            with open(os.devnull, "wb") as nowhere:
                os.dup2(nowhere.fileno(), self._requests, inheritable=False)
            with suppress(Died, TimeIsUp, Rubbish):
                self.exchange(b"", _GRACE, lambda received: 0)

    def exchange(self, request: bytes, seconds: float, length: Callable[[bytearray], int]) -> bytes:
        """`length` is that of the first whole answer, or 0. Anything raised ends the process."""
        try:
            unsent, deadline = memoryview(request), time.monotonic() + seconds
            self._last_words = b""
            while unsent or not (size := length(self._received)):
                unsent = self._send(unsent) if unsent else unsent
                if len(self._received) > _LONGEST_ANSWER:
                    raise Rubbish("the answer does not end")
                if (left := deadline - time.monotonic()) < 0:
                    raise TimeIsUp
                self._receive(left, sending=bool(unsent))
        except BaseException:
            self.kill()
            raise
        answer = bytes(self._received[:size])
        del self._received[:size]
        return answer

    def surplus(self, seconds: float) -> bytes:
        """What has come after the last answer, if need be within `seconds`."""
        if seconds and not self._received:
            time.sleep(seconds)
            if self._answers in dict(self._poll.poll(0)):
                self._received += os.read(self._answers, _CHUNK)
        return bytes(self._received)

    def _send(self, unsent: memoryview) -> memoryview:
        try:
            return unsent[os.write(self._requests, unsent) :]
        except BlockingIOError:
            return unsent
        except BrokenPipeError:
            return unsent[:0]

    def _receive(self, seconds: float, *, sending: bool) -> None:
        if sending:
            self._poll.register(self._requests, select.POLLOUT)
        ready = dict(self._poll.poll(1000 * min(seconds, 3600)))
        if sending:
            self._poll.unregister(self._requests)
        streams = ready.keys() & {self._answers, self._printed}
        for stream in streams:
            if not (chunk := os.read(stream, _CHUNK)):
                self._poll.unregister(stream)
            elif stream == self._answers:
                self._received += chunk
            else:
                self._last_words = (self._last_words + chunk)[-_LAST_WORDS:]
                self._echo(chunk)
        if self._control in ready and not streams:
            raise self._death(int(os.read(self._control, 16) or -signal.SIGKILL))

    def _death(self, status: int) -> Died:
        from detspec.isolation.keeper import OUT_OF_MEMORY

        if status == OUT_OF_MEMORY:
            return OutOfMemory(f"OutOfMemory: it took more than {self.memory:g} GiB (--memory)")
        cause = f"Exit: status {status}"
        if status < 0:
            names = {number.value: number.name for number in signal.Signals}
            cause = f"{names.get(-status, 'Signal')}: {signal.strsignal(-status)}"
        words = " ".join(self._last_words.decode(errors="replace").split())
        return Died(f"{cause}, after it printed: {words}" if words else cause)


def _end(owner: int, keeper: int, control: int, descriptors: Sequence[int]) -> None:
    if os.getpid() != owner:
        return
    with suppress(OSError):
        os.write(control, b"end")
    for descriptor in descriptors:
        os.close(descriptor)
    with suppress(ChildProcessError):
        os.waitpid(keeper, 0)
