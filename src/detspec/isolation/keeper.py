"""The process between detspec and a subject's.

It outlives a detspec that is killed just long enough to end all that the subject started, and it
watches their memory. It has its own session, so a signal to detspec's group does not reach it.
"""

import ctypes
import itertools
import os
import resource
import select
import signal
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress

import psutil

OUT_OF_MEMORY = 1000
"""Reported in the place of an exit status."""

_TICK = 0.05
_TICKS_BETWEEN_SCANS = 10
_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36


def keep(
    become: Callable[[], object], streams: Sequence[int], control: int, owner: int, memory: float
) -> None:
    """Run `become` in a child with these standard streams, and write its end to `control`.

    The child is ended early when `control` can be read, or when the process `owner` is gone.
    """
    os.setsid()
    # Orphans then become the keeper's children, even those that left the process group.
    _prctl(_PR_SET_CHILD_SUBREAPER, 1)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    signal.set_wakeup_fd(-1)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for number, stream in enumerate(streams):
        os.set_inheritable(os.dup2(stream, number), True)
    most = memory + psutil.Process().memory_info().rss
    if (child := os.fork()) == 0:
        os.close(control)
        os.setpgid(0, 0)
        _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        become()
        return
    try:
        status = _watch(child, control, owner, most)
    finally:
        _end_everything(child)
    os.write(control, str(status).encode())


def _watch(child: int, control: int, owner: int, most_bytes: float) -> int:
    woken, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
    for number in (signal.SIGCHLD, signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: None)
    poll, watched = select.poll(), [psutil.Process(child)]
    for descriptor in (control, woken):
        poll.register(descriptor, select.POLLIN)
    for tick in itertools.count(1):
        ended, status = os.waitpid(child, os.WNOHANG)
        if ended:
            return os.waitstatus_to_exitcode(status)
        ready = dict(poll.poll(1000 * _TICK))
        stopped = woken in ready and set(os.read(woken, 4096)) != {signal.SIGCHLD}
        if stopped or control in ready or os.getppid() != owner:
            break
        if tick % _TICKS_BETWEEN_SCANS == 0:
            watched = psutil.Process().children(recursive=True)
        for process in watched:
            with suppress(psutil.Error):
                if process.memory_info().rss > most_bytes:
                    return OUT_OF_MEMORY
    return -signal.SIGKILL


def _end_everything(child: int) -> None:
    with suppress(OSError):
        os.killpg(child, signal.SIGKILL)
    with suppress(ChildProcessError):
        while True:
            if os.waitpid(-1, os.WNOHANG)[0]:
                continue
            for process in psutil.Process().children(recursive=True):
                with suppress(psutil.Error):
                    process.kill()
            os.wait()


def _prctl(option: int, value: int) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(option, ctypes.c_ulong(value), 0, 0, 0)
