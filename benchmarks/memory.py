"""The allocator's settings and a call's peak memory. Both need glibc, and do nothing elsewhere."""

import ctypes
import platform
import re
from collections.abc import Callable
from pathlib import Path

_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


def pin_allocator() -> str:
    """Have freed memory reused: on large outputs, page faults cost more than the arithmetic."""
    if _GLIBC is None:
        return "default"
    _GLIBC.mallopt(_M_MMAP_MAX, 0)
    _GLIBC.mallopt(_M_TRIM_THRESHOLD, -1)
    return "freed memory is reused"


def _high_water_mark() -> float:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def peak_mebibytes(call: Callable[[], object]) -> float | None:
    """How far the call raises the resident memory, its result included."""
    if _GLIBC is None:
        return None
    _GLIBC.malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # resets the mark
    before = _high_water_mark()
    _result = call()
    return _high_water_mark() - before
