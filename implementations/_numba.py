"""How CPU kernels are compiled: serial, without the GIL, and in IEEE arithmetic."""

import logging
from collections.abc import Callable
from typing import Any, cast

import numba
from numba.core import event
from numba.extending import register_jitable


class _Announcer(event.Listener):  # type: ignore[misc]
    """Says why a first call is slow. Loading a kernel from the cache is not an event."""

    def on_start(self, compilation: Any) -> None:
        function = compilation.data["dispatcher"].py_func
        if getattr(function, "announced", False):
            name = f"{function.__module__}.{function.__name__}"
            logging.getLogger("detspec").warning(
                "detspec: compiling %s on first use, which takes a few seconds",
                name.removeprefix("detspec.implementations."),
            )

    def on_end(self, compilation: Any) -> None:
        pass


event.register("numba:compile", _Announcer())


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compiled on first use, and cached on disk if Numba finds a folder that it may write to."""
    vars(function)["announced"] = True
    try:
        return cast(Function, numba.njit(function, nogil=True, error_model="numpy", cache=True))
    except RuntimeError:
        return cast(Function, numba.njit(function, nogil=True, error_model="numpy"))


def step[Function: Callable[..., Any]](function: Function) -> Function:
    """A part of a kernel. Keep it in the kernel's file: the cache watches no other."""
    return cast(Function, register_jitable(error_model="numpy")(function))


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """A step for inner loops. It counts no references, so it may not allocate or return arrays."""
    compiled = register_jitable(error_model="numpy", forceinline=True, _nrt=False)
    return cast(Function, compiled(function))
