"""When a fork can stand in for this process, and when nobody would notice that it does."""

import ctypes
import dis
import functools
import os
import sys
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import suppress
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
import psutil

from detspec.isolation.process import fork
from detspec.reports.embedding import is_installed

# Their threads draw a progress bar or talk to pytest's controller. No subject waits for those.
_BYSTANDERS = {"rich", "execnet", "pytest_timeout", "tqdm"}
_OMP_PAUSE_HARD = 2
_STATELESS = (
    *(type(None), int, float, str, bytes, slice, range, np.generic, np.dtype, np.ufunc),
    *(ctypes.CDLL, ctypes._CFuncPtr),  # type: ignore[attr-defined]
)


def fork_is_safe() -> bool:
    """A fork has one thread. A subject that needs another (a pool's, CUDA's) would hang there."""
    if sys.platform != "linux" or _numba_has_threads():
        return False
    with suppress(AttributeError):
        # OpenMP, which torch uses, starts its threads anew when it next needs them.
        ctypes.CDLL(None).omp_pause_resource_all(_OMP_PAUSE_HARD)
    os.waitpid(fork(lambda: None), 0)  # pools that are ready for a fork, as BLAS's are, now stop
    stacks = sys._current_frames()
    stacks.pop(threading.get_ident())
    harmless = 1 + sum(
        any(
            frame.f_globals.get("__name__", "").partition(".")[0] in _BYSTANDERS
            for frame, _ in traceback.walk_stack(top)
        )
        for top in stacks.values()
    )
    if psutil.Process().num_threads() > harmless:
        time.sleep(0.02)  # a thread that was joined is still counted for a moment
    return bool(psutil.Process().num_threads() <= harmless)


def _numba_has_threads() -> bool:
    """Its OpenMP layer aborts in a fork once it is set up, even before any thread runs."""
    try:
        return bool(sys.modules["numba"].threading_layer())
    except (KeyError, ValueError, AttributeError):
        return False


def keeps_no_state(value: Any, seen: set[int] | None = None) -> bool:
    """Whether calling `value` can change no Python object that its caller could look at.

    In another process, a function that counts its calls or collects its inputs would lose them.
    """
    seen = set() if seen is None else seen
    if isinstance(value, _STATELESS) or id(value) in seen:
        return True
    seen.add(id(value))
    parts: Any
    if isinstance(value, tuple | frozenset):
        parts = value
    elif isinstance(value, functools.partial):
        parts = (value.func, *value.args, *value.keywords.values())
    elif isinstance(value, BuiltinFunctionType):
        parts = (value.__self__,)
    elif isinstance(value, ModuleType):
        return True  # the members that are used are looked at by themselves
    elif isinstance(value, type):
        return _is_a_packages(value)
    elif isinstance(value, FunctionType):
        if any(map(_assigns_outside, _codes(value.__code__))):
            return False
        parts = _used_by(value)
    else:
        return type(value).__module__.startswith("numba.")
    return all(keeps_no_state(part, seen) for part in parts)


def _is_a_packages(value: Any) -> bool:
    home = value.__module__
    return home != "__main__" and home in sys.modules and is_installed(sys.modules[home])


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes(constant)


def _assigns_outside(code: CodeType) -> bool:
    return any(
        step.opname in ("STORE_GLOBAL", "STORE_ATTR")
        or (step.opname == "STORE_DEREF" and step.argval in code.co_freevars)
        for step in dis.get_instructions(code)
    )


def _used_by(function: FunctionType) -> Iterator[Any]:
    found = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
    found += vars(function).values()
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # not yet assigned
            found.append(cell.cell_contents)
    names = {name for code in _codes(function.__code__) for name in code.co_names}
    found += filter(None, map(sys.modules.get, names))  # those that it imports by itself
    if not _is_a_packages(function):
        found += (function.__globals__[name] for name in names & function.__globals__.keys())
    opened: set[ModuleType] = set()
    while found:
        yield (value := found.pop())
        if isinstance(value, ModuleType) and value not in opened and not is_installed(value):
            opened.add(value)
            found += (vars(value)[name] for name in names & vars(value).keys())
