"""Spreads work over ordinary threads, for serial kernels that release the GIL.

The threads live for one call. So a fork inherits no dead pool, and callers never share one.
"""

import os
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

# A thread takes about a tenth of this to start and to join.
_NANOSECONDS_PER_THREAD = 1_000_000


def thread_count() -> int:
    """torch's setting if torch is loaded, and otherwise OMP_NUM_THREADS or the usable cores."""
    if "torch" in sys.modules:
        return int(sys.modules["torch"].get_num_threads())
    setting = os.environ.get("OMP_NUM_THREADS", "")
    if setting.isdecimal():
        return int(setting)
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def spread[Result](
    work: Callable[[int, int], Result], count: int, nanoseconds: float
) -> list[Result]:
    """The results, in order, of `work(start, stop)` on even slices that cover `range(count)`.

    `nanoseconds` is a rough guess of the whole job's time on one thread. A short job, or an empty
    one, is a single slice in the caller's thread.
    """
    worthwhile = min(count, int(nanoseconds // _NANOSECONDS_PER_THREAD))
    threads = min(worthwhile, thread_count()) if worthwhile > 1 else 1
    if threads <= 1:
        return [work(0, count)]
    own, *others = pairwise(count * thread // threads for thread in range(threads + 1))
    with ThreadPoolExecutor(len(others)) as pool:
        futures = [pool.submit(work, *bounds) for bounds in others]
        return [work(*own), *(future.result() for future in futures)]
